/* Processes outside the target that a wait leads to. They are looked at, and not traced. */
#pragma once

#include "target.h"

struct pid_set {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1024);
    __type(key, __u32);
    __type(value, __u8);
};

extern struct pid_set guests SEC(".maps");
extern bool has_guests;

static __always_inline bool is_guest(struct task_struct *task)
{
    if (!has_guests)
        return false;

    __u32 pid = visible_tid(task->group_leader);

    return bpf_map_lookup_elem(&guests, &pid);
}
