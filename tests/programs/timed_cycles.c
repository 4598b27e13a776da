/*
 * usage: timed_cycles SECONDS
 *
 * One wait-for cycle for each call that waits with a deadline. A "patient" thread holds something
 * and waits for a mutex. That mutex's holder waits for the patient thread, gives up after SECONDS
 * and lets go. So the program is healthy, and prints for how long each cycle stood.
 *
 * With 0 the calls have no deadline, and the same cycles are deadlocks.
 */
#include "scenario.h"

#include <errno.h>
#include <time.h>

enum way {
    TIMEDLOCK,
    CLOCKLOCK,
    INHERITING,
    TIMEDRDLOCK,
    TIMEDWRLOCK,
    TIMEDJOIN,
    WAYS
};

static const char *const way_names[WAYS] = {"timedlock",   "clocklock",   "inheriting",
                                            "timedrdlock", "timedwrlock", "timedjoin"};

struct cycle {
    pthread_mutex_t wanted; /* by the patient thread */
    pthread_mutex_t mutex;  /* the patient thread holds this one, and `rwlock` */
    pthread_rwlock_t rwlock;
    pthread_t patient;
    _Atomic int patient_tid;
    enum way way;
};

static int seconds;

static void *be_patient(void *argument)
{
    struct cycle *cycle = argument;

    prctl(PR_SET_NAME, "patient");
    pthread_mutex_lock(&cycle->mutex);
    pthread_rwlock_wrlock(&cycle->rwlock);
    cycle->patient_tid = (int)syscall(SYS_gettid);
    pthread_mutex_lock(&cycle->wanted);
    pthread_mutex_unlock(&cycle->wanted);
    pthread_rwlock_unlock(&cycle->rwlock);
    pthread_mutex_unlock(&cycle->mutex);
    return NULL;
}

static int wait_for_good(struct cycle *cycle)
{
    switch (cycle->way) {
    case TIMEDRDLOCK:
        return pthread_rwlock_rdlock(&cycle->rwlock);
    case TIMEDWRLOCK:
        return pthread_rwlock_wrlock(&cycle->rwlock);
    case TIMEDJOIN:
        return pthread_join(cycle->patient, NULL);
    default:
        return pthread_mutex_lock(&cycle->mutex);
    }
}

static int wait_with_deadline(struct cycle *cycle)
{
    struct timespec deadline;

    clock_gettime(cycle->way == CLOCKLOCK ? CLOCK_MONOTONIC : CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    switch (cycle->way) {
    case CLOCKLOCK:
        return pthread_mutex_clocklock(&cycle->mutex, CLOCK_MONOTONIC, &deadline);
    case TIMEDRDLOCK:
        return pthread_rwlock_timedrdlock(&cycle->rwlock, &deadline);
    case TIMEDWRLOCK:
        return pthread_rwlock_timedwrlock(&cycle->rwlock, &deadline);
    case TIMEDJOIN:
        return pthread_timedjoin_np(cycle->patient, NULL, &deadline);
    default:
        return pthread_mutex_timedlock(&cycle->mutex, &deadline);
    }
}

static long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *close_cycle(void *argument)
{
    struct cycle *cycle = argument;

    prctl(PR_SET_NAME, way_names[cycle->way]);
    pthread_mutex_lock(&cycle->wanted);
    pthread_create(&cycle->patient, NULL, be_patient, cycle);
    while (!cycle->patient_tid)
        usleep(1000);
    await_syscall(cycle->patient_tid, SYS_futex);

    long began_ms = now_ms();
    int result = seconds ? wait_with_deadline(cycle) : wait_for_good(cycle);

    if (result != ETIMEDOUT)
        exit(1);
    dprintf(STDOUT_FILENO, "STOOD %s %ld ms\n", way_names[cycle->way], now_ms() - began_ms);
    pthread_mutex_unlock(&cycle->wanted);
    pthread_join(cycle->patient, NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct cycle cycles[WAYS];
    pthread_t threads[WAYS];
    pthread_mutexattr_t inheriting;

    if (argc != 2)
        return 2;
    seconds = atoi(argv[1]);
    pthread_mutexattr_init(&inheriting);
    pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
    for (enum way way = 0; way < WAYS; way++) {
        cycles[way].way = way;
        pthread_mutex_init(&cycles[way].wanted, NULL);
        pthread_mutex_init(&cycles[way].mutex, way == INHERITING ? &inheriting : NULL);
        pthread_rwlock_init(&cycles[way].rwlock, NULL);
        pthread_create(&threads[way], NULL, close_cycle, &cycles[way]);
    }
    for (enum way way = 0; way < WAYS; way++)
        pthread_join(threads[way], NULL);
    return 0;
}
