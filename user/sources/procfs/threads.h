/* Reads the threads of one process, and keeps what cannot change while a thread sleeps. */
#pragma once

#include "sources/procfs/sleep_clock.h"
#include "sources/procfs/task.h"

struct followed_process {
    struct process_id id;
    uint64_t started; /* with the pid, tells it from every other process */
    bool is_target;

    /* For threads.c alone. */
    struct task_stat stat; /* as of its latest exec */
    uint32_t flags;        /* for each of its threads */
    uint32_t forkers[MAX_FORKERS];
    uint64_t cgroup_id;
    bool is_frozen;
    GHashTable *threads; /* by tid */
};

/* NULL if it has gone, or is one of the kernel's. */
struct followed_process *threads_follow(int pid);
void threads_unfollow(struct followed_process *process);

/*
 * Appends a struct thread_state for each thread to `states`, and to `children` the pids that may be
 * new since the last call. With a `clock`, it finds out for how long new threads have been asleep.
 * False if the process has gone.
 */
bool threads_read_all(struct followed_process *process, struct sleep_clock *clock, GArray *states,
                      GArray *children);
/* False unless the last threads_read_all() had the thread, and it is still there. */
bool threads_read_one(const struct followed_process *process, int tid, struct thread_state *state);
