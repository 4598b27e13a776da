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

struct finding *problem_describe(const struct problem *problem,
                                 const struct portraitist *portraitist);
