/* One thread holds stdout's FILE lock and wants a mutex; another prints under that mutex.
 * The FILE lock names its owner by pthread_t, not by thread id. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>

pthread_mutex_t stats_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static int samples;

__attribute__((noinline)) void print_report(void)
{
    flockfile(stdout);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&stats_lock);
    printf("%d samples\n", samples);
    pthread_mutex_unlock(&stats_lock);
    funlockfile(stdout);
}

__attribute__((noinline)) void record_sample(void)
{
    pthread_mutex_lock(&stats_lock);
    pthread_barrier_wait(&both_hold_one);
    printf("sample %d\n", ++samples);
    pthread_mutex_unlock(&stats_lock);
}

static void *reporter_main(void *arg)
{
    pthread_setname_np(pthread_self(), "reporter");
    print_report();
    return arg;
}

static void *sampler_main(void *arg)
{
    pthread_setname_np(pthread_self(), "sampler");
    record_sample();
    return arg;
}

int main(void)
{
    pthread_t reporter, sampler;
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&reporter, NULL, reporter_main, NULL);
    pthread_create(&sampler, NULL, sampler_main, NULL);
    pthread_join(reporter, NULL);
    return 1;
}
