/* Hangs on mutexes of every kind, and healthy programs that look like them. */
#include "scenario.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t right = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
struct {
    long entries[5];
    pthread_mutex_t lock;
} registry;

KEEP void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
    pthread_mutex_lock(first);
    meet(2);
    pthread_mutex_lock(second);
    STAY();
}

static void leftward(void)
{
    take_both(&right, &left);
}

static void rightward(void)
{
    take_both(&left, &right);
}

static void plain(void)
{
    spawn("leftward", leftward);
    run_in_thread("rightward", rightward);
}

static void cycle_with(int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    set(&attributes, value);
    pthread_mutex_init(&left, &attributes);
    pthread_mutex_init(&right, &attributes);
    plain();
}

static void recursive(void)
{
    cycle_with(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
}

static void errorcheck(void)
{
    cycle_with(pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
}

static void robust(void)
{
    cycle_with(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
}

static void shareable(void)
{
    cycle_with(pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
}

#ifdef __GLIBC__
static void adaptive(void)
{
    cycle_with(pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP);
}
#endif

static void on_demand(void)
{
    say("READY");
    await_go();
    plain();
}

static void main_exited(void)
{
    spawn("leftward", leftward);
    spawn("rightward", rightward);
    pthread_exit(NULL);
}

static void ignore_signal(int number)
{
    (void)number;
}

/* As under a sampling profiler: the stuck threads keep waking. */
static void ticking(void)
{
    pthread_t threads[] = {spawn("leftward", leftward), spawn("rightward", rightward)};

    signal(SIGPROF, ignore_signal);
    for (int i = 0;; i++) {
        usleep(20000);
        pthread_kill(threads[i % 2], SIGPROF);
    }
}

static void in_a_struct(void)
{
    pthread_mutex_lock(&registry.lock);
    pthread_mutex_lock(&registry.lock);
}

static void wait_for_change(void)
{
    pthread_mutex_lock(&left);
    pthread_mutex_lock(&right);
    meet(2);
    pthread_cond_wait(&changed, &right);
}

/* The woken thread cannot take its mutex back. */
static void after_condition_wait(void)
{
    spawn("sleeper", wait_for_change);
    meet(2);
    pthread_mutex_lock(&right);
    pthread_cond_signal(&changed);
    pthread_mutex_lock(&left);
}

static void hold_and_rest(void)
{
    pthread_mutex_lock(&left);
    meet(2);
    rest();
}

static void cancelled(void)
{
    pthread_t holder = spawn("holder", hold_and_rest);

    meet(2);
    pthread_cancel(holder);
    pthread_join(holder, NULL);
    pthread_mutex_lock(&left);
}

KEEP void crunch(void)
{
    for (volatile unsigned long sum = 0;; sum++)
        continue;
}

static void hold_and_crunch(void)
{
    pthread_mutex_lock(&left);
    meet(2);
    crunch();
}

static void busy_holder(void)
{
    spawn("holder", hold_and_crunch);
    meet(2);
    pthread_mutex_lock(&left);
}

static void inheriting_stall(void)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&left, &attributes);
    spawn("holder", hold_and_rest);
    meet(2);
    pthread_mutex_lock(&left);
}

static void hold_right_want_left(void)
{
    pthread_mutex_lock(&right);
    meet(3);
    pthread_mutex_lock(&left);
}

static void hold_left_and_rest(void)
{
    pthread_mutex_lock(&left);
    meet(3);
    rest();
}

static void chain(void)
{
    spawn("holder", hold_left_and_rest);
    spawn("middle", hold_right_want_left);
    meet(3);
    pthread_mutex_lock(&right);
}

static void across_processes(void)
{
    pthread_mutex_t *locks =
        mmap(NULL, 2 * sizeof *locks, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&locks[0], &attributes);
    pthread_mutex_init(&locks[1], &attributes);
    pthread_mutex_lock(&locks[0]);

    int child = fork();

    if (child == 0) {
        prctl(PR_SET_NAME, "child");
        pthread_mutex_lock(&locks[1]);
        pthread_mutex_lock(&locks[0]);
    }
    await_syscall(child, SYS_futex);
    dprintf(STDOUT_FILENO, "CHILD %d\n", child);
    pthread_mutex_lock(&locks[1]);
}

/* Through a pointer, so that its code does not give the unlock away. */
static void unlock_on_demand(void)
{
    int (*volatile unlock)(pthread_mutex_t *) = pthread_mutex_unlock;

    await_go();
    unlock(&left);
}

/* Healthy, if not by POSIX: a mutex that is used as a signal. */
static void handed_over(void)
{
    pthread_mutex_lock(&left);
    spawn("signaller", unlock_on_demand);
    pthread_mutex_lock(&left);
    pthread_mutex_unlock(&left);
    await_go();
}

static void want_left(void)
{
    pthread_mutex_lock(&left);
}

/* Healthy: the daemon holds what it held before its forks, whose other sides have exited. */
static void daemonised(void)
{
    pthread_mutex_lock(&left);
    for (int i = 0; i < 2; i++) {
        if (fork() != 0)
            _exit(0);
    }
    spawn("waiter", want_left);
    dprintf(STDOUT_FILENO, "CHILD %d\n", getpid());
    rest();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
#ifdef __GLIBC__
        SCENARIO(adaptive),
#endif
        SCENARIO(plain),
        SCENARIO(recursive),
        SCENARIO(errorcheck),
        SCENARIO(robust),
        SCENARIO(shareable),
        SCENARIO(on_demand),
        SCENARIO(main_exited),
        SCENARIO(ticking),
        SCENARIO(in_a_struct),
        SCENARIO(after_condition_wait),
        SCENARIO(cancelled),
        SCENARIO(busy_holder),
        SCENARIO(inheriting_stall),
        SCENARIO(chain),
        SCENARIO(across_processes),
        SCENARIO(handed_over),
        SCENARIO(daemonised),
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
