/* Two binary semaphores are used as locks and taken in opposite orders.
 * A semaphore has no owner: only the history shows who was meant to post it. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>

sem_t window_sem, socket_sem;
static pthread_barrier_t both_hold_one;

__attribute__((noinline)) void send_frame(void)
{
    sem_wait(&window_sem);
    pthread_barrier_wait(&both_hold_one);
    sem_wait(&socket_sem);
    sem_post(&socket_sem);
    sem_post(&window_sem);
}

__attribute__((noinline)) void expire_frames(void)
{
    sem_wait(&socket_sem);
    pthread_barrier_wait(&both_hold_one);
    sem_wait(&window_sem);
    sem_post(&window_sem);
    sem_post(&socket_sem);
}

static void *timer_main(void *arg)
{
    pthread_setname_np(pthread_self(), "timer");
    expire_frames();
    return arg;
}

int main(void)
{
    pthread_t timer;
    pthread_setname_np(pthread_self(), "main");
    sem_init(&window_sem, 0, 1);
    sem_init(&socket_sem, 0, 1);
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&timer, NULL, timer_main, NULL);
    send_frame();
    return 1;
}
