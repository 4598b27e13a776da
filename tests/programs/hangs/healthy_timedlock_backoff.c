/* Healthy: opposite orders, but one side uses a 200 ms timed lock and backs off.
 * Almost every snapshot shows a real wait-for cycle; it dissolves and both sides progress. */
#define _GNU_SOURCE
#include <pthread.h>
#include <time.h>

pthread_mutex_t left_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t right_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;
unsigned long progress;

__attribute__((noinline)) void lock_in_order(void)
{
    pthread_mutex_lock(&left_lock);
    pthread_barrier_wait(&step); /* both hold one */
    pthread_mutex_lock(&right_lock);
    pthread_mutex_unlock(&right_lock);
    pthread_mutex_unlock(&left_lock);
    pthread_barrier_wait(&step); /* round over */
}

__attribute__((noinline)) void lock_with_backoff(void)
{
    struct timespec deadline;
    pthread_mutex_lock(&right_lock);
    pthread_barrier_wait(&step);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += 200000000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    if (pthread_mutex_timedlock(&left_lock, &deadline) != 0) {
        pthread_mutex_unlock(&right_lock);
        pthread_mutex_lock(&left_lock);
        pthread_mutex_lock(&right_lock);
    }
    progress++;
    pthread_mutex_unlock(&right_lock);
    pthread_mutex_unlock(&left_lock);
    pthread_barrier_wait(&step);
}

static void *polite_main(void *arg)
{
    pthread_setname_np(pthread_self(), "polite");
    for (;;)
        lock_with_backoff();
    return arg;
}

int main(void)
{
    pthread_t polite;
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&step, NULL, 2);
    pthread_create(&polite, NULL, polite_main, NULL);
    for (;;)
        lock_in_order();
}
