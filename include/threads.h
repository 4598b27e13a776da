/* How both sides name processes, and the states of their threads. */
#pragma once

#include <linux/types.h>

#define TASK_NAME_BYTES 16
#define NO_SYSCALL      (-1)
#define MAX_FORKERS     4

/* One address space. Pids and tids are those of lockbpf's PID namespace unless called inner. */
struct process_id {
    __u32 pid;
    __u32 epoch; /* changes with exec, and when the pid is used again */
};

enum run_state {
    RUN_STATE_RUNNING,
    RUN_STATE_ASLEEP,
    RUN_STATE_STOPPED,
    RUN_STATE_FROZEN, /* in a frozen cgroup; it will make its system call again when thawed */
    RUN_STATE_EXITED,
};
