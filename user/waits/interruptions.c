/*
 * A thread that takes a signal in a wait runs, and so seems to have made progress. But suppose two
 * looks find it waiting for the same lock, and the lock names the same owner both times, a thread
 * that has not run in between. That owner has had the lock all along, since it cannot have taken
 * it again. So whatever woke the waiter, its wait never ended.
 */
#include "waits/interruptions.h"

#include "glibc_layout.h"

static bool may_wait_for_lock(const struct thread *thread)
{
    return thread->state.futex_word && thread_argument(thread, 3) == 0 &&
           !futex_wait_looks_idle(thread_argument(thread, 1), thread_argument(thread, 2), false);
}

/* The one other thread of its process that the lock names, if that is asleep. */
static const struct thread *find_sleeping_owner(const struct look *look,
                                                const struct thread *waiter)
{
    const struct wait *wait = &waiter->actor.wait;

    if (!wait->type || wait->holders->len != 1 || wait->evidence != EVIDENCE_PROVEN ||
        wait->holders_only_delay)
        return NULL;

    const struct thread *owner =
        look_thread(look, g_array_index(wait->holders, struct holder, 0).tid);

    if (!owner || owner == waiter || owner->process != waiter->process)
        return NULL;
    return owner->state.run == RUN_STATE_ASLEEP ? owner : NULL;
}

static void follow(struct look *look, struct thread *waiter)
{
    struct earlier_wait *earlier = &waiter->earlier;
    struct wait *wait = &waiter->actor.wait;
    struct earlier_wait now = {waiter->state.futex_word,
                               .sp = waiter->state.registers.value[REGISTER_SP]};
    bool is_same_call = now.word == earlier->word && now.sp == earlier->sp;

    if (is_same_call)
        look_explain(look, waiter);

    const struct thread *owner = find_sleeping_owner(look, waiter);

    if (owner && is_same_call && owner->actor.tid == earlier->owner &&
        owner->state.switches == earlier->owner_switches) {
        wait->waited_ns = MAX(wait->waited_ns, look->now_ns - earlier->since_ns);
        waiter->actor.progress = earlier->progress;
        return;
    }
    if (owner) {
        now.owner = owner->actor.tid;
        now.owner_switches = owner->state.switches;
        now.since_ns = look->now_ns - wait->waited_ns;
        now.progress = waiter->actor.progress;
    }
    *earlier = now;
}

void interruptions_follow(struct look *look)
{
    if (look->source->watch_signals)
        return;
    each_item (struct thread, thread, look->threads) {
        if (may_wait_for_lock(thread))
            follow(look, thread);
    }
}
