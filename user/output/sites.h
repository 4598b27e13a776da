/* Short stacks, and the time under each. */
#pragma once

#include "report/classes.h"

struct site_time {
    char *label;
    uint64_t wait_ns;
    uint64_t doubtful_ns; /* the part that is of locks with too few samples for shares */
    bool sampled;
};

static inline bool site_bears_share(const struct site_time *site)
{
    return site->doubtful_ns <= site->wait_ns / 2;
}

/* Where a stack leaves the program's own code, on one line: "pay (bank.c:17) < worker". */
char *sites_label(const struct stack *stack);

/*
 * Returns a list of struct site_time, largest first. Stacks that differ only far from the lock are
 * one site.
 */
GPtrArray *sites_rank(const GArray *blames);

struct leader {
    char *site; /* the function's largest; NULL if no stack was sampled. The caller frees it */
    uint64_t site_ns;
    uint64_t function_ns;
    bool bears_share;
};

/* The function with the most time among the waiters, or the holders, of all the classes. */
struct leader sites_leader(const GPtrArray *classes, bool holders);
