/* Takes the looks, and decides when the next one is due. */
#include "session/internal.h"
#include "sources/procfs/peers.h"
#include "util/notes.h"

#define LOOK_PERIOD_NS      (200 * NS_PER_MS)
#define FAST_LOOK_PERIOD_NS (40 * NS_PER_MS) /* while looks are measuring a wait */
#define MAX_LOOK_PERIOD_NS  (5 * NS_PER_S)
#define LOOK_COST_FACTOR    150 /* looks take this fraction of a processor, up to that period */
#define MIN_LOOK_GAP_NS     (2 * NS_PER_MS)
#define GIVE_UP_NS          (10 * NS_PER_S) /* when every look fails */
#define ONCE_MIN_LOOKS      6
#define ONCE_LIMIT_NS       (2 * FATAL_AFTER_NS)

/* What lost records would have told of living processes, /proc still shows. */
static void repair_mappings(struct session *session, const GArray *records)
{
    g_autoptr(GHashTable) repaired = g_hash_table_new(NULL, NULL);

    each_element (const struct thread_record, record, records) {
        struct process *process = process_table_find(&session->processes, record->process);

        if (process && !process->ended_ns && record->state != RUN_STATE_EXITED &&
            g_hash_table_add(repaired, process)) {
            process->live_tid = record->tid;
            process_read_maps(process);
        }
    }
}

/*
 * A process that the previous look lacked, though the table has it, was outside the target. It was
 * taken for ended and lost its probes, and nothing told us what it mapped meanwhile.
 */
static void readmit_processes(struct session *session, const GArray *records)
{
    each_element (const struct thread_record, record, records) {
        struct process *process = process_table_find(&session->processes, record->process);

        if (!process || process->was_replaced || record->state == RUN_STATE_EXITED)
            continue;

        bool was_away = process->seen_ns < session->look.now_ns;
        bool was_guest = !process->is_target && record->flags & THREAD_TARGET;

        if (!was_away && !was_guest)
            continue;
        process->ended_ns = 0;
        process->probed_version = 0;
        process_see(process, record, now_ns());
        process_read_maps(process);
    }
}

/* Returns NULL if the look fails. What the last good look showed then stands. */
static GArray *read_threads(struct session *session)
{
    if (!session->look_error)
        session->failing_since_ns = now_ns();
    g_clear_error(&session->look_error);

    GArray *records = capture_look_at_all(session->capture, &session->look_error);

    if (!records)
        notes_add(session->notes, "A look failed, so a brief wait may have been missed (%s).",
                  session->look_error->message);
    return records;
}

bool looks_are_hopeless(const struct session *session)
{
    uint64_t limit_ns = session->settings->once ? ONCE_LIMIT_NS : GIVE_UP_NS;

    return session->look_error && now_ns() - session->failing_since_ns > limit_ns;
}

/* Returns in how long another look could settle what this one left open, or UINT64_MAX. */
static uint64_t take_look(struct session *session)
{
    uint64_t interval_ns = now_ns() - MAX(session->look.now_ns, session->started_ns);
    uint64_t losses = capture_losses(session->capture, KERNEL_LOSS_PROCESS_EVENTS);
    g_autoptr(GArray) records = read_threads(session);
    uint64_t taken_ns = now_ns();

    if (!records)
        return FAST_LOOK_PERIOD_NS;
    readmit_processes(session, records);

    /* The look's processes must be in the table, with the mappings that they had by then. */
    bool drained = capture_drain(session->capture, taken_ns + RING_SLICE_NS);

    if (losses != session->repaired_losses)
        repair_mappings(session, records);
    if (drained) /* or else older records will yet undo the repair */
        session->repaired_losses = losses;
    look_update(&session->look, records, taken_ns);
    records_probe_processes(session, true);
    session->threads = session->look.target_threads ?: session->threads;

    uint64_t confirm_in_ns = tracker_update(session->tracker, session->look.threads, taken_ns);
    uint64_t safepoint_in_ns = safepoints_follow_look(session->safepoints);
    uint64_t tasks_in_ns = task_watch_follow_look(session->tasks);

    orders_announce(session->orders, false);
    if (!session->settings->once)
        contention_follow_look(session, interval_ns);
    if (confirm_in_ns != UINT64_MAX)
        peers_forget(session->look.peers);
    return session->look.expects_guests ? 0 : MIN(confirm_in_ns, MIN(safepoint_in_ns, tasks_in_ns));
}

/* --once looks again for as long as it takes to confirm a deadlock, and no longer. */
static void plan_once(struct session *session, uint64_t again_in_ns)
{
    uint64_t elapsed_ns = session->look.now_ns - session->started_ns;
    /* A lock wait that is still young may be part of a deadlock that formed just now. */
    uint64_t ripe_in_ns =
        elapsed_ns < FATAL_AFTER_NS ? look_time_to_ripen(&session->look, FATAL_AFTER_NS) : 0;

    /* A wait that a timer keeps interrupting shows its age only to one who stays. */
    if (session->look.has_ticking_timers && elapsed_ns < ONCE_LIMIT_NS)
        ripe_in_ns = FAST_LOOK_PERIOD_NS;
    session->looks++;
    if (again_in_ns == UINT64_MAX) {
        session->over = ripe_in_ns == 0;
        session->next_look_ns = now_ns() + MIN(ripe_in_ns, FAST_LOOK_PERIOD_NS);
    } else if (elapsed_ns > ONCE_LIMIT_NS && session->looks >= ONCE_MIN_LOOKS) {
        session->over = true;
        notes_add(session->notes, "Threads seemed to wait in a cycle but kept waking. Watch for a "
                                  "few seconds, without --once, to tell whether they are stuck.");
    }
}

void looks_take_and_plan(struct session *session)
{
    uint64_t began_ns = thread_cpu_ns();
    uint64_t again_in_ns = take_look(session);
    uint64_t cost_ns = thread_cpu_ns() - began_ns;
    /* One costly look has loaded symbols; two show the size of the target. */
    uint64_t usual_ns = MIN(cost_ns, session->look_cost_ns);
    uint64_t period_ns =
        g_hash_table_size(session->looked_waits) > 0 ? FAST_LOOK_PERIOD_NS : LOOK_PERIOD_NS;

    period_ns = CLAMP(usual_ns * LOOK_COST_FACTOR, period_ns, MAX_LOOK_PERIOD_NS);
    session->look_cost_ns = cost_ns;
    session->next_look_ns = now_ns() + MAX(MIN(period_ns, again_in_ns), MIN_LOOK_GAP_NS);
    if (session->settings->once && !session->look_error)
        plan_once(session, again_in_ns);
}
