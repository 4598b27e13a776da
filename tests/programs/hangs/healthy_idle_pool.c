/* Healthy: four pool threads wait on a condition variable for work that has not come yet.
 * Every thread is asleep with no timeout, and nobody holds a lock. */
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
int queued;

__attribute__((noinline)) void take_job(void)
{
    pthread_mutex_lock(&queue_lock);
    while (queued == 0)
        pthread_cond_wait(&queue_filled, &queue_lock);
    queued--;
    pthread_mutex_unlock(&queue_lock);
}

static void *pool_main(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (;;)
        take_job();
    return NULL;
}

int main(void)
{
    char *names[] = {"pool-1", "pool-2", "pool-3", "pool-4"};
    pthread_t thread;
    pthread_setname_np(pthread_self(), "main");
    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, pool_main, names[i]);
    pause();
    return 0;
}
