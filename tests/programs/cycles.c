/*
 * Cycles that something will end, and real deadlocks that signals could hide. A healthy scenario
 * says STANDING once its cycle has formed. Files go in $SCRATCH.
 */
#include "scenario.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#define FAR_OFF 1000 /* seconds */

pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t store_lock = PTHREAD_MUTEX_INITIALIZER;
sem_t tokens;

static void ignore(int number)
{
    (void)number;
}

static void handle(int number, void (*handler)(int), int flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void tick(long first_s, long period_us)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, period_us}, {first_s, period_us}}, NULL);
}

static timer_t create_timer(clockid_t clock)
{
    timer_t timer;

    timer_create(clock, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1},
                 &timer);
    return timer;
}

static void set_timer(timer_t timer, long seconds)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL);
}

static int open_file(void)
{
    char path[4096];

    snprintf(path, sizeof path, "%s/file", getenv("SCRATCH"));
    return open(path, O_RDWR | O_CREAT, 0600);
}

static void read_byte(int end)
{
    char byte;

    _exit(read(end, &byte, 1) < 0);
}

/* The child reads a pipe that only its parent could write, and the parent waits for the child. */
static void wait_for_reader(void (*in_child)(void))
{
    int ends[2];

    if (pipe(ends) != 0)
        exit(2);

    int child = fork();

    if (child == 0) {
        prctl(PR_SET_NAME, "child");
        close(ends[1]);
        in_child();
        read_byte(ends[0]);
    }
    await_syscall(child, SYS_read);
    say("STANDING");
    waitpid(child, NULL, 0);
}

#define IN_CHILD(name, ...)                                                                        \
    static void set_up_##name(void)                                                                \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    static void name(void)                                                                         \
    {                                                                                              \
        wait_for_reader(set_up_##name);                                                            \
    }

/* Healthy. */
IN_CHILD(alarm_without_handler, alarm(FAR_OFF))
IN_CHILD(alarm_with_restart, handle(SIGALRM, _exit, SA_RESTART), alarm(FAR_OFF))
IN_CHILD(armed_posix_timer, set_timer(create_timer(CLOCK_MONOTONIC), FAR_OFF))
IN_CHILD(first_tick_to_come, handle(SIGALRM, _exit, SA_RESTART), tick(FAR_OFF, 1000))

/* Deadlocks. */
IN_CHILD(handler_without_alarm, handle(SIGALRM, ignore, 0))
IN_CHILD(cancelled_alarm, alarm(FAR_OFF), alarm(0))
IN_CHILD(ignored_alarm, handle(SIGALRM, SIG_IGN, 0), alarm(FAR_OFF))
IN_CHILD(unarmed_posix_timer, create_timer(CLOCK_MONOTONIC))
IN_CHILD(processor_time_timer, set_timer(create_timer(CLOCK_PROCESS_CPUTIME_ID), FAR_OFF))
IN_CHILD(ticking_pipe, handle(SIGALRM, ignore, SA_RESTART), tick(0, 20000))

static void compact(void)
{
    pthread_mutex_lock(&store_lock);
    meet(2);
    pthread_mutex_lock(&index_lock);
}

static void ab_ba(void)
{
    pthread_mutex_lock(&index_lock);
    spawn("compacter", compact);
    meet(2);
    say("STANDING");
    pthread_mutex_lock(&store_lock);
}

static void relock(void)
{
    say("STANDING");
    for (;;)
        pthread_mutex_lock(&index_lock);
}

static void ticking_ab_ba(void)
{
    handle(SIGALRM, ignore, SA_RESTART);
    tick(0, 50000);
    ab_ba();
}

static void ticking_relock(void)
{
    handle(SIGALRM, ignore, 0);
    tick(0, 20000);
    relock();
}

static void signal_main(void)
{
    for (;; usleep(30000))
        tgkill(getpid(), getpid(), SIGUSR1);
}

static void signalled_ab_ba(void)
{
    handle(SIGUSR1, ignore, SA_RESTART);
    spawn("profiler", signal_main);
    ab_ba();
}

/* The alarm will kill the process, which gives nobody the lock. */
static void ab_ba_under_alarm(void)
{
    alarm(FAR_OFF);
    ab_ba();
}

static void release_index(int number)
{
    (void)number;
    pthread_mutex_unlock(&index_lock); /* NOLINT(bugprone-signal-handler) */
}

/* Healthy: every sleep ends by a signal, and yet the loop goes round. */
static void handler_unlocks(void)
{
    handle(SIGALRM, release_index, SA_RESTART);
    tick(0, 20000);
    relock();
}

/* Healthy: the child's death will end its parent's wait. */
static void shared_mutex_under_alarm(void)
{
    pthread_mutex_t *lock = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t shared;

    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(lock, &shared);
    pthread_mutex_lock(lock);

    int child = fork();

    if (child == 0) {
        alarm(FAR_OFF);
        _exit(pthread_mutex_lock(lock));
    }
    say("STANDING");
    waitpid(child, NULL, 0);
}

static void lock_in_vfork_child(void (*lock)(void))
{
    say("STANDING");
    if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        lock();         /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
}

static void take_index(void)
{
    pthread_mutex_lock(&index_lock);
}

static void take_stream(void)
{
    flockfile(stderr);
}

static void hold_both(void)
{
    take_index();
    take_stream();
    meet(2);
    rest();
}

/* Healthy: the owner is no thread of the child, and is alive in the memory that the child shares.
 */
static void vfork_mutex(void)
{
    spawn("holder", hold_both);
    meet(2);
    lock_in_vfork_child(take_index);
}

static void vfork_stream(void)
{
    spawn("holder", hold_both);
    meet(2);
    lock_in_vfork_child(take_stream);
}

static void vfork_under_lock(void)
{
    take_index();
    lock_in_vfork_child(take_index);
}

/* Returns a socket to a worker that is too busy to receive anything. */
static int start_worker(void)
{
    int channel[2];

    socketpair(AF_UNIX, SOCK_STREAM, 0, channel);
    if (fork() == 0)
        rest();
    return channel[0];
}

static void send_descriptor(int channel, int descriptor)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec data = {"x", 1};

    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
    sendmsg(channel, &(struct msghdr){NULL, 0, &data, 1, &control, sizeof control, 0}, 0);
    say("STANDING");
}

