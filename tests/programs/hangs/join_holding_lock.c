/* Shutdown joins a worker while holding a mutex that the worker needs in order to finish.
 * One edge of the cycle is a join, the other a mutex. */
#define _GNU_SOURCE
#include <pthread.h>

pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t stopping;
int live_workers = 1;

__attribute__((noinline)) void unregister_worker(void)
{
    pthread_mutex_lock(&pool_lock);
    live_workers--;
    pthread_mutex_unlock(&pool_lock);
}

__attribute__((noinline)) void stop_pool(pthread_t worker)
{
    pthread_mutex_lock(&pool_lock);
    pthread_barrier_wait(&stopping);
    pthread_join(worker, NULL);
    pthread_mutex_unlock(&pool_lock);
}

static void *worker_main(void *arg)
{
    pthread_setname_np(pthread_self(), "worker");
    pthread_barrier_wait(&stopping);
    unregister_worker();
    return arg;
}

int main(void)
{
    pthread_t worker;
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&stopping, NULL, 2);
    pthread_create(&worker, NULL, worker_main, NULL);
    stop_pool(worker);
    return 1;
}
