/* Reads what a finding shows of a thread: its stack, and what it is doing. */
#include "session/internal.h"
#include "waits/deep.h"

/* Each fresh stack costs a look, so in a crowd the stacks of long sleepers are taken on trust. */
#define LONG_SLEEP_NS (100 * NS_PER_MS)

static const struct stack *read_stack(struct look *look, struct sighting *sighting)
{
    bool is_settled = sighting->trace && look->now_ns - sighting->still_since_ns >= LONG_SLEEP_NS;
    g_autoptr(Trace) fresh = is_settled ? NULL : look_fresh_trace(look, sighting);
    struct trace *trace = is_settled ? sighting->trace : fresh;

    if (!trace)
        return NULL;
    families_annotate(sighting, trace);
    return trace_resolve(trace);
}

static name_t describe_activity(const struct sighting *sighting, const struct stack *stack)
{
    size_t own = stack ? stack_first_own(stack) : 0;
    name_t called = own > 0 ? stack->frames[own - 1].function : NULL;

    if (sighting->record.state == RUN_STATE_RUNNING && !sighting->record.futex_word)
        return name_new("running");
    if (sighting->record.state == RUN_STATE_STOPPED)
        return name_new("stopped by a signal or a debugger");
    if (sighting->record.state == RUN_STATE_FROZEN)
        return name_new("frozen");
    if (sighting->thread.wait.type)
        return NULL;
    return called ? name_printf("asleep in %s", called) : name_new("asleep");
}

static void portray(const struct thread *thread, struct finding_thread *portrait, void *context)
{
    struct session *session = context;
    struct sighting *sighting = look_thread(&session->look, thread->tid);

    look_explain(&session->look, sighting);
    portrait->stack = read_stack(&session->look, sighting);
    portrait->call = families_name_call(portrait->stack);
    portrait->doing = describe_activity(sighting, portrait->stack);
    session->lost[LOSS_TRUNCATED_STACKS] += !portrait->stack || portrait->stack->truncated;
}

static const struct stack *acquisition(const struct thread *thread, const struct wait *wait,
                                       void *context)
{
    struct sighting *holder = look_thread(&((struct session *)context)->look, thread->tid);
    const struct held_lock *first = NULL;

    /* A thread that wants to write what it holds for reading has the lock listed twice. */
    for (int mode = 0; mode < HOLD_MODES && !first; mode++)
        first = deep_held_lock(holder, wait->address, 1 << mode);
    return first ? stack_ref(sites_stack(holder->process, first->site)) : NULL;
}

struct portraitist portraitist_of(struct session *session)
{
    return (struct portraitist){portray, acquisition, session};
}
