/*
 * Locks that the same code takes are one class, and classes are what people rank. They are worked
 * out from a report's locks whenever they are needed, so they follow every merge and every filter.
 */
#pragma once

#include "report/report.h"

struct lock_class {
    struct report_lock sum; /* with `locks` and `taken_in` */
    uint32_t processes;
    GArray *members; /* of int: indexes into the list of locks, in its order */
};

/*
 * Returns a list of struct lock_class, by wait_ns, from a report's `locks` or `idle`. Each lock is
 * in one.
 */
GPtrArray *classes_create(const GPtrArray *locks);

/* Gives locks that have no sampled stack one of their class's, marked as estimated. */
void classes_lend_stacks(GPtrArray *locks);

/* Keeps the first `kept` locks of each class, replaces its others with their sum, and sorts. */
void classes_fold(GPtrArray *locks, guint kept);
/*
 * Folds a report's `idle` if its stacks are many. A JVM parks each thread on a word of its own, so
 * an idle pool would otherwise repeat one stack for every thread.
 */
void classes_fold_idle(GPtrArray *idle);

/* In the stacks of a list of locks. Each stack adds one, as even an empty one takes room. */
size_t locks_count_frames(const GPtrArray *locks);
