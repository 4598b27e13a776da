/*
 * A signal keeps interrupting a thread's wait for a lock. That is one long wait, unless the handler
 * releases the lock: then the restarted call returns at once, and the thread may loop round to the
 * same wait. The futex source sees that call return. The scheduler sees the same sleeps either way,
 * so there a debug register watches for the thread's writes to the lock, and the wait is only as
 * old as the last of them. It switches itself off at a write, and so traps once a look at most.
 */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "glibc_layout.h"
#include "process/thread_state.h"
#include "sources/bpf/internal.h"
#include "util/remote.h"

#define MAX_COUNTERS 64

struct relock {
    uint64_t address;
    int counter; /* negative if there are too many, or the processor or the kernel refused */
    uint64_t switches;
    uint64_t quiet_since_ns;
};

static void destroy_relock(void *relock)
{
    close_fd(&((struct relock *)relock)->counter);
    g_free(relock);
}

/* Only signals end a wait that has no timeout and is then made again. */
static bool is_interrupted(const struct thread_state *state)
{
    bool is_retried = state->retrying_since_ns && state->retrying_since_ns < state->wait.start_ns;

    return state->futex_word &&
           (state->interrupted_since_ns || (is_retried && thread_state_argument(state, 3) == 0));
}

/* The tid that the lock names, or 0 if it is no mutex of glibc's, as Rust's is not. */
static uint32_t owner_of(const struct thread_state *state)
{
    struct glibc_mutex mutex;
    bool is_untimed_bitset =
        (thread_state_argument(state, 1) & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
        thread_state_argument(state, 3) == 0;

    if (is_untimed_bitset || !remote_read(state->tid, state->futex_word, &mutex, sizeof mutex) ||
        mutex.kind & ~MUTEX_KIND_VALID_BITS)
        return 0;
    return mutex.owner;
}

/* What the thread writes only if its wait has ended, or 0 if it needs no watching. */
static uint64_t telltale_address(const struct thread_state *state)
{
    uint32_t op = thread_state_argument(state, 1);
    uint32_t value = thread_state_argument(state, 2);

    if (!is_interrupted(state) ||
        futex_wait_looks_idle(op, value, thread_state_argument(state, 3) != 0))
        return 0;

    bool is_mutex = futex_op_locks(op) || (!(op & FUTEX_CLOCK_REALTIME) &&
                                           (value == MUTEX_CONTENDED || value & FUTEX_WAITERS));
    uint32_t owner = is_mutex ? owner_of(state) : 0;

    if (!owner)
        return state->futex_word;
    /* A mutex's word is written after any signal. Another holder would have to run to retake it. */
    return owner == state->inner_tid ? state->futex_word + MUTEX_OWNER : 0;
}

static int open_counter(int tid, uint64_t address)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof attributes,
        .sample_period = 1,
        .disabled = true,
        .exclude_kernel = true,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = address,
        .bp_len = HW_BREAKPOINT_LEN_4,
    };
    int counter = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (counter >= 0 && ioctl(counter, PERF_EVENT_IOC_REFRESH, 1) != 0)
        close_fd(&counter);
    return counter;
}

static struct relock *create_relock(const struct thread_state *state, uint64_t address,
                                    bool has_room)
{
    struct relock relock = {
        .address = address,
        .counter = has_room ? open_counter(state->tid, address) : -1,
        .switches = state->switches,
        .quiet_since_ns = now_ns(),
    };

    return g_memdup2(&relock, sizeof relock);
}

/* Without a counter, any running has to pass for progress. */
static bool may_have_gone_on(const struct relock *relock, const struct thread_state *state)
{
    uint64_t writes;

    if (read(relock->counter, &writes, sizeof writes) != sizeof writes)
        return state->switches != relock->switches;
    return writes > 0;
}

/* A relock is also kept while the thread runs its handler, or it would seldom last. */
static bool still_stands(const struct relock *relock, const struct thread_state *state,
                         uint64_t address)
{
    return (address == relock->address || (!address && state->run == RUN_STATE_RUNNING)) &&
           !may_have_gone_on(relock, state);
}

void relocks_check(struct capture *capture, GArray *states)
{
    g_autoptr(GHashTable) before = capture->relocks;

    capture->relocks = g_hash_table_new_full(NULL, NULL, NULL, destroy_relock);
    each_element (struct thread_state, state, states) {
        void *tid = GINT_TO_POINTER(state->tid);
        struct relock *relock = before ? g_hash_table_lookup(before, tid) : NULL;
        uint64_t address = telltale_address(state);

        if (relock && still_stands(relock, state, address))
            g_hash_table_steal(before, tid);
        else if (address)
            relock =
                create_relock(state, address, g_hash_table_size(capture->relocks) < MAX_COUNTERS);
        else
            continue;
        if (g_hash_table_size(capture->relocks) >= MAX_COUNTERS && relock->counter < 0)
            capture_count_failure(capture);
        g_hash_table_insert(capture->relocks, tid, relock);
        if (address)
            state->retrying_since_ns = MAX(state->retrying_since_ns, relock->quiet_since_ns);
    }
}
