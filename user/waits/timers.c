#include "waits/timers.h"

#include <sys/syscall.h>

bool timers_may_interrupt(const struct look *look, const struct sighting *waiter)
{
    const struct sighting *first = look_thread(look, waiter->thread.pid) ?: waiter;
    uint64_t began_ns = look->now_ns - waiter->thread.wait.waited_ns;

    if (first->record.flags & THREAD_TIMER_PENDING || waiter->record.flags & THREAD_SIGNAL_PENDING)
        return true;
    /* A periodic timer's first signal may be the timeout, and its handler may not have finished. */
    return first->record.flags & THREAD_TIMER_TICKING && first->record.earlier_tick_ns < began_ns;
}

static bool stays_in_process(const struct look *look, const struct sighting *waiter)
{
    if (waiter->record.syscall != SYS_futex)
        return false;
    each_element (const struct holder, holder, waiter->thread.wait.holders) {
        const struct sighting *thread = look_thread(look, holder->tid);

        if (!thread || thread->process != waiter->process)
            return false;
    }
    return true;
}

void timers_bound_wait(const struct look *look, struct sighting *waiter)
{
    if (timers_may_interrupt(look, waiter) && !stays_in_process(look, waiter))
        waiter->thread.wait.timed = true;
}
