/* What the kernel side needs to tell by itself whether a thread is holding up a safepoint. */
#pragma once

#include "records.h"

enum thread_naming {
    NAMED_BY_PTHREAD, /* the word at `name_offset` is its pthread_t */
    NAMED_BY_TID,     /* that word points to a structure with its inner tid at `tid_offset` */
};

/* Where a runtime lists its threads: an array of pointers, each to a structure with a state. */
struct thread_table {
    __u64 pending; /* the address of 32 bits that are 1 while threads are asked to stop */
    __u64 list;    /* the address of a pointer that the next two are offsets from, or else 0 */
    __u64 length;  /* of the array's length, in 32 bits */
    __u64 items;   /* of the pointer to the array */
    __u32 state_offset;
    __u32 late_states; /* a bit for each value of the state's low byte that keeps others waiting */
    __u32 naming;      /* enum thread_naming */
    __u32 name_offset;
    __u32 tid_offset;
    __u32 unused;
};

/*
 * One process. A late thread is sampled after half of `limit_ns`, and as the wait doubles.
 * The sample is a RECORD_SAFEPOINT_STACK with the role SAMPLE_HOLDER, whose wait is the safepoint.
 */
struct safepoint_watch {
    struct thread_table table;
    __u64 limit_ns;
    __u64 requested_ns; /* of the safepoint under way, or 0; the uprobes keep it */
};
