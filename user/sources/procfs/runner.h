/* Catches a thread on a processor, with a perf event that fires once. */
#pragma once

#include "sources/source.h"

/* An ordinary user may, for their own threads, unless kernel.perf_event_paranoid is above 2. */
bool runner_is_allowed(void);
/* The member `catch_runner` of struct source. */
bool runner_catch(struct source *source, int tid, struct stack_copy *copy);
