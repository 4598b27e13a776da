/* What --deep shares between its BPF programs and user space. */
#pragma once

#include "records.h"

#define MAX_HELD_LOCKS 16

enum deep_action {
    DEEP_TAKE,
    DEEP_ATTEMPT, /* a take that counts only if DEEP_RESULT then sees it succeed */
    DEEP_RESULT,
    DEEP_RELEASE,
    DEEP_CONDITION_WAIT,
    DEEP_CREATE,
    DEEP_DESTROY,
    DEEP_FREE,
};

enum hold_mode {
    HOLD_MUTEX,
    HOLD_READ,
    HOLD_WRITE,
    HOLD_SEMAPHORE,
    HOLD_ONCE,
    HOLD_GUARD,
    HOLD_MODES
};

#define RESULT_IS_ZERO REGISTER_COUNT

union deep_cookie {
    __u64 whole;
    struct {
        __u8 action;
        __u8 mode;
        __u8 gives_up; /* a try or timed lock, which cannot close a cycle */
        __u8 result;   /* for DEEP_RESULT: the register that has it, or RESULT_IS_ZERO */
        struct probe_place place;
    };
};

struct held_lock {
    __u64 address;
    __u64 since_ns;
    __u32 site;  /* names the stack that took it; a SAMPLE_ACQUISITION has it as its value */
    __u16 depth; /* takes less releases; the last take may still be waiting */
    __u16 mode;
};

struct held_locks {
    __u32 tid;
    __u32 count;
    struct held_lock locks[MAX_HELD_LOCKS];
};

struct hold_key {
    struct process_id process;
    __u64 address;
    __u32 site;
    __u32 mode;
};

struct hold_stats {
    __u64 holds;
    __u64 hold_ns;
    __u64 max_hold_ns;
};

enum lifetime_flag {
    LIFETIME_CREATED = 1 << 0, /* a probe saw its init function */
    LIFETIME_ON_HEAP = 1 << 1, /* in glibc's heap, so a probe will see it freed */
    LIFETIME_BINARY = 1 << 2,  /* a semaphore that began at 1, and that only its takers post */
};

/* One lock's stay at an address. */
struct lifetime {
    __u32 id;
    __u32 flags;
};

struct ordered_lock {
    __u64 address;
    struct lifetime lifetime;
    __u32 site;
    __u32 mode;
};

/* RECORD_LOCK_ORDER: a thread asks for a lock while it holds others. */
struct order_record {
    struct record_header header;
    char name[TASK_NAME_BYTES];
    __u64 count;
    struct ordered_lock wanted;
    struct ordered_lock held[MAX_HELD_LOCKS];
};
