/*
 * One load on the lock of whichever library the build names, as with -DABSEIL.
 *
 * Threads take turns at two locks. They lose most at `ledger_lock`, which settle() holds for long,
 * and some at `index_lock`. Where a library parks a thread on a word of its own, both waits use the
 * same word. One more thread waits for work all along, in the library's way if it has one.
 */
#include <atomic>
#include <chrono>
#include <mutex>

#include "scenario.h"

#if defined(ABSEIL)
#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>
struct Lock : absl::Mutex {
    void lock()
    {
        absl::Mutex::Lock();
    }
    void unlock()
    {
        Unlock();
    }
};
#define AWAIT_WORK() absl::Notification().WaitForNotification()

#elif defined(ONETBB)
#include <oneapi/tbb/mutex.h>
#include <oneapi/tbb/rw_mutex.h>
using Lock = tbb::ONETBB;

#elif defined(FOLLY)
#include <folly/MicroLock.h>
#include <folly/SharedMutex.h>
#include <folly/synchronization/Baton.h>
#include <folly/synchronization/DistributedMutex.h>
using Lock = folly::FOLLY;
#define AWAIT_WORK() folly::Baton<>().wait()

#elif defined(_OPENMP)
#include <omp.h>
struct Lock {
    omp_lock_t inner;
    Lock()
    {
        omp_init_lock(&inner);
    }
    void lock()
    {
        omp_set_lock(&inner);
    }
    void unlock()
    {
        omp_unset_lock(&inner);
    }
};

#elif defined(POLLING)
struct Lock {
    std::atomic<bool> is_taken;
    KEEP void lock()
    {
        while (is_taken.exchange(true))
            usleep(20000);
    }
    void unlock()
    {
        is_taken = false;
    }
};

#elif defined(PTHREAD)
using Lock = std::mutex;

#else
/* A lock that no rule knows. */
#include <semaphore.h>
struct Lock {
    sem_t turn;
    Lock()
    {
        sem_init(&turn, 0, 1);
    }
    KEEP void lock()
    {
        sem_wait(&turn);
        STAY();
    }
    void unlock()
    {
        sem_post(&turn);
    }
};
#endif

#ifndef AWAIT_WORK
#define AWAIT_WORK() rest()
#endif

/* With STEADY, a few threads contend for one lock throughout, so every look sees the same. */
#ifdef STEADY
#define THREADS 5
#define ROUNDS  120
#else
#define THREADS 8
#define ROUNDS  16
#endif

Lock ledger_lock, index_lock;
static std::atomic<long> ledger_wait_ns;

static long clock_ns()
{
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

KEEP void settle()
{
    long start_ns = clock_ns();
    std::unique_lock<Lock> guard(ledger_lock);

    ledger_wait_ns += clock_ns() - start_ns;
    usleep(2000 + rand() % 16000); /* so that no round keeps step with the looks */
    guard.unlock();
    STAY();
}

KEEP void reindex()
{
    std::unique_lock<Lock> guard(index_lock);

    usleep(2000);
    guard.unlock();
    STAY();
}

static void work()
{
    for (int round = 0; round < ROUNDS; round++) {
#ifdef STEADY
        settle();
#else
        meet(THREADS);
        settle();
        meet(THREADS);
        reindex();
#endif
    }
}

static void await_work()
{
    AWAIT_WORK();
}

int main()
{
    pthread_t threads[THREADS];

    spawn("idler", await_work);
    say("LOADED");
    await_go();
    for (pthread_t &thread : threads)
        thread = spawn("worker", work);
    for (pthread_t thread : threads)
        pthread_join(thread, NULL);
    dprintf(STDOUT_FILENO, "WAITED %ld\n", ledger_wait_ns.load());
    rest();
}
