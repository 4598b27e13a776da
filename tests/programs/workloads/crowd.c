/*
 * Usage: crowd PROCESSES THREADS
 * Pools of THREADS threads on a condition variable. In each, one thread is woken every 100 ms.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STACK_BYTES 65536

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_has_work = PTHREAD_COND_INITIALIZER;

static void *idle(void *unused)
{
    pthread_mutex_lock(&pool_lock);
    for (;;)
        pthread_cond_wait(&pool_has_work, &pool_lock);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    pthread_t thread;

    if (argc != 3)
        return 2;

    int left = atoi(argv[1]) - 1;

    while (left > 0 && fork() == 0)
        left--;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (int i = 0; i < atoi(argv[2]); i++) {
        if (pthread_create(&thread, &attributes, idle, NULL) != 0)
            return 1;
    }
    if (left == 0) {
        puts("ready");
        fflush(stdout);
    }
    for (;;) {
        usleep(100000);
        pthread_cond_signal(&pool_has_work);
    }
}