static void pipe_in_flight(void)
{
    int channel = start_worker();
    int ends[2];

    if (pipe(ends) != 0)
        exit(2);
    send_descriptor(channel, ends[1]);
    read_byte(ends[0]);
}

/* The end that is in flight is not the one that stays behind, but opened anew. */
static void reopened_pipe_in_flight(void)
{
    int channel = start_worker();
    char path[64];
    int ends[2];

    if (pipe(ends) != 0)
        exit(2);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[1]);

    int other = open(path, O_WRONLY);

    send_descriptor(channel, other);
    close(other);
    read_byte(ends[0]);
}

static void flock_in_flight(void)
{
    int channel = start_worker();
    int file = open_file();

    flock(file, LOCK_EX);
    send_descriptor(channel, file);
    flock(open_file(), LOCK_EX);
}

static void consume(void)
{
    sem_wait(&tokens);
}

/* Healthy under --deep: it began at 1 and main has taken it, but the producer may post it. */
static void posted_semaphore(void)
{
    sem_init(&tokens, 0, 1);
    sem_wait(&tokens);
    spawn("producer", rest);
    say("STANDING");
    run_in_thread("consumer", consume);
}

/* Once it is thawed, the child will find data. */
static void data_for_frozen_reader(void)
{
    int ends[2];

    if (pipe(ends) != 0)
        exit(2);

    int child = fork();

    if (child == 0) {
        close(ends[1]);
        read_byte(ends[0]);
    }
    await_syscall(child, SYS_read);
    dprintf(STDOUT_FILENO, "CHILD %d\n", child);
    await_go();
    dprintf(ends[1], "x");
    say("STANDING");
    waitpid(child, NULL, 0);
}

static void flock_held_by_child(void)
{
    int child = fork();

    if (child == 0) {
        prctl(PR_SET_NAME, "child");
        flock(open_file(), LOCK_EX);
        raise(SIGSTOP);
    }
    waitpid(child, NULL, WUNTRACED);
    say("STANDING");
    flock(open_file(), LOCK_EX);
}

struct shard {
    long rows;
    pthread_rwlock_t lock;
} * shards[2];

static void read_slowly(void)
{
    pthread_rwlock_tryrdlock(&shards[0]->lock);
    meet(3);
    rest();
}

static void write_first_shard(void)
{
    pthread_mutex_lock(&store_lock);
    meet(3);
    pthread_rwlock_wrlock(&shards[0]->lock);
}

__attribute__((noinline)) void copy_rows(struct shard *from, pthread_rwlock_t *then)
{
    pthread_rwlock_rdlock(&from->lock);
    meet(3);
    say("STANDING");
    pthread_mutex_lock(&store_lock);
    pthread_rwlock_unlock(&from->lock);
    pthread_rwlock_wrlock(then);
    STAY();
}

__attribute__((noinline)) void release_and_store(struct shard *shard)
{
    pthread_rwlock_unlock(&shard->lock);
    meet(3);
    say("STANDING");
    pthread_mutex_lock(&store_lock);
    STAY();
}

static void start_shards(void (*third)(void))
{
    for (int i = 0; i < 2; i++)
        shards[i] = calloc(1, sizeof **shards);
    spawn("third", third);
    spawn("writer", write_first_shard);
}

/* Healthy: main reads the second shard, and only has the address of the first. */
static void other_reader(void)
{
    start_shards(read_slowly);
    copy_rows(shards[1], &shards[0]->lock);
}

/* Healthy: main's frame took the lock, and the function that it is in has let it go. */
static void callee_released(void)
{
    start_shards(read_slowly);

    struct shard *shard = shards[0];

    pthread_rwlock_rdlock(&shard->lock);
    release_and_store(shard);
    shard->rows++;
}

static void stand_by(void)
{
    meet(3);
    rest();
}

static void real_reader(void)
{
    start_shards(stand_by);
    copy_rows(shards[0], &shards[1]->lock);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(alarm_without_handler),
        SCENARIO(alarm_with_restart),
        SCENARIO(armed_posix_timer),
        SCENARIO(first_tick_to_come),
        SCENARIO(handler_without_alarm),
        SCENARIO(cancelled_alarm),
        SCENARIO(ignored_alarm),
        SCENARIO(unarmed_posix_timer),
        SCENARIO(processor_time_timer),
        SCENARIO(ticking_pipe),
        SCENARIO(ab_ba),
        SCENARIO(ticking_ab_ba),
        SCENARIO(ticking_relock),
        SCENARIO(signalled_ab_ba),
        SCENARIO(ab_ba_under_alarm),
        SCENARIO(handler_unlocks),
        SCENARIO(shared_mutex_under_alarm),
        SCENARIO(vfork_mutex),
        SCENARIO(vfork_stream),
        SCENARIO(vfork_under_lock),
        SCENARIO(pipe_in_flight),
        SCENARIO(reopened_pipe_in_flight),
        SCENARIO(flock_in_flight),
        SCENARIO(posted_semaphore),
        SCENARIO(data_for_frozen_reader),
        SCENARIO(flock_held_by_child),
        SCENARIO(other_reader),
        SCENARIO(callee_released),
        SCENARIO(real_reader),
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
