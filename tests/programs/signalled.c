/* Idle threads on condition variables that have been signalled 0 to 7 times. */
#include "scenario.h"

#define QUEUES 8

pthread_cond_t queues[QUEUES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int waits_begun[QUEUES];

static void *serve(void *queue)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        waits_begun[(pthread_cond_t *)queue - queues]++;
        pthread_cond_wait(queue, &lock);
    }
    return NULL;
}

static void await_waits(int queue, int count)
{
    for (int begun = 0; begun < count; usleep(1000)) {
        pthread_mutex_lock(&lock);
        begun = waits_begun[queue];
        pthread_mutex_unlock(&lock);
    }
}

int main(void)
{
    pthread_t thread;

    /* Two threads each, since old releases count waiters in the value too. */
    for (int queue = 0; queue < QUEUES; queue++) {
        pthread_create(&thread, NULL, serve, &queues[queue]);
        pthread_create(&thread, NULL, serve, &queues[queue]);
        await_waits(queue, 2);
        for (int signals = 1; signals <= queue; signals++) {
            pthread_cond_signal(&queues[queue]);
            await_waits(queue, 2 + signals);
        }
    }
    say("PARKED");
    rest();
}
