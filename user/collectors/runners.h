/*
 * Samples of running threads. They are few unless some wait needs explaining, since their stacks
 * land in any code and bring its symbols into memory.
 */
#pragma once

#include "collectors/team_members.h"

struct runners {
    struct run *run;
    GArray *unresolved;
    uint64_t period_ns;
    uint64_t caused_ns; /* this period's waits that a thread of the target could explain */
    uint64_t keen_until_ns;
};

void runners_init(struct runners *runners, struct run *run);
void runners_deinit(struct runners *runners);

void runners_add(struct runners *runners, const struct sample_record *sample);
/* Adds the samples that have come since the last call to their threads' teams. */
void runners_resolve(struct runners *runners, struct members *members);

/* Asks for the higher rate, for a while. */
void runners_be_keen(struct runners *runners);
/* Tells the kernel how often to sample. Call it at every tick. */
void runners_set_rate(struct runners *runners);
