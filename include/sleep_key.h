/* Time off a processor that is not a futex wait. Shared by the BPF programs and user space. */
#pragma once

#include "threads.h"

enum sleep_cause {
    SLEEP_INTERRUPTIBLE,
    SLEEP_UNINTERRUPTIBLE,
    SLEEP_IO, /* the kernel counts it as waiting for a device */
    SLEEP_STOPPED,
    SLEEP_PREEMPTED,
    SLEEP_THROTTLED, /* its cgroup has used up its processor time */
    SLEEP_INODE_LOCK,
    SLEEP_MMAP_LOCK,
    SLEEP_KERNEL_LOCK, /* any other that can be slept on */
    SLEEP_CAUSES
};

/* Sleeps with one key share their totals. */
struct sleep_key {
    struct process_id process;
    __u8 cause;
    __u8 file_type; /* as DT_REG and the like, of the call's descriptor or the locked inode; or 0 */
    __s16 syscall;  /* NO_SYSCALL outside one, and for a lock that the cause and `inode` name */
    __u32 inode;    /* a hash that tells locked inodes apart */
};

struct sleep {
    struct sleep_key key;
    __u64 start_ns; /* 0 if there is none */
};

static inline int sleep_is_on_lock(const struct sleep_key *key)
{
    return key->cause >= SLEEP_INODE_LOCK;
}

static inline int sleep_lacks_processor(const struct sleep_key *key)
{
    return key->cause == SLEEP_PREEMPTED || key->cause == SLEEP_THROTTLED;
}
