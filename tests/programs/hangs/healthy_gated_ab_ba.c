/* Healthy: two threads take two mutexes in opposite orders, but only under a common gate lock.
 * The lock-order graph has a cycle; the wait-for graph never does. */
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

pthread_mutex_t gate_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t left_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t right_lock = PTHREAD_MUTEX_INITIALIZER;
unsigned long progress;

__attribute__((noinline)) void move_item(pthread_mutex_t *from, pthread_mutex_t *to)
{
    pthread_mutex_lock(&gate_lock);
    pthread_mutex_lock(from);
    usleep(5000);
    pthread_mutex_lock(to);
    progress++;
    pthread_mutex_unlock(to);
    pthread_mutex_unlock(from);
    pthread_mutex_unlock(&gate_lock);
    usleep(1000); /* let the other side in */
}

static void *leftward_main(void *arg)
{
    pthread_setname_np(pthread_self(), "leftward");
    for (;;)
        move_item(&right_lock, &left_lock);
    return arg;
}

int main(void)
{
    pthread_t leftward;
    pthread_setname_np(pthread_self(), "main");
    pthread_create(&leftward, NULL, leftward_main, NULL);
    for (;;)
        move_item(&left_lock, &right_lock);
}
