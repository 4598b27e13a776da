/* The switch inside the probes, for a capture that has a budget. bpf/pace.h tells how it works. */
#pragma once

#include "analysis/pacing.h"
#include "records/pace.h"
#include "sources/bpf/capture.h"

/* As of the last look. */
struct pace_usage pace_read_usage(const struct capture *capture);
/*
 * Begins a round. While a run `estimates_locks` from samples of other waits, those stay frequent.
 */
void pace_set(struct capture *capture, const struct pacing *pacing, bool estimates_locks);
