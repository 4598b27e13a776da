/*
 * How a chain passes through an event loop. While the loop waits for events, its thread only stands
 * for the task that the loop is run for. While it stays in one callback, that is turned round:
 * every task of the loop waits for the thread.
 */
#include "analysis/ends.h"
#include "util/duration.h"

/* A fault on a descriptor that the loop polls says more than an idle main task would. */
static bool polls_fault(const struct cast *cast, const struct cast_actor *actor)
{
    g_auto(Telling) telling = {0};

    return tell_channel(cast, NULL, actor, &telling) && telling.is_fault;
}

static void tell_lingering_loop(const struct cast *cast, const struct cast_actor *actor,
                                struct telling *telling)
{
    name_t kept_by = actor->thread->loop.kept_by;
    g_auto(Telling) on_channel = {0};

    telling->doing = name_printf("has nothing to run, but its event loop is kept alive%s%s",
                                 kept_by ? " by " : "", kept_by ?: "");
    telling->hint = "close or end what the event loop still waits for, once the work is done.";
    telling->next = cast_principal(cast, actor);
    if (!telling->next && tell_channel(cast, NULL, actor, &on_channel))
        telling->among = g_steal_pointer(&on_channel.among);
    /* A server is right to keep a connection for as long as its client does. */
    for (guint i = telling->among ? telling->among->len : 0; i-- > 0;) {
        if (((const struct crew *)telling->among->pdata[i])->is_server)
            g_ptr_array_remove_index(telling->among, i);
    }
    if (telling->among && telling->among->len == 0)
        g_clear_pointer(&telling->among, g_ptr_array_unref);
    telling->starts = cast_is_main(actor);
    telling->is_end = true;
}

/* A request that has had no answer shows that the program's work is not done after all. */
static bool awaits_answer(const struct cast *cast, const struct cast_actor *actor)
{
    g_auto(Telling) telling = {0};

    return tell_channel(cast, NULL, actor, &telling) && telling.is_end;
}

/* A callback may run a loop of its own until a child has ended. */
static struct cast_actor *awaited_in_callback(const struct cast *cast,
                                              const struct cast_actor *actor)
{
    const struct event_loop *loop = &actor->thread->loop;

    if (loop->state != LOOP_RUNS || !loop->awaits || loop->awaits->len == 0)
        return NULL;

    struct actor_id awaited = g_array_index(loop->awaits, struct actor_id, 0);

    return awaited.pid != actor->thread->pid ? cast_find(cast, actor->thread->host, awaited) : NULL;
}

/* Whatever a task waits for, it is not idle once another has long waited for it to end. */
static void tell_cancelled(const struct cast *cast, const struct cast_actor *actor,
                           struct telling *telling)
{
    tell_channel(cast, NULL, actor, telling);
    telling->remark = name_new("although it was cancelled");
    telling->hint = "let a cancelled task end: raise its cancellation again after cleaning up, and "
                    "give the cleanup a timeout.";
    telling->is_end = true;
    telling->is_fault = !actor->thread->is_age_unknown;
    telling->is_idle = false;
    telling->stops = !telling->among && !cast_has_holders(actor);
}

/* A wait for work is no longer idle once the task's loop has nothing left that could bring any. */
static bool is_stranded(const struct cast *cast, const struct cast_actor *actor)
{
    const struct snapshot_thread *task = actor->thread;
    const struct cast_actor *carrier =
        task->task ? cast_find(cast, task->host, (struct actor_id){.tid = task->tid}) : NULL;

    return carrier && carrier->thread->loop.state == LOOP_STRANDED &&
           may_have_waited_long(carrier->thread) && !cast_has_holders(actor);
}

/* A loop's thread stands for a task that it ran as that was read. It has since got through it. */
static bool has_just_run_awaited_task(const struct cast_actor *waiter,
                                      const struct snapshot_thread *thread)
{
    return waiter && waiter->thread->task && waiter->thread->tid == thread->tid &&
           thread->loop.state != LOOP_NONE && thread->loop.state != LOOP_RUNS &&
           !may_have_waited_long(thread);
}

bool tell_loop(const struct cast *cast, const struct cast_actor *waiter,
               const struct cast_actor *actor, struct telling *telling)
{
    enum loop_state state = actor->thread->loop.state;
    struct cast_actor *carrier = cast_stuck_carrier(cast, actor);

    if (carrier) {
        telling->doing = name_new("cannot run until its event loop does");
        telling->next = carrier;
        return true;
    }
    if (actor->thread->part == PART_CANCELLED && waiter && may_have_waited_long(waiter->thread)) {
        tell_cancelled(cast, actor, telling);
        return true;
    }
    if (waiter && is_stranded(cast, actor)) {
        telling->remark = name_new("with no timer, descriptor or thread left in its event loop");
        telling->hint =
            "see whether the task that should have ended this wait has failed or returned.";
        telling->is_end = telling->stops = true;
        return true;
    }
    if (has_just_run_awaited_task(waiter, actor->thread)) {
        telling->doing = name_new("runs an event loop");
        telling->is_idle = telling->stops = true;
        return true;
    }
    if (state == LOOP_LINGERS && !actor->crew->listener && !awaits_answer(cast, actor)) {
        tell_lingering_loop(cast, actor, telling);
        return true;
    }

    struct cast_actor *principal = cast_principal(cast, actor) ?: awaited_in_callback(cast, actor);

    if (!principal || polls_fault(cast, actor))
        return false;
    telling->doing = name_new(principal->crew != actor->crew ? "waits for its child"
                              : state == LOOP_NONE           ? "waits for its main task"
                                                             : "runs an event loop");
    telling->next = principal;
    return true;
}

void ends_add_loop_facts(const struct cast_actor *actor, struct telling *telling)
{
    const struct snapshot_thread *thread = actor->thread;
    bool is_stuck = thread->loop.stuck_ns >= LONG_WAIT_NS;

    /* A core may have caught a sleep of a microsecond, so that one is no fault. */
    if (thread->loop.state != LOOP_RUNS || (!is_stuck && !thread->is_age_unknown))
        return;

    g_autofree char *age =
        is_stuck ? g_strconcat(" for ", duration_format(thread->loop.stuck_ns).text, NULL) : NULL;
    g_autofree char *remark =
        g_strconcat(is_stuck ? "and has kept" : "and keeps", " its event loop in one callback",
                    age ?: "", telling->remark ? ", " : NULL, telling->remark, NULL);

    name_set(&telling->remark, remark);
    name_set(&telling->headline, NULL);
    telling->hint = "an event loop runs nothing else until a callback returns. Await such work, or "
                    "move it to another thread.";
    telling->starts = telling->is_end = true;
    telling->is_fault |= is_stuck;
    /* A guess might lead to another chain, and this fault would be lost in that. */
    telling->stops |=
        !telling->next && !telling->among && !cast_has_holders(actor) && !cast_awaits_child(actor);
    telling->is_idle = false;
}
