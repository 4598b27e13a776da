/* Threads whose only sleep is a timed wait for one mutex, which times out again and again. */
#include "scenario.h"

#include <sched.h>
#include <time.h>

#define ROUNDS     40
#define TIMEOUT_NS 100000000L

enum step {
    BOTH_FREE,
    ROUND_BEGUN,
    CYCLE_CLOSED
};

static pthread_mutex_t wanted = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t given_up = PTHREAD_MUTEX_INITIALIZER;
static int step;

static KEEP int try_for_a_while(void)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_nsec += TIMEOUT_NS;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    return pthread_mutex_clocklock(&wanted, CLOCK_MONOTONIC, &deadline);
}

/* Neither sleeps. */
static void reach(int number)
{
    __atomic_store_n(&step, number, __ATOMIC_SEQ_CST);
}

static void await(int number)
{
    while (__atomic_load_n(&step, __ATOMIC_SEQ_CST) != number)
        sched_yield();
}

static void insist(void)
{
    for (;;) {
        await(ROUND_BEGUN);
        pthread_mutex_lock(&wanted);
        reach(CYCLE_CLOSED);
        pthread_mutex_lock(&given_up);
        pthread_mutex_unlock(&given_up);
        pthread_mutex_unlock(&wanted);
        reach(BOTH_FREE);
    }
}

/* Healthy: after each timeout it lets the other thread through, and then has the mutex at once. */
static void backs_off(void)
{
    spawn("insist", insist);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&given_up);
        reach(ROUND_BEGUN);
        await(CYCLE_CLOSED);
        if (try_for_a_while() == 0)
            exit(2);
        pthread_mutex_unlock(&given_up);
        await(BOTH_FREE);
        pthread_mutex_lock(&wanted);
        pthread_mutex_unlock(&wanted);
    }
}

static void keep_trying(void)
{
    while (try_for_a_while() != 0)
        continue;
}

static void never_has_it(void)
{
    pthread_mutex_lock(&wanted);
    spawn("trying", keep_trying);
    rest();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(backs_off), SCENARIO(never_has_it), {0}};

    return run_scenario(scenarios, argc, argv);
}
