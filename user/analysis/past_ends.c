/* What the past adds to a wait that names nobody: who used to end it, and a child that has died. */
#include "analysis/ends.h"
#include "util/duration.h"

/* Another thread ends a task's wait by waking the task's event loop. */
static const struct cast_actor *sleeper_for(const struct cast *cast, const struct cast_actor *actor)
{
    const struct snapshot_thread *thread = actor->thread;

    if (!thread->task || thread->channels || actor->group->waits_for.timed)
        return actor;

    const struct cast_actor *carrier =
        cast_find(cast, thread->host, (struct actor_id){.pid = thread->pid, .tid = thread->tid});
    enum loop_state state = carrier ? carrier->thread->loop.state : LOOP_NONE;

    return state == LOOP_WAITS || state == LOOP_STRANDED ? carrier : actor;
}

/*
 * A thread may wait in short steps, and then only its last wake has an age. NULL if that is young.
 */
static const struct last_waker *old_waker_of(const struct cast *cast,
                                             const struct cast_actor *actor)
{
    const struct last_waker *waker = &sleeper_for(cast, actor)->thread->past.waker;
    bool names_nobody =
        !cast_has_holders(actor) && !cast_awaits_future(actor) && !cast_awaits_child(actor);

    return waker->name && waker->ago_ns >= LONG_WAIT_NS && names_nobody ? waker : NULL;
}

struct cast_actor *ends_last_waker(const struct cast *cast, const struct cast_actor *actor)
{
    const struct last_waker *waker = old_waker_of(cast, actor);

    if (!waker || waker->has_exited || !waker->tid)
        return NULL;
    return cast_find(cast, actor->thread->host,
                     (struct actor_id){.pid = waker->pid, .tid = waker->tid});
}

static void say_waker(GString *text, const struct last_waker *waker)
{
    struct actor_id id = {.pid = waker->pid, .tid = waker->tid};

    g_string_append_printf(text, "last signalled %s ago by ", duration_format(waker->ago_ns).text);
    if (waker->tid)
        g_string_append(text, actor_label(id, waker->name).text);
    else
        g_string_append_printf(text, "%s, outside the target", waker->name);
    if (waker->site)
        g_string_append_printf(text, " from %s", waker->site);
    if (waker->has_exited)
        g_string_append(text, ", which has since exited");
}

static void say_child(GString *text, const struct dead_child *child)
{
    g_autofree char *fate = snapshot_describe_exit((int)child->status);

    g_string_append_printf(text, "its child %s, pid %d, %s %s ago", child->name ?: "process",
                           child->pid, fate, duration_format(child->ago_ns).text);
}

void ends_add_past_facts(const struct cast *cast, const struct cast_actor *actor,
                         struct telling *telling)
{
    const struct past *past = &actor->thread->past;
    const struct last_waker *waker = old_waker_of(cast, actor);
    bool tells_child = past->child.pid && !actor->group->waits_for.is_lock;

    if (!waker && !tells_child)
        return;

    g_autoptr(GString) remark = g_string_new(telling->remark);

    g_string_append(remark, remark->len > 0 ? " (" : "(");
    if (waker && actor->thread->task)
        g_string_append(remark, "its event loop was ");
    if (waker)
        say_waker(remark, waker);
    if (waker && tells_child)
        g_string_append(remark, "; ");
    if (tells_child)
        say_child(remark, &past->child);
    g_string_append_c(remark, ')');
    name_set(&telling->remark, remark->str);
    if (waker && waker->has_exited) {
        telling->hint = telling->hint
                            ?: "a thread that feeds others must tell them when it stops, on its "
                               "error paths too.";
        telling->starts |= cast_is_main(actor);
        telling->is_end = true;
    }
}
