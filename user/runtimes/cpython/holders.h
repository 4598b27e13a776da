/* Python's locks, joins and idle waits as waits of the graph and of the profile. */
#pragma once

#include "runtimes/cpython/cpython.h"

/* Claims any wait on a semaphore. Which object that is for is found along with its holders. */
bool cpython_identify_semaphore(struct cpython *python, const struct futex_call *call,
                                const struct trace *trace, struct wait_object *object);
bool cpython_identify_sample(struct sampled_thread *thread, const struct futex_call *call,
                             const struct trace *trace, struct sampled_wait *wait);
/* A look may spare threads that sleep as idle ones do, but Python's locks sleep so too. */
void cpython_explain_spared(struct look *look, const GPtrArray *threads);
