/* The locks that --deep has seen a thread take. */
#pragma once

#include "threads.h"

#define MAX_HELD_LOCKS 16

enum hold_mode {
    HOLD_MUTEX,
    HOLD_READ,
    HOLD_WRITE,
    HOLD_SEMAPHORE,
    HOLD_ONCE,
    HOLD_GUARD,
    HOLD_MODES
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

/* A thread asks for a lock while it holds others. */
struct lock_order {
    char name[TASK_NAME_BYTES]; /* the thread's */
    __u64 count;
    struct ordered_lock wanted;
    struct ordered_lock held[MAX_HELD_LOCKS];
};
