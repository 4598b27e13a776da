// Hangs on locks that store no owner, and healthy programs that look like them.
#include "scenario.h"

#include <csignal>
#include <ctime>
#include <memory>
#include <mutex>
#include <semaphore.h>
#include <shared_mutex>
#include <string>
#include <sys/stat.h>

pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_rwlock_t other_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_rwlock_t fair_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_once_t first_once = PTHREAD_ONCE_INIT;
pthread_once_t second_once = PTHREAD_ONCE_INIT;
pthread_barrier_t finish_line;
sem_t tickets;
static std::unique_ptr<std::shared_mutex> heap_lock;
static volatile int tid_of_other;

KEEP void write_log()
{
    pthread_mutex_lock(&log_lock);
    pthread_mutex_unlock(&log_lock);
}

template <pthread_rwlock_t *lock, int threads> KEEP void read_and_log()
{
    pthread_rwlock_rdlock(lock);
    meet(threads);
    write_log();
    pthread_rwlock_unlock(lock);
}

static void readers()
{
    pthread_mutex_lock(&log_lock);
    spawn("reader", read_and_log<&table_lock, 3>);
    spawn("reader", read_and_log<&table_lock, 3>);
    meet(3);
    pthread_rwlock_wrlock(&table_lock);
}

KEEP void read_heap_and_log()
{
    std::shared_lock<std::shared_mutex> guard(*heap_lock);

    meet(2);
    write_log();
}

static void shared_mutex()
{
    heap_lock = std::make_unique<std::shared_mutex>();
    pthread_mutex_lock(&log_lock);
    spawn("reader", read_heap_and_log);
    meet(2);
    heap_lock->lock();
}

static void upgrade()
{
    pthread_rwlock_rdlock(&table_lock);
    pthread_rwlock_wrlock(&table_lock);
    STAY();
}

static void write_fairly()
{
    tid_of_other = gettid();
    meet(3);
    pthread_rwlock_wrlock(&fair_lock);
}

// The first reader waits for main, main behind the writer, and the writer for the first reader.
static void behind_a_writer()
{
    pthread_mutex_lock(&log_lock);
    spawn("reader", read_and_log<&fair_lock, 3>);
    spawn("writer", write_fairly);
    meet(3);
    await_syscall(tid_of_other, SYS_futex);
    pthread_rwlock_rdlock(&fair_lock);
}

static void writer_exited()
{
    run_in_thread("writer", [] { pthread_rwlock_wrlock(&table_lock); });
    pthread_rwlock_rdlock(&table_lock);
}

static void stream_left_locked()
{
    run_in_thread("printer", [] { flockfile(stderr); });
    fputs("never printed", stderr);
}

// Healthy: the reader has no frame that shows it, and the thread that waits for main holds another.
static void hidden_reader()
{
    pthread_mutex_lock(&log_lock);
    spawn("reader", [] {
        int (*volatile take)(pthread_rwlock_t *) = pthread_rwlock_rdlock;

        take(&table_lock);
        meet(3);
        rest();
    });
    spawn("bystander", read_and_log<&other_lock, 3>);
    meet(3);
    pthread_rwlock_wrlock(&table_lock);
}

KEEP void release_table()
{
    pthread_rwlock_unlock(&table_lock);
}

// Healthy: the thread that waits for main has given its read lock back, through a wrapper.
static void former_reader()
{
    pthread_mutex_lock(&log_lock);
    spawn("reader", [] {
        pthread_rwlock_tryrdlock(&table_lock);
        meet(3);
        rest();
    });
    spawn("bystander", [] {
        pthread_rwlock_rdlock(&table_lock);
        release_table();
        meet(3);
        write_log();
        STAY();
    });
    meet(3);
    pthread_rwlock_wrlock(&table_lock);
}

KEEP void set_up_and_log()
{
    meet(2);
    write_log();
    STAY();
}

static void once_against_mutex()
{
    pthread_mutex_lock(&log_lock);
    spawn("starter", [] { pthread_once(&first_once, set_up_and_log); });
    meet(2);
    pthread_once(&first_once, set_up_and_log);
}

// No call on the stack names pthread_once, as under a foreign function interface.
static void once_by_pointer()
{
    int (*volatile run_once)(pthread_once_t *, void (*)()) = pthread_once;

    run_once(&first_once, once_by_pointer);
    STAY();
}

// Healthy: inside one once, main waits for another that a slow thread is running.
static void nested_once()
{
    spawn("starter", [] {
        pthread_once(&second_once, [] {
            meet(2);
            rest();
        });
    });
    meet(2);
    pthread_once(&first_once, [] {
        pthread_once(&second_once, rest);
        STAY();
    });
}

KEEP int load_settings()
{
    set_up_and_log();
    return getpid();
}

KEEP int settings()
{
    static int loaded = load_settings();

    return loaded;
}

static void guard_against_mutex()
{
    pthread_mutex_lock(&log_lock);
    spawn("starter", [] { tid_of_other = settings(); });
    meet(2);
    tid_of_other = settings();
}

KEEP void stamp(int)
{
    time_t now = 0;
    struct tm parts;

    localtime_r(&now, &parts);
    STAY();
}

// The zone file is a FIFO, so that the signal surely comes while glibc holds its time-zone lock.
static void time_zone_in_handler()
{
    std::string zone = std::string(getenv("SCRATCH") ?: ".") + "/zone";

    mkfifo(zone.c_str(), 0600);
    setenv("TZ", zone.c_str(), 1);
    signal(SIGUSR1, stamp);

    pthread_t thread = spawn("stamper", [] {
        tid_of_other = gettid();
        meet(2);
        stamp(0);
    });

    meet(2);
    await_syscall(tid_of_other, SYS_openat);
    pthread_kill(thread, SIGUSR1);
    rest();
}

static void barrier_short_of_one()
{
    pthread_barrier_init(&finish_line, nullptr, 3);
    spawn("runner", [] { pthread_barrier_wait(&finish_line); });
    pthread_barrier_wait(&finish_line);
}

// Healthy: another thread may yet post it.
static void semaphore_taken_twice()
{
    sem_init(&tickets, 0, 1);
    spawn("poster", rest);
    sem_wait(&tickets);
    sem_wait(&tickets);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        SCENARIO(readers),
        SCENARIO(shared_mutex),
        SCENARIO(upgrade),
        SCENARIO(behind_a_writer),
        SCENARIO(writer_exited),
        SCENARIO(stream_left_locked),
        SCENARIO(hidden_reader),
        SCENARIO(former_reader),
        SCENARIO(once_against_mutex),
        SCENARIO(once_by_pointer),
        SCENARIO(nested_once),
        SCENARIO(guard_against_mutex),
        SCENARIO(time_zone_in_handler),
        SCENARIO(barrier_short_of_one),
        SCENARIO(semaphore_taken_twice),
        {},
    };

    return run_scenario(scenarios, argc, argv);
}
