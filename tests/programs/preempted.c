/*
 * Two healthy threads on one processor. One sets a timer, which wakes the other to preempt it in
 * the middle of a probed call. Run it only inside a guest.
 *   preempted cuda SECONDS    calls libcuda, slowly enough to stay within the probe budget
 *   preempted locks SECONDS   each thread takes two mutexes of its own, always in one order
 */
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

int cuStreamSynchronize(void *stream);

static pthread_mutex_t pairs[2][2];
static bool uses_cuda;
static int timer;
static atomic_bool over;
static atomic_long rounds;

static void work(pthread_mutex_t pair[2])
{
    if (uses_cuda) {
        cuStreamSynchronize(NULL);
    } else {
        pthread_mutex_lock(&pair[0]);
        pthread_mutex_lock(&pair[1]);
        pthread_mutex_unlock(&pair[1]);
        pthread_mutex_unlock(&pair[0]);
    }
    rounds++;
}

static void set_timer(long ns)
{
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = ns}, NULL);
}

static void *preempt(void *pair)
{
    uint64_t ticks;

    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) != 0)
        err(1, "sched_setscheduler");
    while (read(timer, &ticks, sizeof ticks) > 0 && !over)
        work(pair);
    return NULL;
}

static void *be_preempted(void *pair)
{
    while (!over) {
        set_timer(1000 + rand() % 400000);
        for (int i = 0; i < 4; i++)
            work(pair);
        usleep(5000);
    }
    set_timer(1); /* lets the other thread see that it is over */
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[2];
    cpu_set_t one_processor;

    if (argc != 3)
        errx(2, "usage: preempted cuda|locks SECONDS");
    uses_cuda = strcmp(argv[1], "cuda") == 0;
    timer = timerfd_create(CLOCK_MONOTONIC, 0);
    CPU_ZERO(&one_processor);
    CPU_SET(0, &one_processor);
    sched_setaffinity(0, sizeof one_processor, &one_processor);
    pthread_create(&threads[0], NULL, preempt, pairs[0]);
    pthread_create(&threads[1], NULL, be_preempted, pairs[1]);
    sleep(atoi(argv[2]));
    over = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    printf("made %ld rounds\n", rounds);
    return 0;
}
