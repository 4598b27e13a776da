/* States that a core catches, and that one instant could misread. Each says READY when it is in it.
 */
#include "scenario.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

pthread_mutex_t first_lock, second_lock;

static void announce_futex_wait(void)
{
    await_syscall(getpid(), SYS_futex);
    say("READY");
}

static int other_tid;

static KEEP void take_in_reverse(void)
{
    other_tid = syscall(SYS_gettid);
    pthread_mutex_lock(&second_lock);
    meet(2);
    pthread_mutex_lock(&first_lock);
    STAY();
}

static void announce_cycle(void)
{
    await_syscall(other_tid, SYS_futex);
    announce_futex_wait();
    rest();
}

static void begin_cycle(void)
{
    pthread_mutex_lock(&first_lock);
    spawn("reverse", take_in_reverse);
    meet(2);
    spawn("announcer", announce_cycle);
}

static KEEP void cycle(void)
{
    begin_cycle();
    pthread_mutex_lock(&second_lock);
    STAY();
}

static void timed_cycle(void)
{
    begin_cycle();
    pthread_mutex_timedlock(&second_lock, &(struct timespec){time(NULL) + 3600, 0});
}

static void raise_again(int number)
{
    raise(number);
}

static void cycle_under_handler(int flags)
{
    struct sigaction action = {.sa_handler = raise_again,
                               .sa_flags = SA_RESETHAND | SA_NODEFER | flags};

    sigaction(SIGABRT, &action, NULL);
    cycle();
}

static void crash_handler(void)
{
    cycle_under_handler(0);
}

static void restarting_crash_handler(void)
{
    cycle_under_handler(SA_RESTART);
}

static void tick(int number)
{
    (void)number;
}

static void ticking(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
    cycle();
}

static void keep_first_lock(void)
{
    pthread_mutex_lock(&first_lock);
}

static KEEP void hold_and_rest(void)
{
    keep_first_lock();
    meet(2);
    announce_futex_wait();
    rest();
}

static void held(void)
{
    spawn("holder", hold_and_rest);
    meet(2);
    keep_first_lock();
}

static void announce_and_rest(void)
{
    announce_futex_wait();
    rest();
}

/* The owner's id is not used again, though its pthread_t is. */
static void abandoned(void)
{
    pthread_t owner = spawn("owner", keep_first_lock);

    while (pthread_tryjoin_np(owner, NULL) != 0)
        usleep(1000);
    spawn("announcer", announce_and_rest);
    keep_first_lock();
}

static volatile int child;

static void hold_against_child(void)
{
    keep_first_lock();
    meet(2);
    while (!child)
        usleep(1000);
    await_syscall(child, SYS_futex);
    dprintf(STDOUT_FILENO, "CHILD %d\n", child);
    rest();
}

static void vfork_child(void)
{
    spawn("holder", hold_against_child);
    meet(2);
    if (vfork() == 0) {              /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        child = syscall(SYS_gettid); /* NOLINT(clang-analyzer-unix.Vfork) */
        keep_first_lock();
        _exit(0);
    }
    rest();
}

static void held_by_other_process(void)
{
    pthread_mutex_t *lock =
        mmap(NULL, sizeof *lock, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(lock, &attributes);
    pthread_mutex_lock(lock);

    int waiter = fork();

    if (waiter == 0)
        pthread_mutex_lock(lock);
    await_syscall(waiter, SYS_futex);
    dprintf(STDOUT_FILENO, "CHILD %d\n", waiter);
    rest();
}

static KEEP void await_peers(void)
{
    pthread_barrier_t never;

    pthread_barrier_init(&never, NULL, 2);
    pthread_barrier_wait(&never);
}

/* One process of a job, whose rank 2 is not where the others are. */
static void rank(void)
{
    spawn("announcer", announce_and_rest);
    if (strcmp(getenv("RANK") ?: "", "2") == 0)
        run_in_thread("loader", rest);
    else
        await_peers();
    STAY();
}

static KEEP void crash(void)
{
    int *volatile nowhere = (int *)0x1234;

    say("READY");
    await_go();
    *nowhere = 1;
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(cycle),
        SCENARIO(timed_cycle),
        SCENARIO(crash_handler),
        SCENARIO(restarting_crash_handler),
        SCENARIO(ticking),
        SCENARIO(held),
        SCENARIO(abandoned),
        SCENARIO(vfork_child),
        SCENARIO(held_by_other_process),
        SCENARIO(rank),
        SCENARIO(crash),
        {0},
    };
    pthread_attr_t small_stack;

    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 128 << 10);
    pthread_setattr_default_np(&small_stack);
    return run_scenario(scenarios, argc, argv);
}
