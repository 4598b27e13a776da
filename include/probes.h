/* How a runtime describes the probes that it wants, in terms that the BPF programs share. */
#pragma once

#include "probe_position.h"

/* ---- The probe budget ---- */

/* The probes that are charged to one account come off together. */
enum probe_account {
    ACCOUNT_NONE, /* they were asked for, and stay whatever they cost */
    ACCOUNT_SAFEPOINTS,
    ACCOUNT_RUNTIME_ERRORS,
    ACCOUNT_FIRST_CALL_SET, /* the sets of all runtimes' timed calls have one each, from here on */
    PROBE_ACCOUNTS = 32
};

/* Most of a hit's cost lies outside its program, so it is estimated, for a slow virtual machine. */
#define EMULATED_HIT_NS 3000
#define STEPPED_HIT_NS  14000

/* One for each probed process. */
struct probe_ledger {
    __u64 spent_ns[PROBE_ACCOUNTS];
    __u64 resumed_ns[PROBE_ACCOUNTS]; /* when probes that had come off were last put back */
};

/* ---- Calls ---- */

enum call_flag {
    CALL_RETURNS = 1 << 0,  /* the probe is at a return; otherwise at the entry */
    CALL_STEPPED = 1 << 1,  /* the kernel single-steps its instruction */
    CALL_JUMPS_ON = 1 << 2, /* the function may end by jumping to another */
    CALL_BLOCKS = 1 << 3,   /* it is there to wait, so idle futex waits inside it are part of it */
    CALL_QUERIES = 1 << 4,  /* it asks whether the work that its first argument names is done */
};

/*
 * Each runtime numbers its own functions, and the account of a function's probes tells whose it is.
 */
static inline __u32 call_id(__u8 account, __u16 function)
{
    return (__u32)account << 16 | function;
}

/* Queries that lie further apart are not one wait. */
#define MAX_QUERY_GAP_NS 2000000000ULL

/* A query's result at a return's probe: the number of the register that has it, or one of these. */
enum query_answer {
    ANSWER_NOT_READY = REGISTER_COUNT,
    ANSWER_OTHER,
};

union call_cookie {
    __u64 value;
    struct {
        union {
            __u16 function; /* at an entry */
            struct {        /* at the return of a query */
                __u16 answer : 6;
                __u16 not_ready : 10; /* the result that means so */
            };
        };
        __u8 account;
        __u8 flags;
        struct probe_position position;
    };
};

/* A call whose entry was seen and whose end was not. It may be over nevertheless. */
struct open_call {
    __u64 start_ns; /* 0 if there is none */
    __u64 slot;     /* where its return address is on the stack */
    __u64 return_address;
    __u64 excluded_ns; /* spent in futex waits and inner calls, which the profile has already */
    __u16 function;
    __u8 account;
    __u8 flags;
    __u32 depth; /* the number of open calls around it */
};

/* A run of queries of one event or stream, all answered "not ready", with no other call between. */
struct query_run {
    __u64 handle;
    __u64 first_ns; /* 0 if there is no run */
    __u64 last_ns;
    /* These three start afresh when the probes come back. */
    __u64 first_cpu_ns; /* the thread's processor time */
    __u64 last_cpu_ns;
    __u32 count;
    __u32 call; /* its call_id() */
};

struct thread_calls {
    struct open_call innermost;
    struct query_run queries;
    __u64 worked_ns; /* when the thread last entered or left a call that is no query */
    __u64 probed_ns; /* when the thread last hit an entry or a return */
};

/* ---- Safepoints ---- */

/* A probe's cookie is its runtime's index times SAFEPOINT_EDGES, plus its edge. */
enum safepoint_edge {
    SAFEPOINT_REQUESTED, /* several threads may ask at once, and only one goes on to the next */
    SAFEPOINT_REACHED,
    SAFEPOINT_CALLED_OFF, /* reached too, if the runtime went past the previous edge; optional */
    SAFEPOINT_EDGES
};

enum thread_naming {
    NAMED_BY_PTHREAD, /* the word at `name_offset` is its pthread_t */
    NAMED_BY_TID,     /* that word points to a structure with its inner tid at `tid_offset` */
};

#define MAX_TABLE_THREADS 4096 /* that the kernel searches, which it may do in an interrupt */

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
    __u32 next_offset; /* if not 0, there is no array: `list` leads to a thread, and each to the
                          next */
};

/* ---- Retried waits ---- */

struct address_range {
    __u64 start;
    __u64 bytes;
};
