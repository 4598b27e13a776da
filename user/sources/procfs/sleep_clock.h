/* Since when a thread has been asleep, for one that was so before we came. */
#pragma once

#include "util/base.h"

/* A sleep clock reads each processor's clock once, so it is meant for one look. */
struct sleep_clock *sleep_clock_create(void);
void sleep_clock_destroy(struct sleep_clock *clock);

/*
 * A time, as of now_ns(), since which the thread has not run. It is the present if none is known.
 */
uint64_t sleep_clock_since(struct sleep_clock *clock, int pid, int tid);
/* Whether the kernel has no such file, or some thread's processor was not one of ours. */
bool sleep_clock_has_failed(const struct sleep_clock *clock);
/* Whether some sleep got no age, for those reasons or another. */
bool sleep_clock_has_missed(const struct sleep_clock *clock);
