// Hangs on the locks that libc++ builds on condition variables, and healthy look-alikes.
#include "scenario.h"

#include <condition_variable>
#include <memory>
#include <mutex>
#include <shared_mutex>

pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
std::once_flag first_once;
std::once_flag second_once;
std::shared_mutex table_lock;
std::shared_mutex other_lock;
static std::unique_ptr<std::shared_timed_mutex> heap_lock;
static volatile int result;
static volatile int tid_of_writer;

KEEP void write_log()
{
    pthread_mutex_lock(&log_lock);
    pthread_mutex_unlock(&log_lock);
}

template <int threads> KEEP int meet_and_log()
{
    meet(threads);
    write_log();
    return getpid();
}

template <int threads> KEEP int meet_and_rest()
{
    meet(threads);
    rest();
    return getpid();
}

template <int (*load)()> KEEP void use_static()
{
    static int loaded = load();

    result = loaded;
}

static void guard_against_mutex()
{
    pthread_mutex_lock(&log_lock);
    spawn("starter", use_static<meet_and_log<2>>);
    meet(2);
    use_static<meet_and_log<2>>();
}

// Healthy: a crowd waits for a static whose initialiser waits for main, and main for another.
static void two_guards()
{
    pthread_mutex_lock(&log_lock);
    spawn("bystander", use_static<meet_and_log<3>>);
    spawn("starter", use_static<meet_and_rest<3>>);
    meet(3);
    for (int i = 0; i < 8; i++)
        spawn("crowd", use_static<meet_and_log<3>>);
    spawn("latecomer", use_static<meet_and_rest<3>>);
    use_static<meet_and_rest<3>>();
}

static void once_against_mutex()
{
    pthread_mutex_lock(&log_lock);
    spawn("starter", [] { std::call_once(first_once, meet_and_log<2>); });
    meet(2);
    std::call_once(first_once, rest);
}

static void once_reentry()
{
    std::call_once(first_once, once_reentry);
}

// Healthy: inside one once, main waits for another that a slow thread is running.
static void nested_once()
{
    spawn("starter", [] { std::call_once(second_once, meet_and_rest<2>); });
    meet(2);
    std::call_once(first_once, [] { std::call_once(second_once, rest); });
}

template <std::shared_mutex *lock, int threads> KEEP void read_and_log()
{
    std::shared_lock<std::shared_mutex> guard(*lock);

    meet_and_log<threads>();
}

static void reader_against_mutex()
{
    pthread_mutex_lock(&log_lock);
    spawn("reader", read_and_log<&table_lock, 2>);
    meet(2);
    table_lock.lock();
}

static void writer_against_mutex()
{
    heap_lock = std::make_unique<std::shared_timed_mutex>();
    pthread_mutex_lock(&log_lock);
    spawn("writer", [] {
        std::lock_guard<std::shared_timed_mutex> guard(*heap_lock);

        meet_and_log<2>();
    });
    meet(2);
    heap_lock->lock_shared();
}

static void recursive_read()
{
    table_lock.lock_shared();
    spawn("writer", [] {
        tid_of_writer = gettid();
        meet(2);
        table_lock.lock();
    });
    meet(2);
    await_syscall(tid_of_writer, SYS_futex);
    table_lock.lock_shared();
    STAY();
}

// Healthy: the reader has no frame that shows it, and the thread that waits for main holds another.
static void hidden_reader()
{
    pthread_mutex_lock(&log_lock);
    spawn("reader", [] {
        if (table_lock.try_lock_shared())
            meet_and_rest<3>();
    });
    spawn("bystander", read_and_log<&other_lock, 3>);
    meet(3);
    table_lock.lock();
}

// Healthy: a condition wait inside a once's routine is only a condition wait.
static void idle_in_routine()
{
    std::call_once(first_once, [] {
        std::mutex mutex;
        std::unique_lock<std::mutex> lock(mutex);
        std::condition_variable never;

        say("PARKED");
        for (;;)
            never.wait(lock);
    });
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        SCENARIO(guard_against_mutex),
        SCENARIO(two_guards),
        SCENARIO(once_against_mutex),
        SCENARIO(once_reentry),
        SCENARIO(nested_once),
        SCENARIO(reader_against_mutex),
        SCENARIO(writer_against_mutex),
        SCENARIO(recursive_read),
        SCENARIO(hidden_reader),
        SCENARIO(idle_in_routine),
        {},
    };

    return run_scenario(scenarios, argc, argv);
}
