/* An error path calls exit() with a mutex held, and an atexit handler takes that mutex.
 * The thread waits for itself half-way through exit(). */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
volatile int cache_is_corrupt = 1;

__attribute__((noinline)) void flush_cache_at_exit(void)
{
    pthread_mutex_lock(&cache_lock);
    pthread_mutex_unlock(&cache_lock);
}

__attribute__((noinline)) void insert_into_cache(void)
{
    pthread_mutex_lock(&cache_lock);
    if (cache_is_corrupt)
        exit(2);
    pthread_mutex_unlock(&cache_lock);
}

static void *inserter_main(void *arg)
{
    pthread_setname_np(pthread_self(), "inserter");
    insert_into_cache();
    return arg;
}

int main(void)
{
    pthread_t inserter;
    pthread_setname_np(pthread_self(), "main");
    atexit(flush_cache_at_exit);
    pthread_create(&inserter, NULL, inserter_main, NULL);
    pthread_join(inserter, NULL);
    return 1;
}
