/* Chooses stack samples by duration, within a budget. */
#pragma once

#include "arch.h"

#define PAGES_PER_BUDGET_UNIT 8

/*
 * A time of at least the threshold T is always kept. A shorter one, d, is kept with probability
 * d/T and stands for T. Returns the sample's weight, or 0 if it is not kept.
 *
 * The draw is made from `start_ns`, whose low digits are noise. So a wait and the wake that ends it
 * share one draw, and are mostly kept together.
 */
static __always_inline __u64 sampler_weigh(const struct sampler *sampler, __u64 duration_ns,
                                           __u64 start_ns)
{
    __u64 threshold = sampler->threshold_ns;
    __u64 draw = start_ns * GOLDEN_RATIO >> 32;

    if (duration_ns >= threshold)
        return duration_ns;

    /* That fraction of the threshold, shifted in two steps so that it cannot overflow. */
    return (draw * (threshold >> 8) >> 24) < duration_ns ? threshold : 0;
}

/* Racing threads may miscount here. That changes the rate a little, and no sample's weight. */
static __always_inline void sampler_charge(struct sampler *sampler, __u32 cost)
{
    __u64 threshold = sampler->threshold_ns;

    sampler->spent += cost;
    if (sampler->spent > sampler->budget && threshold < SAMPLER_MAX_THRESHOLD_NS) {
        sampler->threshold_ns = threshold * 2;
        sampler->spent = sampler->budget / 2;
    }
}

/* Takes one of the period's samples that are kept whatever their duration, if any is left. */
static __always_inline bool sampler_take_first(struct sampler *sampler)
{
    /* Racing threads may take the count below zero. The first test keeps it from going far. */
    return sampler->first_samples > 0 && __sync_fetch_and_add(&sampler->first_samples, -1) > 0;
}

/*
 * Also keeps the first sample of each thing that is waited for, since the stack tells what it is.
 */
static __always_inline __u64 sampler_weigh_or_first(struct sampler *sampler, __u64 duration_ns,
                                                    __u64 start_ns, __u32 *sampled)
{
    __u64 weight_ns = sampler_weigh(sampler, duration_ns, start_ns);

    if (!weight_ns && !*sampled && sampler_take_first(sampler))
        weight_ns = duration_ns;
    if (weight_ns)
        *sampled = true;
    return weight_ns;
}

/*
 * In exec and exit, the registers belong to memory that may be gone. io_uring's workers have none.
 */
static __always_inline bool has_user_stack(struct task_struct *task)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
    return !BPF_CORE_READ_BITFIELD(task, in_execve) && !(task->flags & (PF_IO_WORKER | PF_EXITING));
}

int chain_has_recipe(const struct process_id *process);
/* Returns what it cost to find the thread, in pages. */
int chain_copy(const struct process_id *process, struct frame_chain *chain);

/* Adds the current thread's registers and stack, and returns what that costs, in pages. */
__u32 sample_send(struct sample_record *sample);

/* Sends `sample`, whose role and particulars the caller has filled in. */
static __always_inline void sample_stack(struct sample_record *sample,
                                         const struct traced_thread *state, struct sampler *sampler)
{
    sample->header = (struct record_header){RECORD_SAMPLE, state->process, state->tid};
    sampler_charge(sampler, 1 + sample_send(sample) / PAGES_PER_BUDGET_UNIT);
}
