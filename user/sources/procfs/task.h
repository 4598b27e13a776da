/* The files of /proc/PID/task/TID. Reading them neither stops the thread nor wakes it. */
#pragma once

#include "model/thread.h"

/* From `status`, which anybody may read. */
struct task_status {
    char name[TASK_NAME_BYTES];
    enum run_state run; /* a frozen thread seems to be asleep */
    bool is_uninterruptible;
    bool has_signal_pending;
    uint32_t inner_tid;
    uint32_t inner_pid;
    uint64_t sleeps;
    uint64_t switches; /* its sleeps, and the times that it was preempted */
};

/* From `stat`. The last two are 0 unless we may read the process. */
struct task_stat {
    int parent;
    bool is_forked; /* and has not called exec since */
    bool is_kernel;
    uint64_t cpu_ticks;
    uint64_t started; /* in ticks since the boot */
    int processor;    /* the last that it ran on */
    uint64_t stack_start;
    int exit_status;
};

/* Each is false if the thread has gone. */
bool task_read_status(int pid, int tid, struct task_status *status);
bool task_read_stat(int pid, int tid, struct task_stat *stat);

/* The bytes that it has read and written, or 0. This waits for an exec, so read `stat` first. */
uint64_t task_read_bytes(int pid, int tid);

/*
 * Sets `syscall`, `futex_word` and those `registers` that /proc gives: the call's arguments, the
 * stack pointer and the program counter. If the thread has woken, it sets `run` instead.
 * False if the thread has gone, or may not be read.
 */
bool task_read_call(int pid, int tid, struct thread_state *state);

/* The same three from the files' text, which may be NULL. */
bool task_parse_status(const char *text, struct task_status *status);
bool task_parse_stat(const char *text, struct task_stat *stat);
bool task_parse_call(const char *text, struct thread_state *state);
