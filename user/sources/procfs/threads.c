/*
 * A thread's `status` has its count of context switches. While that stands still, so does all the
 * rest, and a look costs one file for each thread. The count is read first, so that the next look
 * notices if the thread ran while its other files were being read.
 */
#include "sources/procfs/threads.h"

#include "sources/procfs/access.h"
#include "sources/procfs/groups.h"
#include "sources/procfs/pthreads.h"
#include "util/errand.h"
#include "util/procfs.h"

struct followed_thread {
    struct thread_state state; /* as /proc gave it, without what goes for the whole process */
    uint64_t asleep_since_ns;
    bool has_signal_pending;
    bool has_run; /* since the reading before */
};

static GHashTable *create_table(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

/* The process has a new address space, of which nothing is known. */
static void begin_epoch(struct followed_process *process, const struct task_stat *stat)
{
    process->id.epoch = (uint32_t)(now_ns() / NS_PER_US) | 1;
    process->stat = *stat;
    process->flags = THREAD_TIMERS_UNKNOWN;
    memset(process->forkers, 0, sizeof process->forkers);
    if (stat->is_forked)
        process->flags |= pthreads_trace_fork((int)process->id.pid, stat->parent, process->forkers);
    if (stat->stack_start && stat->stack_start <= UINT32_MAX)
        process->flags |= THREAD_32_BIT;
    g_hash_table_remove_all(process->threads);
}

static bool stays_in_exec(int pid)
{
    return errand_is_held_up((struct subject){SUBJECT_EXEC, pid, 0});
}

struct followed_process *threads_follow(int pid)
{
    struct task_stat stat = {0};

    if ((!task_read_stat(pid, pid, &stat) && !stays_in_exec(pid)) || stat.is_kernel)
        return NULL;

    struct followed_process *process = g_new0(struct followed_process, 1);

    process->id.pid = pid;
    process->started = stat.started;
    process->threads = create_table();
    begin_epoch(process, &stat);
    return process;
}

void threads_unfollow(struct followed_process *process)
{
    g_hash_table_unref(process->threads);
    g_free(process);
}

/* Returns whether its pid is still its own. Each exec gives it a stack in a new place. */
static bool follow_exec(struct followed_process *process, struct task_stat *stat)
{
    int pid = (int)process->id.pid;

    *stat = process->stat;
    if (!task_read_stat(pid, pid, stat))
        return stays_in_exec(pid);
    process->started = process->started ?: stat->started;
    if (stat->started != process->started)
        return false;
    if (stat->stack_start && (stat->stack_start != process->stat.stack_start ||
                              stat->is_forked != process->stat.is_forked))
        begin_epoch(process, stat);
    return true;
}

static void read_afresh(const struct followed_process *process, int tid,
                        const struct task_status *status, struct followed_thread *thread)
{
    struct thread_state *state = &thread->state;
    struct task_status after;

    *state = (struct thread_state){
        .tid = tid,
        /* gVisor lists no ids of PID namespaces. */
        .inner_tid = status->inner_tid ?: (uint32_t)tid,
        .inner_pid = status->inner_pid ?: process->id.pid,
        .flags = process->flags,
        .run = status->run,
        .switches = status->switches,
        .syscall = NO_SYSCALL,
        .pthread = state->pthread,
        .exit_word = state->exit_word,
    };
    thread->asleep_since_ns = now_ns();
    if (state->run == RUN_STATE_RUNNING || state->run == RUN_STATE_EXITED ||
        task_read_call((int)process->id.pid, tid, state))
        return;
    if (task_read_status((int)process->id.pid, tid, &after) && after.run != RUN_STATE_EXITED)
        state->flags |= THREAD_WITHHELD | (access_host_shows_calls() ? 0 : THREAD_CALL_UNSHOWN);
    else
        state->run = RUN_STATE_RUNNING; /* to its exit */
}

/* False if it has gone. */
static bool read_thread(const struct followed_process *process, int tid,
                        struct followed_thread *thread)
{
    struct thread_state *state = &thread->state;
    struct task_status status;

    if (!task_read_status((int)process->id.pid, tid, &status))
        return false;
    /* gVisor counts no switches, so there any thread may have run. */
    if (status.switches == 0)
        status.switches = state->switches + 1;
    thread->has_run = status.run == RUN_STATE_RUNNING || status.run != state->run ||
                      status.switches != state->switches;
    if (thread->has_run)
        read_afresh(process, tid, &status, thread);
    if (thread->has_run && !state->pthread && !stays_in_exec(tid))
        pthreads_identify(state);
    if (status.is_uninterruptible && state->run == RUN_STATE_ASLEEP)
        state->flags |= THREAD_UNINTERRUPTIBLE;
    thread->has_signal_pending = status.has_signal_pending;
    memcpy(state->name, status.name, sizeof state->name);
    return true;
}

static struct thread_state state_of(const struct followed_process *process,
                                    const struct followed_thread *thread)
{
    struct thread_state state = thread->state;

    state.process = process->id;
    state.cgroup_id = process->cgroup_id;
    memcpy(state.forkers, process->forkers, sizeof state.forkers);
    if (process->is_target)
        state.flags |= THREAD_TARGET;
    if (state.run != RUN_STATE_RUNNING)
        state.asleep_ns = now_ns() - thread->asleep_since_ns;
    if (process->is_frozen && state.run == RUN_STATE_ASLEEP) {
        state.run = RUN_STATE_FROZEN;
        state.flags &= ~THREAD_UNINTERRUPTIBLE;
        state.flags |= thread->has_signal_pending ? THREAD_SIGNAL_PENDING : 0;
    }
    return state;
}

bool threads_read_one(const struct followed_process *process, int tid, struct thread_state *state)
{
    const struct followed_thread *known =
        g_hash_table_lookup(process->threads, GINT_TO_POINTER(tid));

    if (!known)
        return false;

    /* A copy, so that the next look still finds that it has run, and may have forked. */
    struct followed_thread thread = *known;

    if (!read_thread(process, tid, &thread))
        return false;
    *state = state_of(process, &thread);
    return true;
}

/*
 * A thread that has gone since it was listed may have started another, which the list lacks. It
 * stands in for that one as running, or its process could seem to be stuck as a whole.
 */
static void stand_in_for_successor(struct followed_thread *thread, int tid)
{
    thread->state = (struct thread_state){.tid = tid, .syscall = NO_SYSCALL};
    thread->has_run = false;
}

static struct followed_thread *take_thread(GHashTable *threads, int tid)
{
    void *thread = NULL;

    g_hash_table_steal_extended(threads, GINT_TO_POINTER(tid), NULL, &thread);
    return thread ?: g_new0(struct followed_thread, 1);
}

bool threads_read_all(struct followed_process *process, struct sleep_clock *clock, GArray *states,
                      GArray *children)
{
    int pid = (int)process->id.pid;
    guint first = states->len;
    struct task_stat stat;

    if (!follow_exec(process, &stat))
        return false;

    g_autoptr(GHashTable) before = g_steal_pointer(&process->threads);
    g_autoptr(GArray) tids = procfs_list("/proc/%d/task", pid);
    struct group_facts group = groups_of(pid);

    process->threads = create_table();
    process->cgroup_id = group.id;
    process->is_frozen = group.is_frozen;
    each_element (const int, tid, tids) {
        struct followed_thread *thread = take_thread(before, *tid);

        if (!read_thread(process, *tid, thread))
            stand_in_for_successor(thread, *tid);
        if (clock && thread->state.run != RUN_STATE_RUNNING)
            thread->asleep_since_ns = sleep_clock_since(clock, pid, *tid);
        if (thread->has_run) {
            g_autoptr(GArray) own = procfs_children(*tid);

            g_array_append_vals(children, own->data, own->len);
        }
        g_hash_table_insert(process->threads, GINT_TO_POINTER(*tid), thread);

        struct thread_state state = state_of(process, thread);

        if (state.run == RUN_STATE_EXITED) {
            state.parent = stat.parent;
            state.exit_status = stat.exit_status;
        }
        g_array_append_val(states, state);
    }
    pthreads_find_joins(&g_array_index(states, struct thread_state, first), states->len - first);
    return tids->len > 0;
}
