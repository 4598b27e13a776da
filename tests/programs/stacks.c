/* One contended wait in each scenario, under a stack that is hard to unwind. Then it exits. */
#include "scenario.h"

#include <dlfcn.h>
#include <signal.h>

#ifdef PLUGIN
KEEP void plugin_entry(void (*callback)(void))
{
    callback();
    STAY();
}
#else
pthread_mutex_t store_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t quiet_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int waiter_tid;
static volatile int entries;
static void (*waiter_body)(void);

static inline __attribute__((always_inline)) void lock_store(void)
{
    pthread_mutex_lock(&store_lock); /* the line of the wait */
}

KEEP void insert(void)
{
    lock_store();
    entries++;
    pthread_mutex_unlock(&store_lock);
}

/* It ends in a jump to the unlock, and compact() in a jump to it. */
KEEP void finish_compaction(void)
{
    entries = 0;
    pthread_mutex_unlock(&store_lock);
}

KEEP void compact(void)
{
    await_syscall(waiter_tid, SYS_futex);
    usleep(20000);
    finish_compaction();
}

static void wait_once(void)
{
    waiter_tid = (int)syscall(SYS_gettid);
    meet(2);
    waiter_body();
    STAY();
}

KEEP void contend(void (*body)(void))
{
    waiter_body = body;
    pthread_mutex_lock(&store_lock);

    pthread_t waiter = spawn("waiter", wait_once);

    meet(2);
    compact();
    pthread_join(waiter, NULL);
}

static void plain(void)
{
    contend(insert);
}

KEEP void on_signal(int number)
{
    (void)number;
    insert();
    STAY();
}

KEEP void interrupted(void)
{
    static char alternate[1 << 16];

    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    raise(SIGUSR1);
    STAY();
}

static void signal_on_stack(int flags)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
    contend(interrupted);
}

static void in_handler(void)
{
    signal_on_stack(0);
}

static void on_alternate_stack(void)
{
    signal_on_stack(SA_ONSTACK);
}

KEEP void descend(int levels)
{
    if (levels > 0)
        descend(levels - 1);
    else
        insert();
    STAY();
}

static void descend_far(void)
{
    descend(10000);
}

static void too_deep(void)
{
    contend(descend_far);
}

/* Most of its pages are never touched, so the copy has holes. */
KEEP void with_large_frame(void)
{
    volatile char buffer[150000];

    buffer[0] = 0;
    insert();
    buffer[0]++;
}

static void large_frame(void)
{
    contend(with_large_frame);
}

static void through_plugin(void)
{
    void (*entry)(void (*)(void)) = dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "plugin_entry");

    entry(insert);
    STAY();
}

static void plugin(void)
{
    contend(through_plugin);
}

static void counted(void)
{
    for (int i = 0; i < 25; i++)
        contend(insert);
}

static void uncontended(void)
{
    for (int i = 0; i < 1000000; i++) {
        pthread_mutex_lock(&quiet_lock);
        pthread_mutex_unlock(&quiet_lock);
    }
}

/* The wait is under way before the test attaches. */
static void already_waiting(void)
{
    waiter_body = insert;
    pthread_mutex_lock(&store_lock);
    spawn("waiter", wait_once);
    meet(2);
    await_syscall(waiter_tid, SYS_futex);
    say("READY");
    await_go();
    compact();
    STAY();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(plain),
        SCENARIO(in_handler),
        SCENARIO(on_alternate_stack),
        SCENARIO(too_deep),
        SCENARIO(large_frame),
        SCENARIO(plugin),
        SCENARIO(counted),
        SCENARIO(uncontended),
        SCENARIO(already_waiting),
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
#endif
