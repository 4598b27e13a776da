/* The table of a chain's ends, and those that need only a snapshot's states and roles. */
#include "analysis/ends.h"

static bool is_suspended(const struct cast_actor *actor)
{
    return actor->group->state == STATE_STOPPED || actor->group->state == STATE_FROZEN;
}

/* Whether all who could end the actor's long wait are stopped or frozen. */
static bool is_behind_suspended(const struct cast *cast, const struct cast_actor *actor)
{
    bool has_suspended = false;

    if (is_suspended(actor) || actor->thread->blocked_ns < LONG_WAIT_NS)
        return false;
    each_element (const struct actor_id, id, cast_holders(actor)) {
        const struct cast_actor *holder = cast_find(cast, actor->thread->host, *id);

        if (holder && !is_suspended(holder))
            return false;
        has_suspended |= holder != NULL;
    }
    return has_suspended;
}

static bool tell_suspended(const struct cast *cast, const struct cast_actor *waiter,
                           const struct cast_actor *actor, struct telling *telling)
{
    enum snapshot_state state = actor->group->state;

    if (!is_suspended(actor))
        return false;

    g_autofree char *name = cast_name(cast, actor);

    telling->doing = name_new(state == STATE_STOPPED ? "is stopped, by a signal or a debugger"
                                                     : "is in a frozen cgroup");
    if (waiter) {
        g_autofree char *waiters_name = cast_name(cast, waiter);

        telling->headline =
            name_printf("%s %s, and %s waits for it.", name, telling->doing, waiters_name);
    }
    telling->kind = LEAD_SUSPENDED;
    telling->is_end = telling->is_fault = telling->stops = true;
    return true;
}

/* A collective call waits for the peer that has not made it, and that is the odd one out. */
static bool tell_collective(const struct cast *cast, const struct cast_actor *waiter G_GNUC_UNUSED,
                            const struct cast_actor *actor, struct telling *telling)
{
    if (!stack_find_role(actor->group->stack, ROLE_COLLECTIVE) || !cast_find_odd_rank(cast, actor))
        return false;
    telling->doing = name_new("waits for its peers in a collective call");
    telling->next = cast_find_odd_rank(cast, actor);
    return true;
}

static bool awaits_framework(const struct cast_actor *actor)
{
    return stack_find_role(actor->group->stack, ROLE_AWAITS_UNREAD);
}

/*
 * Such a framework waits in short sleeps, so the time tells nothing, and no next step is guessed.
 */
static bool tell_framework(const struct cast *cast G_GNUC_UNUSED,
                           const struct cast_actor *waiter G_GNUC_UNUSED,
                           const struct cast_actor *actor, struct telling *telling)
{
    if (!awaits_framework(actor) || actor->group->state != STATE_SLEEPING)
        return false;
    telling->doing = name_new("waits for the result of a task");
    telling->starts = cast_is_main(actor);
    telling->is_end = telling->stops = true;
    return true;
}

/*
 * A main task may have no thread that stands for it, so its wait for a result is a chain by itself.
 * That result may well be on its way if anything in the process is running.
 */
static bool is_unaided_main_task(const struct cast_actor *actor)
{
    const struct awaited *wait = &actor->group->waits_for;

    if (actor != actor->crew->main_task || !cast_is_main(actor) || !wait->type || wait->timed ||
        cast_is_parked(actor->group) || cast_has_holders(actor) ||
        actor->thread->blocked_ns < LONG_WAIT_NS)
        return false;
    each_item (const struct cast_actor, other, actor->crew->actors) {
        if (snapshot_is_on_processor(other->group))
            return false;
    }
    return true;
}

/* The first that knows an actor speaks for it. */
static teller *const tellers[] = {
    tell_suspended,  tell_blocked_runtime, tell_exit,    tell_lingering, tell_loop,   tell_launcher,
    tell_collective, tell_framework,       tell_channel, tell_gpu_wait,  tell_moving,
};

/* The ends that have a kind of lead. A teller may still word the actor's step in a chain. */
static const struct {
    enum lead_kind kind;
    claimer *claims;
} claimers[] = {
    {LEAD_FORKED_CHILD, claim_forked_child},
    {LEAD_UNINTERRUPTIBLE, claim_uninterruptible},
    {LEAD_SPINNING, claim_spinning},
    {LEAD_UNKNOWN_HOLDER, claim_unknown_holder},
};

struct claim ends_claim(const struct cast_actor *actor)
{
    for (size_t i = 0; i < G_N_ELEMENTS(claimers); i++) {
        struct claim claim = {.kind = claimers[i].kind};

        if (claimers[i].claims(actor, &claim))
            return claim;
    }
    return (struct claim){0};
}

void claim_clear(struct claim *claim)
{
    name_unref(claim->text);
    name_unref(claim->likeness);
}

struct telling ends_tell(const struct cast *cast, const struct cast_actor *waiter,
                         const struct cast_actor *actor)
{
    struct telling telling = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(tellers); i++) {
        if (tellers[i](cast, waiter, actor, &telling))
            break;
    }
    ends_add_channel_facts(cast, waiter, actor, &telling);
    ends_add_loop_facts(actor, &telling);
    ends_add_past_facts(cast, actor, &telling);
    telling.starts |= is_unaided_main_task(actor);
    if (is_behind_suspended(cast, actor)) {
        telling.starts = true;
        telling.stops = telling.is_idle = false;
    }
    return telling;
}

bool ends_is_server(const struct crew *crew)
{
    /* A server that is trying to exit may still have its listener. */
    each_item (const struct cast_actor, actor, crew->actors) {
        if (g_strcmp0(actor->group->waits_for.type, "shutdown-hook") == 0)
            return false;
    }
    /* A framework listens for its own workers, also in a program that only wants their results. */
    each_item (const struct cast_actor, actor, crew->actors) {
        if (cast_is_main(actor) && awaits_framework(actor))
            return false;
    }
    if (crew->listener)
        return ends_keeps_up(crew);
    each_item (const struct cast_actor, actor, crew->actors) {
        if (stack_find_role(actor->group->stack, ROLE_ACCEPTS))
            return true;
    }
    return false;
}
