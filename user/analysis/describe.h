/* Puts a problem into words. */
#pragma once

#include "analysis/problems.h"

/* Reads what only the live process can tell. */
struct portraitist {
    /* Sets `stack` and `call`, and may set `doing` to an activity such as "asleep in read". */
    void (*portray)(const struct thread *thread, struct finding_thread *portrait, void *context);
    /* Where the thread took the lock that `wait` is for, or NULL. The caller owns the stack. */
    const struct stack *(*acquisition)(const struct thread *thread, const struct wait *wait,
                                       void *context);
    void *context;
};

/* Appends the thread, with its wait, to a finding's `threads` or `blocked_behind`. */
struct finding_thread *thread_describe(GPtrArray *list, const struct thread *thread,
                                       const struct portraitist *portraitist);
struct finding *problem_describe(const struct problem *problem,
                                 const struct portraitist *portraitist);
