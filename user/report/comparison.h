/*
 * Whether a change helped, as plain data. Waiting alone cannot say: a program that does four times
 * the work also waits more for its locks. So the work done is estimated first.
 */
#pragma once

#include "report/diff.h"

enum comparison_outcome {
    OUTCOME_SAME,
    OUTCOME_BETTER,
    OUTCOME_WORSE,
    OUTCOME_UNCLEAR, /* less work was done, and the program may not be at fault */
    OUTCOMES
};

/* What decided the outcome. */
enum ground {
    GROUND_LOCKS,      /* time on locks per second, since a report has no working time */
    GROUND_FINDINGS,   /* only one report has a deadlock or an abandoned lock */
    GROUND_WORK,       /* the work done per second */
    GROUND_PROCESSORS, /* less work was done, by threads that lacked processors more */
    GROUND_WAITING,    /* the waits inside work */
};

/* A wait that is a bottleneck in either report. */
struct bottleneck_change {
    const struct bottleneck *bottleneck; /* the later report's, if both have it */
    double share[SIDES];                 /* of its threads' working time */
};

/* A comparison borrows from both reports. Every rate is in nanoseconds per second traced. */
struct comparison {
    const struct report *reports[SIDES];
    enum comparison_outcome outcome;
    enum ground ground;
    double work;                      /* done after, as a multiple of before; 0 if unknown */
    const struct stack *work_counted; /* whose waits were counted for that; NULL: processor time */
    bool is_in_shares;                /* the work differs, so rates mislead and shares are shown */
    /* These three are 0 unless both reports have a working time. */
    double thread_rate[SIDES]; /* all of the threads' time */
    double working_rate[SIDES];
    double waiting_rate[SIDES]; /* the part of the working time in waits */
    GArray *bottlenecks;        /* of struct bottleneck_change, the largest change first */
    GPtrArray *kinds;           /* of struct change: blocked time by kind, likewise */
    GPtrArray *locks;           /* of struct change: classes of locks, likewise */
    struct change all_locks;    /* only its rates and its trust */
};

/* With the changes of blocked time and of locks. comparison_judge() adds the rest. */
struct comparison *comparison_create(const struct report *before, const struct report *after);
void comparison_destroy(struct comparison *comparison);
typedef struct comparison Comparison;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_destroy)

/* The part of the working time that is spent in waits. */
double comparison_waiting_share(const struct comparison *comparison, enum side side);
