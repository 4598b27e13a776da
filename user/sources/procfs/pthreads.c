/*
 * glibc gives the kernel a list of robust mutexes for every thread that it starts, and again in the
 * child of a fork. The list's head lies in the thread's `struct pthread`, two words after its tid,
 * and get_robust_list(2) tells that address to whoever may read the process. So no symbols are
 * needed. How far into the structure the head lies is part of the processor's ABI, and we measure
 * it on ourselves.
 */
#include "sources/procfs/pthreads.h"

#include <linux/kcmp.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "futex_ops.h"
#include "sources/procfs/task.h"
#include "util/procfs.h"
#include "util/remote.h"

#define TID_BEFORE_HEAD 16
/* No release's `struct pthread` ends sooner after its tid, and the join state lies within this. */
#define BYTES_AFTER_TID 1024

/* 0 if there is none. The tid 0 is our own. */
static uint64_t robust_head_of(int tid)
{
    uint64_t head;
    size_t bytes;

    return syscall(SYS_get_robust_list, tid, &head, &bytes) == 0 ? head : 0;
}

static bool has_tid_at(const struct thread_state *state, uint64_t address)
{
    uint32_t stored;

    return remote_read(state->tid, address, &stored, sizeof stored) && stored == state->inner_tid;
}

void pthreads_identify(struct thread_state *state)
{
    uint64_t own_head = robust_head_of(0);
    uint64_t head = robust_head_of(state->tid);

    if (!own_head || !head || !has_tid_at(state, head - TID_BEFORE_HEAD))
        return;
    state->pthread = head - (own_head - (uint64_t)pthread_self());
    state->exit_word = head - TID_BEFORE_HEAD;
}

/*
 * Since 2.43 the kernel clears a join state rather than the tid. Only the kernel wakes it, so it is
 * the one word of the structure on which a wait is not private.
 */
void pthreads_find_joins(struct thread_state *states, size_t count)
{
    for (const struct thread_state *waiter = states; waiter < states + count; waiter++) {
        if (!waiter->futex_word ||
            waiter->registers.value[syscall_argument_register(1)] & FUTEX_PRIVATE_FLAG)
            continue;
        for (struct thread_state *joined = states; joined < states + count; joined++) {
            if (joined->exit_word && waiter->futex_word - joined->exit_word < BYTES_AFTER_TID)
                joined->exit_word = waiter->futex_word;
        }
    }
}

/*
 * A container may forbid kcmp(). The child of vfork() runs none of glibc's code for a new thread.
 */
static bool shares_memory(int pid, int parent)
{
    long order = syscall(SYS_kcmp, pid, parent, KCMP_VM, 0, 0);

    return order == 0 || (order < 0 && !robust_head_of(pid));
}

/* The thread of `parent` whose `struct pthread` the child's first thread has a copy of, or 0. */
static int find_forker(int child, int parent)
{
    g_autoptr(GArray) tids = procfs_list("/proc/%d/task", parent);
    uint64_t head = robust_head_of(child);

    each_element (const int, tid, tids) {
        if (head && robust_head_of(*tid) == head)
            return *tid;
    }
    return 0;
}

/*
 * An orphan's new parent may be a copy of the same program, and /proc does not show who adopts
 * orphans. They go to a first thread, so only a chain that ends in another is surely complete.
 */
uint32_t pthreads_trace_fork(int pid, int parent, uint32_t forkers[MAX_FORKERS])
{
    uint32_t flags = THREAD_FORKED;

    if (remote_stays_in_exec(parent))
        return flags;
    if (shares_memory(pid, parent))
        flags |= THREAD_SHARES_MEMORY;
    for (int i = 0; i < MAX_FORKERS; i++) {
        int forker = find_forker(pid, parent);
        struct task_stat stat;

        if (!forker || !task_read_stat(parent, forker, &stat))
            break;
        forkers[i] = procfs_inner_tid(forker);
        if (forker != parent && i == 0)
            return flags | THREAD_FORKERS_KNOWN;
        if (forker != parent || !stat.is_forked || remote_stays_in_exec(stat.parent))
            break;
        pid = parent;
        parent = stat.parent;
    }
    return flags;
}
