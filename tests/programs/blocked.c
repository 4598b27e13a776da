/* Blocked time of each kind, and locks whose waits are hard to count. The argument picks one. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED   __attribute__((noipa))
#define THREADS 6

static void check(int succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static void sleep_ms(long ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

static long long now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static pthread_t spawn(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    check(pthread_create(&thread, NULL, run, argument) == 0, "pthread_create");
    return thread;
}

static void run_crowd(void *(*run)(void *), void *argument)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        threads[i] = spawn(run, argument);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void await_sleep(int tid)
{
    char path[64];
    char status[256] = "";

    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    while (!strstr(status, ") S ")) {
        FILE *file = fopen(path, "r");

        check(file && fgets(status, sizeof status, file), path);
        fclose(file);
        sched_yield();
    }
}

static int create_file(const char *name, int flags)
{
    int file = open(name, O_CREAT | O_RDWR | flags, 0600);

    check(file >= 0, name);
    return file;
}

/* ---- One sleep of each kind ---- */

static int pipe_ends[2];
static int socket_ends[2];

NAMED static void read_pipe(void)
{
    check(read(pipe_ends[0], &(char){0}, 1) == 1, "read");
}

NAMED static void read_socket(void)
{
    check(read(socket_ends[0], &(char){0}, 1) == 1, "read");
}

NAMED static void poll_nothing(void)
{
    check(poll(NULL, 0, 100) == 0, "poll");
}

NAMED static void take_nap(void)
{
    check(usleep(100000) == 0, "usleep");
}

NAMED static void reap_child(void)
{
    check(wait(NULL) > 0, "wait");
}

/* Prints the name, and how long the step took by the program's own clock. */
static void time_step(const char *name, void (*step)(void))
{
    long long start_ns = now_ns();

    step();
    printf("%s %lld\n", name, now_ns() - start_ns);
}

static void kinds(void)
{
    int parent = getpid();

    check(pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends) == 0, "pipe");
    time_step("poll_nothing", poll_nothing);
    time_step("take_nap", take_nap);
    if (fork() == 0) {
        const int ends[] = {pipe_ends[1], socket_ends[1], -1};

        for (int i = 0; i < 3; i++) {
            await_sleep(parent);
            sleep_ms(100);
            check(ends[i] < 0 || write(ends[i], "", 1) == 1, "write");
        }
        _exit(0);
    }
    time_step("read_pipe", read_pipe);
    time_step("read_socket", read_socket);
    time_step("reap_child", reap_child);
}

NAMED static void await_input(void)
{
    puts("READY");
    fflush(stdout);
    check(read(0, &(char){0}, 1) == 1, "read");
}

static void in_vfork(void)
{
    if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        await_input();  /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
}

/* On one processor, the parent often waits to run while its child is still exiting. */
static void after_vfork(void)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    check(sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
    check(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0, "sched_setscheduler");
    puts("READY");
    fflush(stdout);
    for (;;) {
        if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            _exit(0);
        wait(NULL);
    }
}

NAMED static void flush_log(void)
{
    int file = create_file("log", 0);

    for (int i = 0; i < 10; i++)
        check(write(file, "entry\n", 6) == 6 && fsync(file) == 0, "fsync");
}

/* ---- Kernel locks ---- */

static long long deadline_ns;

NAMED static void *write_block(void *file)
{
    static char block[4 << 20];

    while (now_ns() < deadline_ns)
        check(pwrite(*(int *)file, block, sizeof block, 0) > 0, "pwrite");
    return NULL;
}

static void one_file(void)
{
    run_crowd(write_block, &(int){create_file("journal", 0)});
}

NAMED static void *map_buffers(void *unused)
{
    const size_t bytes = 16 << 20;

    while (now_ns() < deadline_ns)
        munmap(mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
               bytes);
    return unused;
}

static void one_address_space(void)
{
    run_crowd(map_buffers, NULL);
}

/* ---- Too little processor time ---- */

NAMED static void *compute(void *unused)
{
    while (now_ns() < deadline_ns)
        continue;
    return unused;
}

static void one_thread(void)
{
    compute(NULL);
}

static void one_processor(void)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    check(sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
    run_crowd(compute, NULL);
}

