#include "target.h"

#define MAX_NAMESPACE_DEPTH 33 /* the kernel's own limit */

/* A global function, so that the verifier follows its loop once and not at every call. */
__noinline __u32 target_visible_tid(__u64 task_address)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task_address, thread_pid);
    __u32 depth = BPF_CORE_READ(pid, level);

    for (__u32 level = 0; level < MAX_NAMESPACE_DEPTH && level <= depth; level++) {
        struct upid *upid = pid_at_level(pid, level);

        if (BPF_CORE_READ(upid, ns, ns.inum) == own_pid_namespace)
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}
