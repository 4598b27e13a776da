/* How far a lock's figures can be trusted. Every output asks here, so that they all agree. */
#pragma once

#include "report/report.h"

enum figure {
    FIGURE_TOTAL,
    FIGURE_WAITS,
    FIGURE_P50,
    FIGURE_P99,
    FIGURE_MAX,
};

/* From best to worst. */
enum trust {
    TRUST_EXACT,
    TRUST_ESTIMATE, /* outputs mark it */
    TRUST_NONE,     /* its samples cannot bear it, and outputs leave it out */
};

/* How far to trust a time, of which `estimated_ns` is an estimate. Never TRUST_NONE. */
enum trust time_trust(uint64_t wait_ns, uint64_t estimated_ns);
enum trust figure_trust(const struct report_lock *lock, enum figure figure);
/* The same for the sum of the totals of these locks (struct report_lock), or of their classes. */
enum trust total_trust(const GPtrArray *locks);
/* Whether a lock's `waiters` or `holders` have enough samples for each to be given as a share. */
bool blames_bear_shares(const GArray *blames);
