/* Workers that have each taken a job from a semaphore wait for the next, and main joins them.
 * Every thread sleeps without a timeout, yet a signal would bring more work. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

sem_t jobs;

static void on_more_work(int signal_number)
{
    (void)signal_number;
    sem_post(&jobs);
}

static void *worker_main(void *arg)
{
    pthread_setname_np(pthread_self(), "worker");
    for (;;)
        sem_wait(&jobs);
    return arg;
}

int main(void)
{
    pthread_t workers[2];
    pthread_setname_np(pthread_self(), "main");
    sem_init(&jobs, 0, 1);
    signal(SIGUSR1, on_more_work);
    for (int i = 0; i < 2; i++) {
        pthread_create(&workers[i], NULL, worker_main, NULL);
        sem_post(&jobs);
    }
    pthread_join(workers[0], NULL);
}
