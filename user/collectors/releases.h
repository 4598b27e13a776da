/*
 * Where each waiter sleeps on a word of its own, the kernel blames all of a wait on the thread that
 * ends it. In a queue, that is only the last of several holders. This shares the blame among all
 * those that were seen to release the lock during the wait, each for the time since the one before.
 */
#pragma once

#include "collectors/run.h"

/* A waker, and the wait that it ended. */
struct release_sample {
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t weight_ns;
    const struct stack *stack;
};

/* `entry` is that of the lock that was released. */
void releases_blame(struct profile *profile, struct process *process, struct entry *entry,
                    const struct release_sample *sample);
