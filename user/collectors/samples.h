/* The stacks that the kernel has copied, and that looks find. */
#pragma once

#include "collectors/run.h"
#include "look/family.h"

/* The record as a sample, if it is one with this role; else NULL. */
const struct sample_record *sample_with_role(const struct record_header *record,
                                             enum sample_role role);
/* The result points into the record. */
struct sampled_thread sample_thread(struct run *run, const struct sample_record *sample);
/* The caller owns each result. */
struct trace *sample_trace(struct run *run, const struct sample_record *sample);
const struct stack *sample_stack(struct run *run, const struct sample_record *sample);
/*
 * The stack of a trace that the thread has just had, with its interpreter's frames. NULL gives
 * NULL.
 */
const struct stack *sample_resolve(const struct look *look, const struct thread *thread,
                                   struct trace *trace);
/* The stack of the wait's only holder, as it is now, or NULL. */
const struct stack *sample_holder(struct look *look, const struct wait *wait);

/* Adds the sample's weight to `entry`, if any, under this stack. Takes the stack. */
void sample_blame(struct profile *profile, struct entry *entry, enum blame_role role,
                  const struct sample_record *sample, const struct stack *stack);
/* Adds a wait that is not on a futex to the timeline, and to `entry` if any. Takes `name`. */
void sample_add_wait(struct run *run, struct entry *entry, const struct sample_record *sample,
                     const char *type, name_t name);
