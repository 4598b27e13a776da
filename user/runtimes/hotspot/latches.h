/* Who is likely to count a latch down, or to release a semaphore. */
#pragma once

#include "runtimes/hotspot/company.h"

/*
 * A new table, from the blocker of each such object's waiters to a GPtrArray of struct java_actor.
 */
GHashTable *latches_find_releasers(struct company *company);
