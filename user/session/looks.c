/* Takes the looks, and decides when the next one is due. */
#include "analysis/lead_log.h"
#include "analysis/leads.h"
#include "collectors/processes.h"
#include "look/detail.h"
#include "look/update.h"
#include "model/snapshot.h"
#include "session/internal.h"
#include "util/errand.h"
#include "util/notes.h"
#include "util/say.h"

#define LOOK_PERIOD_NS       (200 * NS_PER_MS)
#define FAST_LOOK_PERIOD_NS  (40 * NS_PER_MS) /* while looks are measuring a wait */
#define MAX_LOOK_PERIOD_NS   (5 * NS_PER_S)
#define LOOK_COST_FACTOR     250 /* looks take this fraction of a processor, up to that period */
#define FRUGAL_FACTOR        5   /* and so many times less beyond the budget */
#define MIN_LOOK_GAP_NS      (2 * NS_PER_MS)
#define GIVE_UP_NS           (10 * NS_PER_S)  /* when every look fails */
#define SAMPLING_PERIOD_NS   (10 * NS_PER_MS) /* while they are all that measures contention */
#define SAMPLING_COST_FACTOR 20
#define ONCE_MIN_LOOKS       6
#define ONCE_LIMIT_NS        (2 * FATAL_AFTER_NS)
#define ONCE_AGEING_NS       (LONG_WAIT_NS + FATAL_AFTER_NS)

/* Returns NULL if the look fails. What the last good look showed then stands. */
static GArray *read_threads(struct session *session)
{
    if (!session->looks.error)
        session->looks.failing_since_ns = now_ns();
    g_clear_error(&session->looks.error);

    GArray *states = session->source->read_threads(session->source, &session->looks.error);

    if (!states)
        notes_add(session->run.notes, "A look failed, so a brief wait may have been missed (%s).",
                  session->looks.error->message);
    return states;
}

bool looks_are_hopeless(const struct session *session)
{
    uint64_t limit_ns = session->run.settings->once ? ONCE_LIMIT_NS : GIVE_UP_NS;

    return session->looks.error && now_ns() - session->looks.failing_since_ns > limit_ns;
}

/* The look's processes must be in the table, with the mappings that they had by then. */
static void catch_up(struct session *session, const GArray *states, uint64_t losses)
{
    processes_readmit(&session->run, states);

    bool drained = run_drain(&session->run, RING_SLICE_NS);

    if (!drained || session->looks.lagged)
        processes_set_lag(&session->run, states, !drained);
    session->looks.lagged = !drained;
    if (losses != session->looks.repaired_losses)
        processes_repair(&session->run, states);
    if (drained) /* or else older records will yet undo the repair */
        session->looks.repaired_losses = losses;
}

/* Returns in how long another look could confirm a deadlock, or NOT_DUE. */
static uint64_t judge(struct run *run)
{
    g_autoptr(GPtrArray) wanted = tracker_judge(run->tracker, run->look.actors, run->look.now_ns);

    run->lost[LOSS_TRUNCATED_STACKS] += detail_read(&run->look, wanted);
    escapes_prepare(run->look.source, wanted);

    uint64_t confirm_in_ns = tracker_conclude(run->tracker);

    if (confirm_in_ns != NOT_DUE)
        run->look.system->forget(run->look.system);
    return confirm_in_ns;
}

/*
 * A lead ends no run, so whoever is watching is told of it once it has lasted as long as a stall.
 */
static void follow_leads(struct run *run)
{
    g_autoptr(GPtrArray) leads = leads_create();

    leads_detect(&(struct scene){SCENE_LOOK, leads, .actors = run->look.actors,
                                 .min_cycle_ns = MAX(run->settings->stall_ns, FATAL_AFTER_NS)});
    each_item (const struct lead, lead, leads) {
        if (lead_log_add(run->leads, lead) && !run->settings->is_quiet)
            say("%s", lead->text);
    }
}

