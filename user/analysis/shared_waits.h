/* Sums the waits inside work that are one, across stacks, teams and hosts. */
#pragma once

#include "analysis/work.h"

/* The stints, in any teams, that are one wait. */
struct shared_wait {
    GPtrArray *stints;
    GHashTable *times; /* from each of those, and each of their squads, to its time in the wait */
    const struct stint *largest;
    uint64_t time_ns;
};

/* Returns a list of struct shared_wait: the largest, in order. */
GPtrArray *shared_waits_gather(const struct work *work);