/* ---- A waiter that keeps losing ---- */

pthread_mutex_t busy_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int loser;

static void *keep_losing(void *unused)
{
    loser = gettid();
    pthread_mutex_lock(&busy_lock);
    pthread_mutex_unlock(&busy_lock);
    return unused;
}

/* To the waiter, a bare wake is a release after which another thread was quicker. */
static void starved(void)
{
    pthread_mutex_lock(&busy_lock);

    pthread_t thread = spawn(keep_losing, NULL);

    while (!loser)
        sched_yield();
    for (int round = 1; round <= 20; round++) {
        await_sleep(loser);
        sleep_ms(10);
        if (round < 20)
            syscall(SYS_futex, &busy_lock, FUTEX_WAKE_PRIVATE, 1);
    }
    pthread_mutex_unlock(&busy_lock);
    pthread_join(thread, NULL);
}

/* ---- Waits that a timer's signal interrupts ---- */

pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;

static void tick(void (*handler)(int), long period_us)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, period_us}, {0, period_us}}, NULL);
}

static void ignore(int number)
{
    (void)number;
}

static void stop_reading(int number)
{
    (void)number;
    pthread_rwlock_unlock(&table_lock); /* NOLINT(bugprone-signal-handler) */
}

/* The timer is set for each round, so that the handler never finds the lock free. */
static void upgrade_in_rounds(void (*handler)(int))
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
    for (int round = 0; round < 40; round++) {
        pthread_rwlock_rdlock(&table_lock);
        ualarm(40000, handler == ignore ? 40000 : 0);
        pthread_rwlock_wrlock(&table_lock);
        pthread_rwlock_unlock(&table_lock);
    }
}

static void handler_stops_reading(void)
{
    upgrade_in_rounds(stop_reading);
}

static void handler_goes_on_reading(void)
{
    upgrade_in_rounds(ignore);
}

static void *wake_nobody(void *unused)
{
    for (int word = 0;;)
        syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    return unused;
}

/* The timer's interrupt, which wakes the deadlocked thread, mostly lands in another's wake. */
static void ticking_beside_wakes(void)
{
    cpu_set_t one;
    sigset_t alarm;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    spawn(wake_nobody, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    tick(ignore, 20000);
    pthread_mutex_lock(&busy_lock);
    pthread_mutex_lock(&busy_lock);
}

/* ---- One mutex in several processes ---- */

static pthread_mutex_t *map_mutex(int file)
{
    return mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

NAMED static void count_request(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    check(pthread_mutex_unlock(mutex) == 0, "pthread_mutex_unlock");
}

NAMED static void checkpoint(pthread_mutex_t *mutex, const int *waiters, int count)
{
    for (int i = 0; i < count; i++)
        await_sleep(waiters[i]);
    sleep_ms(500);
    check(pthread_mutex_unlock(mutex) == 0, "pthread_mutex_unlock");
}

/* The children wait, each at an address of its own. A line of input lets the parent go on. */
static void shared(void)
{
    int file = memfd_create("mutex", 0);
    pthread_mutexattr_t attributes;
    int children[3];

    check(ftruncate(file, sizeof(pthread_mutex_t)) == 0, "ftruncate");

    pthread_mutex_t *mutex = map_mutex(file);

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutex_lock(mutex);
    for (int i = 0; i < 3; i++) {
        pthread_mutex_t *own = map_mutex(file);

        if ((children[i] = fork()) == 0) {
            count_request(own);
            _exit(0);
        }
        await_sleep(children[i]);
    }
    printf("CHILD %d\n", children[0]);
    await_input();
    checkpoint(mutex, children, 3);
    while (wait(NULL) > 0)
        continue;
}

#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(kinds),
        SCENARIO(await_input),
        SCENARIO(flush_log),
        SCENARIO(one_file),
        SCENARIO(one_address_space),
        SCENARIO(one_processor),
        SCENARIO(one_thread),
        SCENARIO(starved),
        SCENARIO(shared),
        SCENARIO(in_vfork),
        SCENARIO(after_vfork),
        SCENARIO(handler_stops_reading),
        SCENARIO(handler_goes_on_reading),
        SCENARIO(ticking_beside_wakes),
    };

    deadline_ns = now_ns() + 1000000000;
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
