/*
 * Sleeps outside a futex that a frame rule makes waits for a lock, as PostgreSQL's on its latch.
 * Only the scheduler source samples these.
 */
#pragma once

#include "collectors/run.h"

/* Counts the sample for its lock, if it has one. */
bool ruled_sleeps_claim(struct run *run, const struct sample_record *sample,
                        const struct trace *trace);
/* Counts a sleep that is still under way for its lock, if it has one. */
bool ruled_sleeps_claim_open(struct run *run, struct thread *thread, uint64_t at_ns);
/* Returns whether the record is the sample of a thread that woke another with a signal. */
bool ruled_sleeps_take_signaller(struct run *run, const struct record_header *record);
