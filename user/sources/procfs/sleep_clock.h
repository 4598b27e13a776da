/* Since when a thread has been asleep, for one that was so before we came. */
#pragma once

#include "util/base.h"

/* It reads each processor's clock once, so it is meant for one look. */
struct sleep_clock *sleep_clock_create(void);
void sleep_clock_destroy(struct sleep_clock *clock);

/* A time, as of now_ns(), since which the thread has not run. It is the present if none is known.
 */
uint64_t sleep_clock_since(struct sleep_clock *clock, int pid, int tid);
