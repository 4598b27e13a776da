/* What a look tells of each thread. */
#pragma once

#include "records.h"

enum run_state {
    RUN_STATE_RUNNING,
    RUN_STATE_ASLEEP,
    RUN_STATE_STOPPED,
    RUN_STATE_EXITED,
};

enum thread_flag {
    THREAD_TARGET = 1 << 0,        /* otherwise it is only looked at, as a guest */
    THREAD_FORKED = 1 << 1,        /* its process was forked, and has not called exec since */
    THREAD_FORKERS_KNOWN = 1 << 2, /* `forkers` is complete */
    THREAD_32_BIT = 1 << 3,
    THREAD_PREEMPTED = 1 << 4, /* runnable but on no processor, so it has `registers` too */
};

#define NO_SYSCALL  (-1)
#define MAX_FORKERS 4

struct thread_record {
    struct process_id process;
    __u32 tid;
    __u32 inner_tid; /* in its own PID namespace: what a lock's owner field holds */
    __u32 inner_pid;
    __u32 state; /* enum run_state */
    __u32 flags;
    __s32 syscall;        /* what it sleeps in; a restarted futex wait shows as futex */
    __u64 switches;       /* unchanged for as long as the thread does not run */
    __u64 asleep_ns;      /* a lower bound */
    __u64 thread_pointer; /* pthread_self() */
    __u64 exit_word;      /* the futex word that the kernel wakes when it exits */
    __u64
        futex_word; /* that it waits on, even if it is about to run; then `registers` is set too */
    __u64 cgroup_id;
    __u64 retrying_since_ns; /* when it began to wait on this word, through timeouts and signals */
    struct futex_wait wait;  /* start_ns is 0 unless a wait is open */
    struct thread_calls calls;
    /* In a forked process's first thread: the inner tids that it had before each fork. */
    __u32 forkers[MAX_FORKERS];
    char name[TASK_NAME_BYTES];
    struct registers registers;
};
