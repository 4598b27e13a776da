/* What the programs of --deep keep in the kernel. */
#pragma once

#include "records/deep.h"
#include "sources/bpf/capture.h"

typedef void hold_visitor(const struct hold_key *key, const struct hold_stats *stats,
                          void *context);

/* Visits the hold times that are new since the last call. */
void capture_take_holds(struct capture *capture, hold_visitor *visit, void *context);
