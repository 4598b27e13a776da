/*
 * A CI's timeout sends SIGTERM to a whole process group, and the COMMAND is gone before it can be
 * read. So a snapshot of a COMMAND is kept on standby, and renewed as often as is cheap.
 */
#include "report/roster.h"
#include "session/internal.h"
#include "util/duration.h"
#include "util/errand.h"
#include "util/notes.h"
#include "waits/idle/progress.h"

#define MIN_GAP_NS    NS_PER_S
#define COST_FACTOR   100
#define EARLIEST_PART 10 /* of the gap, after which a standstill may cut it short */
/* A process that ended this close to the signal is taken to have had it too. */
#define WITH_SIGNAL_NS NS_PER_S

static guint count_living(const struct session *session)
{
    guint living = 0;

    each_element (const struct report_process, process, session->standby.report->processes)
        living += look_threads_of(&session->run.look, process->pid) != NULL;
    return living;
}

/* What this snapshot could not see is no caveat to a report that may never show it. */
static void renew(struct session *session, snapshot_taker *take_snapshot)
{
    struct standby *standby = &session->standby;
    struct look *look = &session->run.look;
    g_autoptr(GPtrArray) notes = notes_create();
    uint64_t began_ns = thread_cpu_ns() + errands_cpu_ns();

    g_clear_pointer(&standby->report, report_destroy);
    look->notes = notes;
    look->is_hasty = true;
    standby->report = take_snapshot(session, NULL);
    look->is_hasty = false;
    look->notes = session->run.notes;

    /* One costly snapshot has loaded symbols; two show the size of the target. */
    uint64_t cost_ns = thread_cpu_ns() + errands_cpu_ns() - began_ns;

    standby->taken_ns = look->now_ns;
    standby->living = standby->report->processes->len;
    standby->next_ns = now_ns() + MAX(MIN(cost_ns, standby->cost_ns) * COST_FACTOR, MIN_GAP_NS);
    standby->cost_ns = cost_ns;
}

/*
 * A COMMAND that has just come to a standstill is likely to be there still when the signal comes.
 */
static bool has_come_to_rest(const struct session *session)
{
    const struct standby *standby = &session->standby;
    const struct look *look = &session->run.look;
    uint64_t rested_ns = 0;

    if (!standby->report ||
        look->now_ns < standby->taken_ns + (standby->next_ns - standby->taken_ns) / EARLIEST_PART)
        return false;
    each_item (const struct thread, thread, look->threads) {
        if (thread->actor.is_target)
            rested_ns = MAX(rested_ns, progress_last_ns(thread) + LONG_WAIT_NS);
    }
    return standby->taken_ns < rested_ns && rested_ns <= look->now_ns;
}

void standby_follow(struct session *session, snapshot_taker *take_snapshot)
{
    struct standby *standby = &session->standby;

    if (!standby->next_ns)
        return;
    if (standby->report && count_living(session) < standby->living) {
        standby->living = count_living(session);
        standby->bereft_ns = now_ns();
    }
    /* A signal that is waiting may have ended a part of the COMMAND already. */
    if ((session->run.look.now_ns >= standby->next_ns || has_come_to_rest(session)) &&
        !session->launch.has_ended && !signals_are_waiting())
        renew(session, take_snapshot);
}

void session_keep_standby(struct session *session)
{
    if (session->launch.pid)
        session->standby.next_ns = now_ns() + MIN_GAP_NS;
}

static bool has_lost_process(struct session *session)
{
    const struct standby *standby = &session->standby;
    struct system *system = session->source->system;
    guint living = 0;

    each_element (const struct report_process, process, standby->report->processes) {
        const GPtrArray *threads = look_threads_of(&session->run.look, process->pid);

        living +=
            threads &&
            system->status_of(system, ((const struct actor *)threads->pdata[0])->tid).is_alive;
    }
    return living < standby->living || standby->bereft_ns + WITH_SIGNAL_NS > session->stopped_ns;
}

static void exchange(void *first, void *second)
{
    void *kept = *(void **)first;

    *(void **)first = *(void **)second;
    *(void **)second = kept;
}

/* The standby's entries have the command lines and the parents. */
static void take_processes(struct report *report, const struct report *standby)
{
    g_autoptr(GHashTable) roster = roster_create(standby);

    for (guint i = report->processes->len; i-- > 0;) {
        if (roster_find(roster, NULL,
                        g_array_index(report->processes, struct report_process, i).pid))
            g_array_remove_index(report->processes, i);
    }
    for (guint i = standby->processes->len; i-- > 0;) {
        struct report_process copy =
            report_process_copy(g_array_index(standby->processes, struct report_process, i));

        g_array_prepend_val(report->processes, copy);
    }
}

void standby_stand_in(struct session *session, struct report *report)
{
    struct standby *standby = &session->standby;

    if (standby->report && has_lost_process(session)) {
        exchange(&report->snapshot, &standby->report->snapshot);
        exchange(&report->leads, &standby->report->leads);
        exchange(&report->outsiders, &standby->report->outsiders);
        take_processes(report, standby->report);
        notes_add(report->notes,
                  "Processes ended with the signal, so the threads are shown as they were %s "
                  "before it.",
                  duration_format(session->stopped_ns - standby->taken_ns).text);
    } else if (report->snapshot->len == 0) {
        report_add_note(report, "The COMMAND ended with the signal before its threads were read.");
    }
}
