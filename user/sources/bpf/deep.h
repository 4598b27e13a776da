/* What the programs of --deep keep in the kernel. */
#pragma once

#include "records/deep.h"
#include "sources/bpf/capture.h"

/* An array of struct held_locks, for the threads that hold any. NULL without --deep. */
GArray *capture_held_locks(struct capture *capture);
/* Whether the semaphore has been used as a lock and in no other way. */
bool capture_is_binary_semaphore(struct capture *capture, struct process_id process,
                                 uint64_t address);

typedef void hold_visitor(const struct hold_key *key, const struct hold_stats *stats,
                          void *context);

/* Visits the hold times that are new since the last call. */
void capture_take_holds(struct capture *capture, hold_visitor *visit, void *context);
