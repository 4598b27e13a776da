/*
 * Usage: tellers TRIGGER
 * Three threads, whose name is meant to upset a terminal, queue for one lock. Once the file
 * TRIGGER exists, two more threads deadlock.
 */
#define _GNU_SOURCE 1
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define TELLERS 3

pthread_mutex_t till_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t vault_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static void take_hostile_name(void)
{
    pthread_setname_np(pthread_self(), "\033[2J\xff;\"<a>\n");
}

static void *count_cash(void *unused)
{
    take_hostile_name();
    for (;;) {
        pthread_mutex_lock(&till_lock);
        usleep(2000);
        pthread_mutex_unlock(&till_lock);
        usleep(100);
    }
    return unused;
}

static void *transfer(void *first)
{
    take_hostile_name();
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(first == &vault_lock ? &ledger_lock : &vault_lock);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc != 2)
        return 2;
    for (int i = 0; i < TELLERS; i++)
        pthread_create(&thread, NULL, count_cash, NULL);
    puts("the bank is open");
    fflush(stdout);

    while (access(argv[1], F_OK) != 0)
        usleep(10000);
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&thread, NULL, transfer, &vault_lock);
    pthread_create(&thread, NULL, transfer, &ledger_lock);
    pause();
    return 0;
}
