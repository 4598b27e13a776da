/*
 * crowd PROCESSES THREADS LOCKS: each process has THREADS threads, all idle but two. Those two
 * collide on one lock after another, about 2,000 times a second in all processes together.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_has_work = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t *locks;
static long lock_count;
static long turn;
static int hold_us;

static void *idle(void *unused)
{
    pthread_mutex_lock(&pool_lock);
    for (;;)
        pthread_cond_wait(&pool_has_work, &pool_lock);
    return unused;
}

static void *collide(void *unused)
{
    for (;;) {
        pthread_mutex_t *lock =
            &locks[__atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED) / 2 % lock_count];

        pthread_mutex_lock(lock);
        usleep(hold_us);
        pthread_mutex_unlock(lock);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_t thread;

    if (argc != 4)
        return 2;
    hold_us = 400 * atoi(argv[1]);
    lock_count = atol(argv[3]);
    locks = calloc(lock_count + 1, sizeof *locks);
    for (int i = 1; i < atoi(argv[1]); i++) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            break;
        }
    }
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (int i = 1; i < atoi(argv[2]); i++) {
        if (pthread_create(&thread, &small, i <= 2 && lock_count ? collide : idle, NULL) != 0)
            return 1;
    }
    puts("ready");
    fflush(stdout);
    pause();
    return 0;
}
