// Orders of locks that could deadlock, and ones that only seem to. None does; each scenario exits.
#include "scenario.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>

std::mutex users, groups, quotas, gate;
std::timed_mutex patient;
std::recursive_mutex nested;
std::shared_mutex first_table, second_table;
std::condition_variable changed;
std::mutex many[40];

struct Pair {
    std::mutex left, right;
};
static Pair *pair;

KEEP void take(std::mutex &lock)
{
    lock.lock();
    STAY();
}

KEEP void take_both(std::mutex &first, std::mutex &second)
{
    take(first);
    take(second);
    second.unlock();
    first.unlock();
}

KEEP void add_user()
{
    take_both(users, groups);
    STAY();
}

KEEP void delete_group()
{
    take_both(groups, users);
    STAY();
}

static void inversion()
{
    add_user();
    run_in_thread("janitor", delete_group);
}

static void three_way()
{
    add_user();
    run_in_thread("second", [] { take_both(groups, quotas); });
    run_in_thread("third", [] { take_both(quotas, users); });
}

static void in_reverse()
{
    take_both(pair->right, pair->left);
}

static void on_the_heap()
{
    pair = new Pair;
    take_both(pair->left, pair->right);
    run_in_thread("janitor", in_reverse);
}

// A lock that both threads hold for reading keeps neither out.
static void under_a_read_lock()
{
    std::shared_lock<std::shared_mutex> reading(first_table);

    add_user();
    run_in_thread("janitor", [] {
        std::shared_lock<std::shared_mutex> reading_too(first_table);

        delete_group();
    });
}

static void delete_under_gate()
{
    std::lock_guard<std::mutex> guard(gate);

    delete_group();
}

static void gated()
{
    gate.lock();
    add_user();
    gate.unlock();
    run_in_thread("janitor", delete_under_gate);
}

static void gated_before_we_came()
{
    gate.lock();
    say("READY");
    await_go();
    add_user();
    gate.unlock();
    run_in_thread("janitor", delete_under_gate);
}

static void with_try_lock()
{
    add_user();
    run_in_thread("janitor", [] { std::scoped_lock both(groups, users); });
}

static void with_timed_lock()
{
    patient.lock();
    add_user();
    patient.unlock();
    run_in_thread("janitor", [] {
        std::lock_guard<std::mutex> guard(users);
        std::unique_lock<std::timed_mutex> attempt(patient, std::chrono::seconds(100));
    });
}

static void after_failed_try()
{
    take_both(groups, users);
    users.lock();
    run_in_thread("janitor", [] {
        if (users.try_lock())
            abort();
        std::lock_guard<std::mutex> guard(groups);
    });
    users.unlock();
}

static void one_thread()
{
    add_user();
    delete_group();
}

static void reused_after_init()
{
    pair = new Pair;
    take_both(pair->left, pair->right);
    for (std::mutex *lock : {&pair->left, &pair->right}) {
        pthread_mutex_destroy(lock->native_handle());
        pthread_mutex_init(lock->native_handle(), nullptr);
    }
    run_in_thread("janitor", in_reverse);
}

static void reused_on_the_heap()
{
    pair = new Pair;
    take_both(pair->left, pair->right);

    auto before = reinterpret_cast<uintptr_t>(pair);

    delete pair;
    pair = new Pair;
    if (reinterpret_cast<uintptr_t>(pair) != before)
        abort();
    run_in_thread("janitor", in_reverse);
}

static void reused_on_the_stack()
{
    for (int round = 0; round < 2; round++) {
        Pair local;

        pair = &local;
        if (round == 0)
            take_both(local.left, local.right);
        else
            run_in_thread("janitor", in_reverse);
        pair = nullptr;
    }
}

static void reenter()
{
    std::lock_guard<std::recursive_mutex> outer(nested);
    std::lock_guard<std::mutex> middle(users);
    std::lock_guard<std::recursive_mutex> inner(nested);
}

static void recursion()
{
    reenter();
    run_in_thread("janitor", reenter);
}

// While main waits, its mutex is free: the janitor does not take `groups` under anything of main's.
static void condition_wait()
{
    static bool done;
    std::unique_lock<std::mutex> guard(users);
    pthread_t janitor = spawn("janitor", [] {
        add_user();
        std::lock_guard<std::mutex> signalling(users);

        done = true;
        changed.notify_one();
    });

    changed.wait(guard, [] { return done; });
    guard.unlock();
    pthread_join(janitor, nullptr);
    std::lock_guard<std::mutex> afterwards(groups);
}

template <std::shared_mutex *first, std::shared_mutex *second> void read_both()
{
    std::shared_lock<std::shared_mutex> outer(*first);
    std::shared_lock<std::shared_mutex> inner(*second);
}

static void readers_only()
{
    read_both<&first_table, &second_table>();
    run_in_thread("janitor", read_both<&second_table, &first_table>);
}

// The gate is taken when the thread's list is full, and is still held when there is room again.
static void too_many()
{
    for (auto &lock : many)
        lock.lock();
    gate.lock();
    for (auto &lock : many)
        lock.unlock();
    add_user();
    gate.unlock();
    run_in_thread("janitor", delete_under_gate);
}

static long now_ns()
{
    return std::chrono::steady_clock::now().time_since_epoch().count();
}

KEEP long hold_long()
{
    std::lock_guard<std::mutex> guard(users);
    long start = now_ns();

    usleep(20000);
    return now_ns() - start;
}

KEEP void hold_briefly()
{
    std::lock_guard<std::mutex> guard(users);
}

KEEP void wait_then_hold()
{
    meet(2);
    std::lock_guard<std::mutex> guard(groups);
}

// Prints the least that hold_long() held its lock, and a bound on the holds of wait_then_hold().
static void holding()
{
    long held = 0;

    for (int i = 0; i < 5; i++) {
        held += hold_long();
        for (int j = 0; j < 100; j++)
            hold_briefly();
    }
    groups.lock();

    static volatile int tid;
    pthread_t waiter = spawn("waiter", [] {
        tid = gettid();
        wait_then_hold();
    });

    meet(2);
    await_syscall(tid, SYS_futex);
    usleep(100000);

    long released = now_ns();

    groups.unlock();
    pthread_join(waiter, nullptr);
    printf("{\"long_ns\": %ld, \"after_wait_ns\": %ld}\n", held, now_ns() - released);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        SCENARIO(inversion),
        SCENARIO(three_way),
        SCENARIO(on_the_heap),
        SCENARIO(under_a_read_lock),
        SCENARIO(gated),
        SCENARIO(gated_before_we_came),
        SCENARIO(with_try_lock),
        SCENARIO(with_timed_lock),
        SCENARIO(after_failed_try),
        SCENARIO(one_thread),
        SCENARIO(reused_after_init),
        SCENARIO(reused_on_the_heap),
        SCENARIO(reused_on_the_stack),
        SCENARIO(recursion),
        SCENARIO(condition_wait),
        SCENARIO(readers_only),
        SCENARIO(too_many),
        SCENARIO(holding),
        {},
    };

    return run_scenario(scenarios, argc, argv);
}
