/* A reader takes a writer-preferring rwlock a second time after a writer has queued.
 * The writer waits for the first read hold; the second read waits for the writer. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>

pthread_rwlock_t routes_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_barrier_t read_held;

__attribute__((noinline)) void look_up_route(void)
{
    pthread_rwlock_rdlock(&routes_lock);
    pthread_rwlock_unlock(&routes_lock);
}

__attribute__((noinline)) void list_routes(void)
{
    pthread_rwlock_rdlock(&routes_lock);
    pthread_barrier_wait(&read_held);
    while (pthread_rwlock_tryrdlock(&routes_lock) == 0) { /* fails once the writer has queued */
        pthread_rwlock_unlock(&routes_lock);
        sched_yield();
    }
    look_up_route();
    pthread_rwlock_unlock(&routes_lock);
}

__attribute__((noinline)) void replace_routes(void)
{
    pthread_barrier_wait(&read_held);
    pthread_rwlock_wrlock(&routes_lock);
    pthread_rwlock_unlock(&routes_lock);
}

static void *reader_main(void *arg)
{
    pthread_setname_np(pthread_self(), "reader");
    list_routes();
    return arg;
}

static void *writer_main(void *arg)
{
    pthread_setname_np(pthread_self(), "writer");
    replace_routes();
    return arg;
}

int main(void)
{
    pthread_t reader, writer;
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&read_held, NULL, 2);
    pthread_create(&reader, NULL, reader_main, NULL);
    pthread_create(&writer, NULL, writer_main, NULL);
    pthread_join(reader, NULL);
    return 1;
}
