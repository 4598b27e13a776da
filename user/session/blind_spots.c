/* Keeps a report with no finding from passing for a clean bill of health. */
#include "session/internal.h"
#include "util/duration.h"
#include "util/notes.h"

struct census {
    guint stopped;
    guint frozen;
    guint untimed;
    guint idle;
    const struct thread *longest; /* of the lock waits */
};

static struct census take_census(const GPtrArray *threads)
{
    struct census census = {0};

    each_item (const struct sighting, sighting, threads) {
        const struct wait *wait = &sighting->thread.wait;

        census.stopped += sighting->record.state == RUN_STATE_STOPPED;
        census.frozen += sighting->record.state == RUN_STATE_FROZEN;
        if (!wait->type)
            continue;
        census.untimed += !wait->timed;
        census.idle += wait->type->class == WAIT_IDLE;
        if (wait->type->class == WAIT_LOCK &&
            (!census.longest || wait->waited_ns > census.longest->wait.waited_ns))
            census.longest = &sighting->thread;
    }
    return census;
}

static bool has_active_finding(const struct report *report, int pid)
{
    each_item (const struct finding, finding, report->findings) {
        const GPtrArray *lists[] = {finding->threads, finding->blocked_behind};

        for (size_t i = 0; finding->active && i < G_N_ELEMENTS(lists); i++) {
            each_item (const struct finding_thread, thread, lists[i]) {
                if (thread->pid == pid)
                    return true;
            }
        }
    }
    return false;
}

static void note_process(const GPtrArray *threads, struct report *report)
{
    const struct sighting *first = threads->pdata[0];
    g_autofree char *process =
        g_strdup_printf("%s (pid %d)", first->thread.command, first->thread.pid);
    struct census census = take_census(threads);

    if (first->record.flags & THREAD_32_BIT)
        notes_add(report->notes, "%s is a 32-bit program, whose waits lockbpf does not read.",
                  process);
    else if (census.stopped)
        notes_add(report->notes,
                  "%s is stopped by a signal or a debugger, so its waits cannot be judged.",
                  process);
    else if (census.frozen)
        notes_add(report->notes,
                  "%s is frozen, as by `docker pause` or cgroup.freeze, and runs no further until "
                  "it is thawed. Only deadlocks and abandoned locks are reported in it.",
                  process);
    else if (has_active_finding(report, first->thread.pid))
        return;
    else if (census.longest && census.longest->wait.waited_ns >= FATAL_AFTER_NS)
        notes_add(report->notes,
                  "In %s, thread %d (%s) has waited %s for %s. A shorter --stall shows the stacks.",
                  process, census.longest->tid, census.longest->name,
                  duration_format(census.longest->wait.waited_ns).text, census.longest->wait.text);
    else if (census.untimed == threads->len && census.idle > 0)
        notes_add(report->notes,
                  "Every thread of %s waits with no timeout, %u of them on something that has no "
                  "owner, such as a condition variable. It may be waiting for a signal, or a "
                  "wake-up was lost.",
                  process, census.idle);
}

void blind_spots_note(const struct look *look, struct report *report)
{
    each_value (const GPtrArray, threads, look->by_process) {
        if (((const struct thread *)threads->pdata[0])->is_target)
            note_process(threads, report);
    }
}
