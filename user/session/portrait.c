/* Reads what a finding shows of a thread: its stack, and what it is doing. */
#include "session/internal.h"

/* Each fresh stack costs a look, so in a crowd the stacks of long sleepers are taken on trust. */
#define LONG_SLEEP_NS (100 * NS_PER_MS)

static const struct stack *read_stack(struct look *look, struct sighting *sighting)
{
    if (sighting->trace && look->now_ns - sighting->still_since_ns >= LONG_SLEEP_NS)
        return trace_resolve(sighting->trace);

    g_autoptr(Trace) trace = look_fresh_trace(look, sighting);

    return trace ? trace_resolve(trace) : NULL;
}

static name_t describe_activity(const struct sighting *sighting, const struct stack *stack)
{
    size_t own = stack ? stack_first_own(stack) : 0;
    name_t called = own > 0 ? stack->frames[own - 1].function : NULL;

    if (sighting->record.state == RUN_STATE_RUNNING)
        return name_new("running");
    if (sighting->record.state == RUN_STATE_STOPPED)
        return name_new("stopped by a signal or a debugger");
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
    portrait->doing = describe_activity(sighting, portrait->stack);
    session->lost[LOSS_TRUNCATED_STACKS] += !portrait->stack || portrait->stack->truncated;
}

static const struct stack *acquisition(const struct thread *thread G_GNUC_UNUSED,
                                       const struct wait *wait G_GNUC_UNUSED,
                                       void *context G_GNUC_UNUSED)
{
    return NULL;
}

struct portraitist portraitist_of(struct session *session)
{
    return (struct portraitist){portray, acquisition, session};
}