/* Returns in how long another look could settle what this one left open, or NOT_DUE. */
static uint64_t take_look(struct session *session)
{
    struct run *run = &session->run;
    uint64_t interval_ns = now_ns() - MAX(run->look.now_ns, run->started_ns);
    uint64_t losses = run_kernel_losses(run, KERNEL_LOSS_PROCESS_EVENTS);
    g_autoptr(GArray) states = read_threads(session);
    uint64_t taken_ns = now_ns();

    if (!states)
        return FAST_LOOK_PERIOD_NS;
    catch_up(session, states, losses);
    look_update(&run->look, states, taken_ns);
    dispatch_follow_processes(session->dispatch, true);
    session->looks.threads = run->look.target_threads ?: session->looks.threads;

    uint64_t confirm_in_ns = judge(run);
    uint64_t again_in_ns = dispatch_follow_look(session->dispatch, interval_ns);

    escapes_review(session);
    /* The agent would tell of every supervisor on its host. */
    if (!run->settings->once && !run->settings->spares_idle)
        follow_leads(run);
    return run->look.expects_guests ? 0 : MIN(confirm_in_ns, again_in_ns);
}

/* --once looks again for as long as it takes to confirm a deadlock, and no longer. */
static void plan_once(struct session *session, uint64_t again_in_ns)
{
    uint64_t elapsed_ns = session->run.look.now_ns - session->run.started_ns;
    /* A lock wait that is still young may be part of a deadlock that formed just now. */
    uint64_t ripe_in_ns =
        elapsed_ns < FATAL_AFTER_NS ? look_time_to_ripen(&session->run.look, FATAL_AFTER_NS) : 0;

    /* A wait that a timer keeps interrupting shows its age only to one who stays. */
    if (session->run.look.has_ticking_timers && elapsed_ns < ONCE_LIMIT_NS)
        ripe_in_ns = FAST_LOOK_PERIOD_NS;
    /* If a sleep's start cannot be read, look again to learn its age, which a lead needs. */
    if (session->source->misses_ages && elapsed_ns < ONCE_AGEING_NS)
        ripe_in_ns = FAST_LOOK_PERIOD_NS;
    session->looks.count++;
    if (again_in_ns == NOT_DUE) {
        session->looks.are_enough = ripe_in_ns == 0;
        session->run.next_look_ns = now_ns() + MIN(ripe_in_ns, FAST_LOOK_PERIOD_NS);
    } else if (elapsed_ns > ONCE_LIMIT_NS && session->looks.count >= ONCE_MIN_LOOKS) {
        session->looks.are_enough = true;
        notes_add(session->run.notes,
                  "Threads seemed to wait in a cycle but kept waking. Watch for a "
                  "few seconds, without --once, to tell whether they are stuck.");
    }
}

/* A wait must still be seen before it becomes a stall, and again as it does. */
static uint64_t stretch_period(const struct run *run, uint64_t period_ns)
{
    uint64_t stall_ns = run->settings->stall_ns;
    uint64_t longest_ns = MIN(look_time_to_ripen(&run->look, stall_ns) ?: UINT64_MAX, stall_ns / 2);

    return MAX(period_ns, MIN(period_ns * FRUGAL_FACTOR, longest_ns));
}

static uint64_t choose_period(const struct run *run, uint64_t cost_ns)
{
    uint64_t period_ns = run->wants_frequent_looks ? FAST_LOOK_PERIOD_NS : LOOK_PERIOD_NS;

    if (!run_samples_by_looks(run)) {
        period_ns = CLAMP(cost_ns * LOOK_COST_FACTOR, period_ns, MAX_LOOK_PERIOD_NS);
        return run->is_frugal ? stretch_period(run, period_ns) : period_ns;
    }
    /* At random, so as not to keep step with a loop of the target's. */
    period_ns = CLAMP(cost_ns * SAMPLING_COST_FACTOR, SAMPLING_PERIOD_NS, MAX_LOOK_PERIOD_NS);
    return (uint64_t)((double)period_ns * g_random_double_range(0.5, 1.5));
}

void looks_take_and_plan(struct session *session)
{
    uint64_t began_ns = thread_cpu_ns() + errands_cpu_ns();
    uint64_t again_in_ns = take_look(session);
    uint64_t cost_ns = thread_cpu_ns() + errands_cpu_ns() - began_ns;
    /* One costly look has loaded symbols; two show the size of the target. */
    uint64_t usual_ns = MIN(cost_ns, session->looks.cost_ns);
    uint64_t period_ns = choose_period(&session->run, usual_ns);

    session->looks.cost_ns = cost_ns;
    session->run.next_look_ns = now_ns() + MAX(MIN(period_ns, again_in_ns), MIN_LOOK_GAP_NS);
    if (session->run.settings->once && !session->looks.error)
        plan_once(session, again_in_ns);
}
