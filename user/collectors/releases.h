/*
 * Where each waiter sleeps on a word of its own, the kernel blames all of a wait on the thread that
 * ends it. In a queue, that is only the last of several holders. This shares the blame among all
 * those that were seen to release the lock during the wait, each for the time since the one before.
 */
#pragma once

#include "collectors/run.h"

/* `sample` is a holder's, `stack` is its stack, and `entry` is its lock's. */
void releases_blame(struct profile *profile, struct process *process, struct entry *entry,
                    const struct sample_record *sample, const struct stack *stack);
