/*
 * Python runs signal handlers in the main thread, even while that waits. So a program whose work is
 * elsewhere parks it on an object that a handler sets, or that nothing ever will.
 */
#include "runtimes/cpython/parking.h"

#include "runtimes/cpython/objects.h"

/* What programs set from a handler. Queue.put() and the like could deadlock there. */
static bool suits_handler(const struct cpython *python, const struct cpython_wait *found)
{
    return found->kind == CPYTHON_EVENT || found->kind == CPYTHON_SIGNAL ||
           cpython_has_type(python, found->object, "_queue.SimpleQueue");
}

/*
 * As in Event().wait(): only the call refers to it. Up to 3.10, the caller's value stack does too.
 */
static bool is_out_of_reach(const struct cpython *python, const struct thread *waiter,
                            const struct cpython_wait *found)
{
    return found->kind == CPYTHON_EVENT && !waiter->actor.wait.name &&
           cpython_references(python, found->object) <= (python->layout.minor < 11 ? 2 : 1);
}

/* Whether the innermost function outside the standard library has this in one of its names. */
static bool caller_mentions(const struct cpython *python, const GArray *frames, const char *text)
{
    each_element (const struct cpython_frame, frame, frames) {
        if (frame->code->origin != ORIGIN_STANDARD)
            return cpython_code_mentions(python, frame->code, text);
    }
    return false;
}

/* A forked child inherits handlers, and also objects that only its parent's threads would set. */
static bool expects_termination(const struct cpython *python, struct look *look,
                                const struct thread *waiter, const GArray *frames)
{
    return look->system->status_of(look->system, waiter->actor.tid).handles_termination &&
           (!(waiter->state.flags & THREAD_FORKED) || caller_mentions(python, frames, "signal"));
}

bool cpython_is_parked(const struct cpython *python, struct look *look, const struct thread *waiter,
                       const GArray *frames, const struct cpython_wait *found)
{
    return !waiter->actor.wait.timed && suits_handler(python, found) &&
           (is_out_of_reach(python, waiter, found) ||
            caller_mentions(python, frames, "KeyboardInterrupt") ||
            expects_termination(python, look, waiter, frames));
}
