/* Hangs of any size, to show how lockbpf's cost grows. usage: queues SCENARIO COUNT */
#include "scenario.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

static int count;
static pthread_mutex_t *locks;
static pthread_barrier_t all_hold_one;

static void start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t small;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    if (pthread_create(thread, &small, run, argument) != 0)
        exit(2);
}

static void fork_waiters(void (*wait)(void), long syscall)
{
    for (int i = 0; i < count; i++) {
        int child = fork();

        if (child == 0) {
            wait();
            _exit(0);
        }
        await_syscall(child, syscall);
    }
    say("STANDING");
    rest();
}

static void take_shared_mutex(void)
{
    pthread_mutex_lock(locks);
}

static void shared_mutex(void)
{
    pthread_mutexattr_t shared;

    locks = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                 -1, 0);
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(locks, &shared);
    take_shared_mutex();
    fork_waiters(take_shared_mutex, SYS_futex);
}

static void take_file_lock(void)
{
    closefrom(STDERR_FILENO + 1);
    flock(open("/proc/self/exe", O_RDONLY), LOCK_EX);
}

static void file_lock(void)
{
    take_file_lock();
    fork_waiters(take_file_lock, SYS_flock);
}

static void *join_previous(void *previous)
{
    if (!previous)
        pthread_mutex_lock(locks);
    else
        pthread_join(*(pthread_t *)previous, NULL);
    return NULL;
}

/* Each thread joins the one before, and the first waits for main's lock. */
static void joins(void)
{
    pthread_t *threads = calloc(count, sizeof *threads);

    locks = calloc(1, sizeof(pthread_mutex_t));
    pthread_mutex_lock(locks);
    for (int i = 0; i < count; i++)
        start_thread(&threads[i], join_previous, i > 0 ? &threads[i - 1] : NULL);
    say("STANDING");
    pthread_join(threads[count - 1], NULL);
    free(threads);
}

static int ring_size;

static void *take_own_and_next(void *own)
{
    long index = (pthread_mutex_t *)own - locks;

    pthread_mutex_lock(own);
    pthread_barrier_wait(&all_hold_one);
    pthread_mutex_lock(&locks[index / ring_size * ring_size + (index + 1) % ring_size]);
    return NULL;
}

static void form_rings(int size)
{
    pthread_t thread;

    ring_size = size;
    locks = calloc(count, sizeof(pthread_mutex_t));
    pthread_barrier_init(&all_hold_one, NULL, count + 1);
    for (int i = 0; i < count; i++)
        start_thread(&thread, take_own_and_next, &locks[i]);
    pthread_barrier_wait(&all_hold_one);
    say("STANDING");
    rest();
}

static void one_ring(void)
{
    form_rings(count);
}

static void pairs(void)
{
    form_rings(2);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(shared_mutex), SCENARIO(file_lock), SCENARIO(joins),
        SCENARIO(one_ring),     SCENARIO(pairs),     {0},
    };

    count = argc > 2 ? atoi(argv[2]) : 2;
    return run_scenario(scenarios, argc, argv);
}
