/* Cycles that are deadlocks unless something ends them which the source does not show. */
#pragma once

#include "model/snapshot.h"
#include "waits/look.h"

/* Adds a struct lead to `leads` for each such cycle that has stood for `min_ns`. */
void doubts_find_cycles(const struct look *look, uint64_t min_ns, GPtrArray *leads);
