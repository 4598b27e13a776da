/* What --deep probes, and the holders that it has seen. */
#pragma once

#include "process/instrument.h"
#include "records/deep.h"
#include "waits/family.h"

extern const struct instrument deep_instrument;

/* Gives each sighting its held locks. It does nothing without --deep. */
void deep_read_held_locks(struct look *look);

/* The thread's entry for the lock, or NULL. `modes` has a bit for each that will do. */
const struct held_lock *deep_held_lock(const struct sighting *sighting, uint64_t address,
                                       uint32_t modes);
/* Whether the thread has the lock, by the lock's own memory, rather than just having asked. */
bool deep_has_acquired(const struct sighting *sighting, const struct held_lock *lock);

/*
 * Makes the threads that were seen to take the lock in this mode the wait's holders, unless there
 * are none, or more than the `most` that the lock can have.
 */
bool deep_find_holders(struct look *look, struct sighting *waiter, enum hold_mode mode,
                       uint32_t most);
void deep_find_semaphore_holder(struct look *look, struct sighting *waiter);

/* Says so if the process has a C library in which --deep finds nothing to probe. */
void deep_note_if_blind(const struct process *process, GPtrArray *notes);
