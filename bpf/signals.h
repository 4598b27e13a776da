/* What signals have done to a thread's wait, and which timers will send more. */
#pragma once

#include "records/look.h"
#include "shared.h"

/* Flags the record of the task at this address by its process's armed timers. */
int signals_describe_timers(__u64 task_address, struct thread_record *record);

/* A run of sleeps at one place, each ended by a signal after which the call was made again. */
struct interruptions {
    __u64 since_ns; /* 0 if there is no such run */
    __u64 stack_pointer;
    __u64 sleeps;      /* the thread's count of them at the last signal */
    __u64 ticks_ns[2]; /* in a process's first thread: its timers' last two signals, latest first */
};

struct interruptions_map {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct interruptions);
};

extern struct interruptions_map interruptions SEC(".maps");

/* Whether the run goes on, as the thread has begun one sleep at most since its last signal. */
static __always_inline bool interruptions_continue(const struct interruptions *run,
                                                   const struct task_struct *task,
                                                   __u64 stack_pointer)
{
    return run->since_ns && run->stack_pointer == stack_pointer && task->nvcsw - run->sleeps <= 1;
}
