/*
 * A thread waits for a mutex that it holds itself, and a timer's signal keeps interrupting it. That
 * is a deadlock, unless the handler unlocks the mutex: then the restarted call returns at once, and
 * the thread may loop round to the same wait. The futex source sees that call return. The scheduler
 * sees the same sleeps either way, so there a debug register counts the thread's writes to the
 * mutex's owner, and the wait is only as old as the last of them.
 */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "glibc_layout.h"
#include "sources/bpf/internal.h"

#define MAX_RELOCKS 64

struct relock {
    uint64_t mutex;
    int counter; /* negative if the processor or the kernel refused one */
    uint64_t writes;
    uint64_t quiet_since_ns;
};

static void destroy_relock(void *relock)
{
    close_fd(&((struct relock *)relock)->counter);
    g_free(relock);
}

static bool is_interrupted_relock(const struct thread_state *state)
{
    uint32_t owner;
    struct iovec here = {&owner, sizeof owner};
    struct iovec there = {(void *)(state->futex_word + MUTEX_OWNER), sizeof owner};

    return state->interrupted_since_ns && state->futex_word &&
           process_vm_readv(state->tid, &here, 1, &there, 1, 0) == sizeof owner &&
           owner == state->inner_tid;
}

static struct relock *create_relock(const struct thread_state *state)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof attributes,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = state->futex_word + MUTEX_OWNER,
        .bp_len = HW_BREAKPOINT_LEN_4,
        .exclude_kernel = true,
    };
    struct relock relock = {
        .mutex = state->futex_word,
        .counter =
            syscall(SYS_perf_event_open, &attributes, state->tid, -1, -1, PERF_FLAG_FD_CLOEXEC),
        .quiet_since_ns = now_ns(),
    };

    return g_memdup2(&relock, sizeof relock);
}

/* Without a count, every signal has to pass for progress. `relock` may be NULL. */
static uint64_t quiet_since(struct relock *relock)
{
    uint64_t writes;

    if (!relock || read(relock->counter, &writes, sizeof writes) != sizeof writes)
        return now_ns();
    if (writes != relock->writes)
        relock->quiet_since_ns = now_ns();
    relock->writes = writes;
    return relock->quiet_since_ns;
}

/* It is kept while the thread runs its handler, or the count would seldom last. */
static bool is_still_wanted(const struct relock *relock, const struct thread_state *state)
{
    return state->futex_word == relock->mutex ||
           (state->run == RUN_STATE_RUNNING && relock->writes == 0);
}

void relocks_check(struct capture *capture, GArray *states)
{
    g_autoptr(GHashTable) before = capture->relocks;

    capture->relocks = g_hash_table_new_full(NULL, NULL, NULL, destroy_relock);
    each_element (struct thread_state, state, states) {
        void *tid = GINT_TO_POINTER(state->tid);
        struct relock *relock = before ? g_hash_table_lookup(before, tid) : NULL;

        if (relock && is_still_wanted(relock, state))
            g_hash_table_steal(before, tid);
        else if (is_interrupted_relock(state))
            relock =
                g_hash_table_size(capture->relocks) < MAX_RELOCKS ? create_relock(state) : NULL;
        else
            continue;
        if (relock)
            g_hash_table_insert(capture->relocks, tid, relock);

        uint64_t since_ns = quiet_since(relock);

        if (state->interrupted_since_ns)
            state->retrying_since_ns = MAX(state->retrying_since_ns, since_ns);
    }
}
