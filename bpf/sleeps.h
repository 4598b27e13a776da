/*
 * Tells why a thread is off its processor outside a futex wait, and keeps the totals of each cause.
 */
#pragma once

#include "records/sleeps.h"
#include "words.h"

#define FILE_TYPE_SHIFT 12 /* from an inode's mode to DT_REG and the like */

struct sleeps_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1); /* capture sets the size */
    __type(key, struct sleep_key);
    __type(value, struct sleep_stats);
};

extern struct sleeps_map sleeps SEC(".maps");
extern const volatile __u8 syscall_traits[MAX_SYSCALLS];
extern __u64 sleeps_created;

static const struct sleep_stats no_sleeps;

static __always_inline int syscall_of(const struct task_struct *task, const struct pt_regs *regs)
{
    return syscall_is_32_bit(task) ? NO_SYSCALL : syscall_in_progress(regs);
}

static __always_inline bool is_in_futex_wait(const struct task_struct *task,
                                             const struct pt_regs *regs)
{
    int syscall = syscall_of(task, regs);

    if (syscall == SYSCALL_FUTEX)
        return futex_op_waits(syscall_argument1(regs));
    return syscall == SYSCALL_RESTART && restarts_futex(task, regs);
}

static __always_inline bool syscall_has(__u32 number, enum syscall_trait trait)
{
    __u64 index = number;

    barrier_var(index);
    return index < MAX_SYSCALLS && syscall_traits[index] & trait;
}

static __always_inline __u8 type_of_descriptor(const struct task_struct *task, __u32 descriptor)
{
    struct file **files = task->files->fdt->fd;
    struct file *file = NULL;

    if (descriptor < task->files->fdt->max_fds)
        bpf_probe_read_kernel(&file, sizeof(void *), files + descriptor);
    return BPF_CORE_READ(file, f_inode, i_mode) >> FILE_TYPE_SHIFT;
}

/* An inode's own address space points back at it, which no other place in memory is likely to. */
static __always_inline const struct inode *inode_with_lock(__u64 lock)
{
    const struct inode *inode = (void *)(lock - bpf_core_field_offset(struct inode, i_rwsem));

    return BPF_CORE_READ(inode, i_data.host) == inode ? inode : NULL;
}

static __always_inline void describe_kernel_lock(const struct task_struct *task, __u64 lock,
                                                 struct sleep_key *key)
{
    const struct inode *inode = inode_with_lock(lock);
    __u64 mm = (__u64)BPF_CORE_READ(task, mm);

    key->cause = SLEEP_KERNEL_LOCK;
    if (lock == mm + bpf_core_field_offset(struct mm_struct, mmap_lock)) {
        *key = (struct sleep_key){key->process, SLEEP_MMAP_LOCK, .syscall = NO_SYSCALL};
    } else if (inode) {
        key->cause = SLEEP_INODE_LOCK;
        key->syscall = NO_SYSCALL;
        key->file_type = BPF_CORE_READ(inode, i_mode) >> FILE_TYPE_SHIFT;
        key->inode = (lock + BPF_CORE_READ(inode, i_ino)) * GOLDEN_RATIO >> 32;
    }
}

/*
 * `task_state` is as in its __state. A parent has the flag too while it waits in vfork(), and after
 * that until it has run again. The freezer's own sleep is the only interruptible one with the flag.
 */
static __always_inline bool is_frozen(const struct task_struct *task, __u32 task_state)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
    bool has_flag = BPF_CORE_READ_BITFIELD(task, frozen);

    return task_state & TASK_FROZEN || (has_flag && task_state & TASK_INTERRUPTIBLE);
}

static inline __noinline void describe_sleep_cause(const struct task_struct *task,
                                                   const struct traced_thread *state,
                                                   __u32 task_state, struct sleep_key *key)
{
    const struct pt_regs *regs = task_registers((struct task_struct *)task);
    int syscall = syscall_of(task, regs);

    *key = (struct sleep_key){state->process, SLEEP_INTERRUPTIBLE, .syscall = syscall};
    if (syscall_has(syscall, SYSCALL_READS_OR_WRITES))
        key->file_type = type_of_descriptor(task, syscall_argument0(regs));
    if (state->kernel_lock)
        describe_kernel_lock(task, state->kernel_lock, key);
    else if (task_state & TASK_STOPPED_BITS || is_frozen(task, task_state))
        key->cause = SLEEP_STOPPED;
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
    else if (BPF_CORE_READ_BITFIELD(task, in_iowait))
        key->cause = SLEEP_IO;
    else if (task_state & TASK_UNINTERRUPTIBLE)
        key->cause = SLEEP_UNINTERRUPTIBLE;
}

static __always_inline bool is_throttled(const struct task_struct *task)
{
    return bpf_core_field_exists(struct cfs_rq, throttle_count) &&
           task->se.cfs_rq->throttle_count > 0;
}

static __always_inline struct sleep preemption_of(const struct task_struct *task,
                                                  const struct traced_thread *state, __u64 start_ns)
{
    __u8 cause = is_throttled(task) ? SLEEP_THROTTLED : SLEEP_PREEMPTED;

    return (struct sleep){{state->process, cause, .syscall = NO_SYSCALL}, start_ns};
}

static __always_inline struct sleep_stats *sleep_find(const struct sleep *sleep)
{
    return bpf_map_lookup_elem(&sleeps, &sleep->key);
}

static inline __noinline struct sleep_stats *sleep_create(const struct sleep *sleep, __u64 now)
{
    bool created = bpf_map_update_elem(&sleeps, &sleep->key, &no_sleeps, BPF_NOEXIST) == 0;
    struct sleep_stats *stats = sleep_find(sleep);

    if (stats && created) {
        stats->created_ns = now;
        __sync_fetch_and_add(&sleeps_created, 1);
    }
    return stats;
}

static __always_inline struct sleep_stats *sleep_get(const struct sleep *sleep, __u64 now)
{
    return sleep_find(sleep) ?: sleep_create(sleep, now);
}

static __always_inline struct sampler *sampler_for_sleep(const struct sleep *sleep)
{
    return &samplers[sleep_is_on_lock(&sleep->key) ? SAMPLER_LOCKS : SAMPLER_SLEEPS];
}
