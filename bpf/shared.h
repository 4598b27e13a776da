/* The settings and maps that all programs share. shared.bpf.c defines them. */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>

#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "last_wake.h"
#include "records/ring.h"

/* For a program that does not use its context, or a callback that does not use an argument. */
#define UNUSED __attribute__((unused))

/* Multiplying by it leaves the high bits well mixed. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* Whether the kernel adds up each task's time in the run queue. */
#define has_run_delay() bpf_core_field_exists(struct sched_info, run_delay)

enum wait_phase {
    PHASE_UNSEEN,  /* followed since it was already running: it may be inside a wait */
    PHASE_OUTSIDE, /* in nothing that is being timed */
    PHASE_WAITING,
    PHASE_FOUND_WAITING, /* the look found it in a wait that began before we came */
    PHASE_SLEEPING,      /* off its processor, and in no futex wait */
    PHASE_FOUND_SLEEPING,
};

/* Only under a budget: see pace.h. */
struct thread_pace {
    __u32 one_in; /* its present sleep stands for so many, */
    __u32 round;
    __u64 long_at; /* unless it lasts until this jiffy */
    __u32 sleeps_in_round;
    __u32 accounted_sleeps; /* these two are in `pace_usage` already */
    __u64 accounted_cpu_ns;
};

#define WAKE_MEMORIES 3

/* See past.h. */
struct wake_memory {
    __u64 sp;  /* the sleeper's */
    int waker; /* its task's `pid` */
    __u64 identified_ns;
    struct last_wake wake;
};

/* Each traced thread has one. It stands apart since a program's stack must hold the other. */
struct thread_past {
    struct wake_memory wakes[WAKE_MEMORIES];
    /* As a waker: the calls whose stacks it has sent, and when it last sent one. */
    __u64 waking_sps[2];
    __u64 waking_sent_ns;
};

/*
 * A thread is a target exactly if it has one of these. It has left the cache by the end of most
 * sleeps, so what every sleep touches comes first, and what only a futex wait touches comes next.
 */
struct traced_thread {
    struct process_id process;
    __u32 tid;
    __u32 phase;

    /* Its waker writes these. */
    __u64 woken_ns;     /* 0 until then */
    __u32 woken_by;     /* a tid, or 0 */
    __u32 was_released; /* by a futex call */

    struct sleep sleep;
    __u64 run_delay_ns;   /* the kernel's count, when it last came on a processor */
    __u64 preempted_ns;   /* the part of that which is yet to be counted */
    __u64 kernel_lock;    /* the address of the one that it is waiting for, or 0 */
    __u64 sleep_queue;    /* `created_ns` of the entry whose queue it is in, or 0 */
    __u64 interrupted_ns; /* when its last wait ended without a wake; otherwise 0 */
    /* Its sleeps so far for the mutex of `wait`, unless it is known to have won that, and its
     * processor time at the end of the last. */
    __u64 lost_ns;
    __u64 lost_at_cpu_ns;
    __u64 owner_at; /* where the Java lock of `wait`, if it is for one, keeps its owner */
    __u64 retrying_since_ns;
    struct thread_pace pace;
    __u64 served_ns; /* as in struct thread_state */
    struct futex_wait wait;
    struct thread_calls calls;

    /* The look writes these two, so that it never races with the thread. */
    struct futex_wait found_wait;
    struct sleep found_sleep;

    /* Its entry in an interpreter's list of threads, and when a search of the list last failed. */
    __u64 chain_thread;
    __u64 chain_missed_ns;

    __u64 reported_area; /* a hash of the mapping that its call of mmap() has made, or 0 */

    /* For --deep: the lock of its last take, the condition variable that it takes it through, and
     * when it last woke from either. */
    __u64 taking;
    __u64 taking_through;
    __u64 taken_ns;

    __u64 spawned_ns; /* as in struct thread_state */
};

struct threads_map {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct traced_thread);
};

struct pasts_map {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread_past);
};

struct words_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1); /* capture sets the sizes */
    __type(key, struct word_key);
    __type(value, struct word_stats);
};

struct ring_map {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PAGE_BYTES);
};

extern struct threads_map threads SEC(".maps");
extern struct pasts_map pasts SEC(".maps");
extern struct words_map words SEC(".maps");
extern struct ring_map ring SEC(".maps");

extern const volatile __u32 target_kind;
extern const volatile __u32 own_pid;
extern const volatile __u32 own_pid_namespace;
extern const volatile __u32 ring_bytes;
extern const volatile __u64 page_bytes;
extern const volatile __u64 code_address_mask;
extern const volatile bool profiling;
extern const volatile bool uses_scheduler;
extern const volatile bool samples_preemptions;
extern const volatile bool tracking_holds;

extern __u64 target_cgroup;
extern bool frozen;
extern bool has_lock_recipes;
extern __u64 words_created;
extern struct sampler samplers[SAMPLER_CLASSES];
extern __u64 losses[KERNEL_LOSS_KINDS];

static __always_inline void count_loss(enum kernel_loss kind)
{
    __sync_fetch_and_add(&losses[kind], 1);
}

static __always_inline void raise_maximum(__u64 *maximum, __u64 value)
{
    for (int tries = 0; tries < 3; tries++) {
        __u64 known = *maximum;

        if (value <= known || __sync_val_compare_and_swap(maximum, known, value) == known)
            break;
    }
}

/* The part of a sleep that followed its wake. A wake may come before the sleep has begun. */
static __always_inline __u64 time_in_run_queue(const struct traced_thread *state, __u64 start_ns,
                                               __u64 duration_ns)
{
    __u64 woken_ns = state->woken_ns;
    __u64 asleep_ns = woken_ns > start_ns ? woken_ns - start_ns : 0;

    return woken_ns && asleep_ns < duration_ns ? duration_ns - asleep_ns : 0;
}

/* These two give 0 for memory that cannot be read. */
static __always_inline __u32 read_user_u32(__u64 address)
{
    __u32 value;

    bpf_probe_read_user(&value, sizeof value, (void *)address);
    return value;
}

static __always_inline __u64 read_user_u64(__u64 address)
{
    __u64 word;

    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}
