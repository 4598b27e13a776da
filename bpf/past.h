/*
 * Keeps who last woke a thread from each of its latest waits. A wait is known by the sleeper's
 * stack pointer, since a runtime may use a new futex word each time. Mostly the same waker comes
 * again from the same call, and then only the time is written. A waker's stack is sent when it
 * wakes from a new call, and now and then after that, since an interpreter's calls all look alike.
 */
#pragma once

#include "pace.h"
#include "sleeps.h"
#include "waits.h"

#define WAKER_REFRESH_NS      2000000000ULL
#define WAKER_SAMPLE_GAP_NS   50000000ULL /* on average, over all wakers */
#define FRUGAL_SAMPLE_GAP_NS  1000000000ULL
#define WAKER_SAMPLES_AT_ONCE 32
#define MAX_NUDGE_BYTES       8 /* an eventfd's counter, or a byte on a pipe */

static __u64 waker_samples_paid_ns;

static __always_inline __u64 waker_sample_gap_ns(void)
{
    return has_budget ? FRUGAL_SAMPLE_GAP_NS : WAKER_SAMPLE_GAP_NS;
}

static __always_inline bool may_sample_waker(__u64 now)
{
    return waker_samples_paid_ns <= now + WAKER_SAMPLES_AT_ONCE * waker_sample_gap_ns();
}

static inline __noinline void send_waking_stack(const struct traced_thread *waker, __u64 now)
{
    struct sample_record sample = {.header = {RECORD_WAKING_STACK, waker->process, waker->tid}};
    __u64 paid_ns = waker_samples_paid_ns;

    waker_samples_paid_ns = (paid_ns > now ? paid_ns : now) + waker_sample_gap_ns();
    sample_send(&sample);
}

static __always_inline void identify_waker(struct task_struct *task, struct wake_memory *memory,
                                           __u64 sp, __u64 now)
{
    struct traced_thread *waker = traced_thread_of(task);

    memory->waker = task->pid;
    memory->identified_ns = now;
    memory->wake.waker_sp = sp;
    memory->wake.pid = waker ? waker->process.pid : 0;
    memory->wake.tid = waker ? waker->tid : 0;
    bpf_get_current_comm(memory->wake.name, sizeof memory->wake.name);

    /* A busy target has no samples to spare, and that test saves it a lookup in cold memory. */
    struct thread_past *past =
        waker && may_sample_waker(now) ? bpf_task_storage_get(&pasts, task, NULL, 0) : NULL;

    if (!past)
        return;
    if (now - past->waking_sent_ns > WAKER_REFRESH_NS)
        past->waking_sps[0] = past->waking_sps[1] = 0;
    if (past->waking_sps[0] == sp || past->waking_sps[1] == sp)
        return;
    past->waking_sps[1] = past->waking_sps[0];
    past->waking_sps[0] = sp;
    past->waking_sent_ns = now;
    send_waking_stack(waker, now);
}

/* The memory of the wait with this stack pointer or, if there is none, the oldest. */
static __always_inline struct wake_memory *memory_for(struct thread_past *past, __u64 sp)
{
    struct wake_memory *oldest = &past->wakes[0];

    for (int i = 0; i < WAKE_MEMORIES; i++) {
        struct wake_memory *memory = &past->wakes[i];

        if (memory->sp == sp)
            return memory;
        if (memory->wake.at_ns < oldest->wake.at_ns)
            oldest = memory;
    }
    return oldest;
}

/* For a wake that is surely the current thread's. The sleeper's `woken_ns` must be set. */
static __always_inline void past_note_wake(struct task_struct *task, struct task_struct *woken,
                                           struct traced_thread *sleeper)
{
    struct thread_past *past = bpf_task_storage_get(&pasts, woken, NULL, 0);

    if (!past)
        return;

    __u64 sleepers_sp = user_sp(task_registers(woken));
    __u64 sp = user_sp(task_registers(task));
    __u64 now = sleeper->woken_ns;
    struct wake_memory *memory = memory_for(past, sleepers_sp);
    bool is_new = memory->sp != sleepers_sp;

    /* An interpreter's lock is waited for from everywhere, and would push the others out. */
    if (is_new && sleeper->wait.is_timed &&
        sleeper->wait.address / 8 == syscall_argument0(task_registers(woken)) / 8 &&
        is_retried_by_runtime(sleeper))
        return;
    memory->sp = sleepers_sp;
    memory->wake.at_ns = sleeper->served_ns = now;
    if (is_new || memory->waker != task->pid || memory->wake.waker_sp != sp ||
        now - memory->identified_ns > WAKER_REFRESH_NS)
        identify_waker(task, memory, sp, now);
}

/*
 * A timer may interrupt a long write and wake somebody else, so only a nudge within a process, such
 * as wakes an event loop, names its waker. Any other write may have brought the sleeper data.
 */
static __always_inline bool past_is_nudge(struct task_struct *task, struct task_struct *woken,
                                          struct traced_thread *sleeper, int syscall)
{
    if (!syscall_has(syscall, SYSCALL_SENDS) || !may_be_traced(task) ||
        syscall_in_progress(task_registers(woken)) == SYSCALL_FUTEX)
        return false;
    sleeper->served_ns = sleeper->woken_ns;
    return task->tgid == woken->tgid &&
           syscall_argument2(task_registers(task)) - 1 < MAX_NUDGE_BYTES;
}
