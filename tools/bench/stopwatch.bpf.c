/*
 * The simplest tracer with exact totals: it times each sleep of a target's thread, and the run
 * queue after it, into that thread's own storage. It knows no lock, copies no stack and is never
 * read.
 */
#include "target.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct stopwatch {
    __u64 left_ns; /* 0 unless the thread is asleep */
    __u64 woken_ns;
    __u64 blocked_ns;
    __u64 run_queue_ns;
};

/* switching.py gives one to each thread of the target. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct stopwatch);
} stopwatches SEC(".maps");

static __always_inline struct stopwatch *stopwatch_of(struct task_struct *task)
{
    return may_be_traced(task) ? bpf_task_storage_get(&stopwatches, task, NULL, 0) : NULL;
}

SEC("tp_btf/sched_switch")
int switch_out(__u64 *arguments)
{
    bool can_run = (bool)arguments[0] || (__u32)arguments[3] == TASK_RUNNING;
    struct stopwatch *watch = can_run ? NULL : stopwatch_of((void *)arguments[1]);

    if (watch)
        watch->left_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("tp_btf/sched_waking")
int waking(__u64 *arguments)
{
    struct stopwatch *watch = stopwatch_of((void *)arguments[0]);

    if (watch)
        watch->woken_ns = bpf_ktime_get_ns();
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int switch_in(void *arguments UNUSED)
{
    struct stopwatch *watch = stopwatch_of(bpf_get_current_task_btf());

    if (!watch || !watch->left_ns)
        return 0;

    __u64 now = bpf_ktime_get_ns();

    watch->blocked_ns += now - watch->left_ns;
    watch->run_queue_ns += now - watch->woken_ns;
    watch->left_ns = 0;
    return 0;
}
