/* The stacks of a look's threads. They are read as the target runs, so any may be out of date. */
#include "process/thread_state.h"
#include "waits/look.h"

#define FRESH_TRACE_TRIES 10

static struct trace *unwind_sleeper(struct process *process, const struct thread_state *state)
{
    /* No records tell us what a process outside the target maps. */
    if (!process->is_target)
        process_read_maps(process);
    return trace_of_sleeper(process, &state->registers, NULL);
}

const struct trace *look_trace(struct thread *thread)
{
    if (!thread->trace && thread->state.run != RUN_STATE_RUNNING &&
        !(thread->state.flags & (THREAD_32_BIT | THREAD_WITHHELD)))
        thread->trace = unwind_sleeper(thread->process, &thread->state);
    return thread->trace;
}

static bool look_again(struct look *look, int tid, struct thread_state *state)
{
    return look->source->read_thread(look->source, tid, state) && state->run != RUN_STATE_EXITED;
}

void look_verify_traces(struct look *look)
{
    g_autoptr(GArray) states = look->source->read_threads(look->source, NULL);
    g_autoptr(GHashTable) slept = g_hash_table_new(NULL, NULL);

    for (guint i = 0; states && i < states->len; i++) {
        const struct thread_state *state = &g_array_index(states, struct thread_state, i);
        struct thread *thread = look_thread(look, state->tid);

        if (thread && thread_slept_through(&thread->state, state))
            g_hash_table_add(slept, thread);
    }
    each_item (struct thread, thread, look->threads) {
        if (!g_hash_table_contains(slept, thread))
            g_clear_pointer(&thread->trace, trace_destroy);
    }
}

static bool has_registers(const struct thread_state *state)
{
    if (state->flags & THREAD_WITHHELD)
        return false;
    return state->run != RUN_STATE_RUNNING || state->flags & THREAD_PREEMPTED;
}

struct trace *look_fresh_trace(struct look *look, struct thread *thread)
{
    struct thread_state state = thread->state;
    struct source *source = look->source;
    struct stack_copy copy;

    for (int i = 0; i < FRESH_TRACE_TRIES; i++) {
        struct thread_state before = state;
        g_autoptr(Trace) trace = NULL;

        if (has_registers(&state)) {
            trace = unwind_sleeper(thread->process, &state);
        } else if (source->catch_runner && source->catch_runner(source, thread->actor.tid, &copy)) {
            trace = trace_unwind(thread->process, &copy, NULL);
            stack_copy_clear(&copy);
            return g_steal_pointer(&trace);
        }
        if (!look_again(look, thread->actor.tid, &state))
            break;
        if (has_registers(&before) && has_registers(&state) && before.switches == state.switches &&
            process_key(before.process) == process_key(state.process))
            return g_steal_pointer(&trace);
    }
    return NULL;
}
