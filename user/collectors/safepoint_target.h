/* Follows one process's safepoints from request to arrival, into findings and the profile. */
#pragma once

#include "collectors/run.h"
#include "waits/libraries/safepoint.h"

#define DRAIN_SLICE_NS NS_PER_S

/* A safepoint that a look has found pending. */
struct pending_safepoint {
    uint64_t serial;
    int coordinator;
    uint64_t start_ns;
    uint64_t seen_ns;
    uint64_t missed_ns;     /* the first look since then, or 0 */
    struct finding *caught; /* certainly while it was pending; may be NULL */
    uint64_t caught_age_ns;
    struct finding *fresh; /* just now, which may prove too late */
    uint64_t fresh_ns;
    const struct stack *waiter;
    char *identity; /* while the tracker has a finding open */
};

/* The late threads that the kernel sampled after the limit, or else after half of it. */
struct sampled {
    struct finding *finding; /* NULL if there are none */
    uint64_t requested_ns;
    uint64_t latest_ns;
    bool is_overdue;
};

struct safepoint_target {
    struct process_id process;
    const struct safepoint_runtime *runtime;
    GHashTable *requests; /* a tid to its time, since the last safepoint was reached */
    uint64_t reached_ns;
    uint64_t counted_ns; /* the profile has its safepoints up to then */
    uint64_t seen_ns;
    struct pending_safepoint pending; /* `serial` is 0 if there is none */
    bool is_watched;                  /* by the kernel, for late threads */
    struct sampled sampled;
};

void safepoint_target_destroy(void *data);

/* `header` is that of a RECORD_SAFEPOINT or a RECORD_SAFEPOINT_STACK. */
void safepoint_target_take_record(struct run *run, struct safepoint_target *target,
                                  const struct record_header *header);
void safepoint_target_follow(struct run *run, struct safepoint_target *target,
                             const struct process *process, const struct safepoint *safepoint);
/* Whether the probes saw the pending safepoint begin, and so should tell of its end. */
bool safepoint_target_awaits_record(const struct safepoint_target *target);
void safepoint_target_end_if_over(struct run *run, struct safepoint_target *target, bool is_gone);
/* When a look would next learn something of a pending safepoint, or UINT64_MAX. */
uint64_t safepoint_target_next_milestone(const struct run *run,
                                         const struct safepoint_target *target);
void safepoint_target_add_open_wait(struct run *run, const struct safepoint_target *target,
                                    uint64_t at_ns);
/* How late a thread must be for the kernel to sample it as overdue. */
uint64_t safepoint_sampled_limit(const struct run *run);
