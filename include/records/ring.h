/* The records and map values that the BPF programs and user space share. */
#pragma once

#include "frame_chain.h"
#include "histogram.h"
#include "probes.h"
#include "queue.h"
#include "registers.h"
#include "sleep_key.h"

enum target_kind {
    TARGET_TREES, /* the processes in the map `roots`, with their descendants */
    TARGET_CGROUP,
    TARGET_ALL,
};

enum kernel_loss {
    KERNEL_LOSS_SAMPLES,
    KERNEL_LOSS_LOCKS,
    KERNEL_LOSS_THREADS,
    KERNEL_LOSS_PROCESS_EVENTS,
    KERNEL_LOSS_HELD_LOCKS,
    KERNEL_LOSS_LOCK_ORDERS,
    KERNEL_LOSS_SKIPPED_PROBES, /* the kernel counts these for each program */
    KERNEL_LOSS_DAMAGED_RECORDS,
    KERNEL_LOSS_KINDS
};

/* ---- Futex words ---- */

/*
 * Set in a word's address when futex_wait_looks_idle(). That keeps a lock and a condition variable
 * apart when an address is used again.
 */
#define WORD_IDLE 1ULL

struct word_key {
    struct process_id process;
    __u64 address; /* with WORD_IDLE */
};

/* What tells that words in several processes are one. */
struct file_place {
    __u64 inode; /* its address, which a later inode may have too */
    __u64 number;
    __u64 offset;
};

struct word_stats {
    struct word_queue queue;
    struct word_queue blamed_until; /* queue_waited() at the last wake */
    __u32 born;                     /* tells this entry from an evicted one with the same key */
    __u32 sampled;
    __u32 op; /* of the first wait, to type a word that has no sample */
    __u32 value;
    struct wait_totals totals; /* of waits that have ended */
};

/* The calls of one function in one process, with the function's number for an address. */
struct call_stats {
    __u64 count;
    __u64 untimed; /* those whose end was not seen */
    __u64 time_ns;
    struct wait_totals own; /* less the futex waits and the calls inside them */
};

struct futex_wait {
    __u64 address; /* with WORD_IDLE */
    __u64 start_ns;
    __u32 op;
    __u32 value;
    __u32 born; /* of the entry whose queue it joined; 0 if the map was full */
    __u32 is_timed;
    struct word_key word; /* of its totals: another process's, if that waited on it first */
};

/* ---- Sampling ---- */

/* Idle waits are long and many, so each class of sample has a threshold and a budget of its own. */
enum sampler_class {
    SAMPLER_LOCKS,
    SAMPLER_IDLE,
    SAMPLER_CALLS,
    SAMPLER_SLEEPS,
    SAMPLER_CLASSES
};

#define SAMPLER_PERIOD_NS        100000000ULL
#define SAMPLER_MIN_THRESHOLD_NS (1ULL << 14)
#define SAMPLER_MAX_THRESHOLD_NS (1ULL << 38) /* longer waits are sampled whatever the budget */

/* BPF doubles the threshold whenever `spent` passes the budget; user space lets it fall again. */
struct sampler {
    __u64 threshold_ns;
    __u32 budget; /* samples in a period */
    __u32 spent;
    __s32 first_samples; /* left in this period for words that have no sample yet */
    __u32 unused;
};

/* ---- The ring buffer. Each record starts with its kind and its process. ---- */

enum record_kind {
    RECORD_FORK,
    RECORD_EXEC,
    RECORD_EXIT,
    RECORD_MAPPING,
    RECORD_SAMPLE,
    RECORD_LOCK_ORDER,
    RECORD_ORDERS_RETRACTED,
    RECORD_SAFEPOINT,
    RECORD_SAFEPOINT_STACK, /* a struct sample_record, as is RECORD_ERROR_STACK */
    RECORD_RUNTIME_ERROR,
    RECORD_ERROR_STACK,
    RECORD_WAKING_STACK, /* a struct sample_record, with only its header and its stack */
};

struct record_header {
    __u32 kind;
    struct process_id process;
    __u32 tid;
};

struct process_record {
    struct record_header header;
    struct process_id parent; /* of a fork or an exit; of an exec, what it was before */
    __u32 forker;             /* the inner tid of the thread that forked */
    __u32 forker_is_first;    /* it is its process's first thread */
    __u32 exit_status;        /* as wait() gives it */
    __u32 unused;
    __u64 cgroup_id;
    char name[TASK_NAME_BYTES];
};

#define MAPPING_PATH_BYTES 1024
#define MAPPING_NAME_BYTES 256

/* An executable mapping of a file, or of the vDSO if `inode` is 0. */
struct mapping_record {
    struct record_header header;
    __u64 start;
    __u64 end;
    __u64 offset;
    __u64 inode;
    __u64 path_bytes;
    char path[MAPPING_PATH_BYTES + MAPPING_NAME_BYTES]; /* names ended by NUL, the file's first */
};

enum sample_role {
    SAMPLE_WAITER,
    SAMPLE_HOLDER,
    SAMPLE_CALL,
    SAMPLE_ACQUISITION,
    SAMPLE_RUNNER, /* a timer interrupted it; it has only a weight */
    /* These three have a `sleep` in place of a `wait`. */
    SAMPLE_SLEEPER,
    SAMPLE_KERNEL_HOLDER,
    SAMPLE_SIGNALLER, /* it ends the sleep with a signal */
    SAMPLE_ROLES
};

#define MAX_STACK_PAGES 64
#define STACK_SEGMENTS  2 /* the thread's stack, and the one that a signal took it from */

/* In one word, to spare a BPF program's stack. */
struct stack_segment {
    __u64 start : 56;
    __u64 pages : 8;
};

/* The segments' pages follow, and then any chain. A page that could not be read is zeros. */
struct sample_record {
    struct record_header header;
    __u32 role;
    __u32 is_stranger; /* a waker outside the target, with no stack; the header is the sleeper's */
    union {
        struct futex_wait wait; /* a waker's sample has the sleeper's */
        struct sleep sleep;
    };
    __u64 duration_ns;
    __u64 weight_ns;
    __u64 run_queue_ns; /* the part of the duration after the wake */
    union {
        __u32 released_by; /* a tid: in a waiter's sample, or 0 */
        __u32 woken;       /* in a waker's */
    };
    __u32 chain_bytes; /* of a struct frame_chain, or 0 */
    char name[TASK_NAME_BYTES];
    struct stack_segment segments[STACK_SEGMENTS];
    struct registers registers[]; /* one set, which a BPF program's stack has no room for */
};

#define SAMPLE_HEAD_BYTES (sizeof(struct sample_record) + sizeof(struct registers))
