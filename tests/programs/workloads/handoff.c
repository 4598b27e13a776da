/* The two extremes of a tracer's cost. Each line read from standard input runs one round and
 * prints its nanoseconds per operation, so that traced and untraced copies can take turns.
 *   handoff uncontended   lock and unlock a mutex that nobody else wants
 *   handoff pingpong      two threads on one CPU chase each other round three mutexes, hand over
 *                         hand, so that every step blocks and wakes */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

pthread_mutex_t quiet_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t ring[3] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                           PTHREAD_MUTEX_INITIALIZER};
pthread_barrier_t both_hold_one;

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

static int advance(int held)
{
    pthread_mutex_lock(&ring[(held + 1) % 3]);
    pthread_mutex_unlock(&ring[held]);
    return (held + 1) % 3;
}

static void *partner(void *arg)
{
    pthread_mutex_lock(&ring[1]);
    pthread_barrier_wait(&both_hold_one);
    for (int held = 1;;)
        held = advance(held);
    return arg;
}

int main(int argc, char **argv)
{
    int pingpong = argc > 1 && !strcmp(argv[1], "pingpong");
    cpu_set_t last_cpu;
    pthread_t thread;
    char line[16];
    int held = 0;

    CPU_ZERO(&last_cpu);
    CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &last_cpu);
    sched_setaffinity(0, sizeof last_cpu, &last_cpu);
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_mutex_lock(&ring[0]);
    pthread_create(&thread, NULL, partner, NULL);
    pthread_barrier_wait(&both_hold_one);
    while (fgets(line, sizeof line, stdin)) {
        long operations = 0;
        double start = now();
        do {
            for (int i = 0; i < 200; i++, operations++) {
                if (pingpong) {
                    held = advance(held);
                } else {
                    pthread_mutex_lock(&quiet_lock);
                    pthread_mutex_unlock(&quiet_lock);
                }
            }
        } while (now() - start < 20e6);
        printf("%.2f\n", (now() - start) / operations);
        fflush(stdout);
    }
    return 0;
}
