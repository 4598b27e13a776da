/*
 * More work done is better, however much is waited for it. For the same work, less waiting inside
 * it is better. Where the work is not known, the share of the working time in waits decides.
 */
#include "analysis/outcome.h"

#include <math.h>

#include "analysis/activities.h"
#include "report/blocked.h"

/* Two runs of one program differ by less than these. Processor time is the noisier measure. */
#define COUNTED_WORK_NOISE 1.15
#define RUNNING_WORK_NOISE 1.3
#define WAITING_NOISE      1.2
#define SHARE_NOISE        0.05
#define LOCKS_NOISE        1.05
/* Processor time is not believed against a change of the waiting share that is this large. */
#define DECISIVE_SHARE 0.1
/* A rise of the queued share by this much slows a program by itself. */
#define STARVING_SHARE 0.15
/* Waiting below this many nanoseconds per second is too little to be better or worse. */
#define LEAST_WAITING_RATE (50.0 * NS_PER_MS)

/* For a figure of which less is better. */
static enum comparison_outcome by_ratio(double before, double after, double noise)
{
    if (after > before * noise)
        return OUTCOME_WORSE;
    return after * noise < before ? OUTCOME_BETTER : OUTCOME_SAME;
}

static void add_rates(struct comparison *comparison, const struct activities *activities,
                      enum side side)
{
    const struct report *report = comparison->reports[side];
    double inside = activities_inside_rate(activities, side);
    /* A runtime's tasks wait for locks while no thread does. */
    double of_tasks = MAX(comparison->all_locks.rate[side] - inside, 0);

    comparison->waiting_rate[side] = inside + of_tasks;
    comparison->working_rate[side] = report_rate(report, report->working_ns) + of_tasks;
    comparison->thread_rate[side] = report_rate(report, report->running_ns);
    each_item (const struct change, kind, comparison->kinds) {
        /* The running time has the time that threads were preempted. */
        if (!blocked_lacks_processor(&(struct report_lock){.type = kind->label}))
            comparison->thread_rate[side] += kind->rate[side];
    }
}

static bool is_same_wait(const struct activities *activities, const struct bottleneck *a,
                         const struct bottleneck *b)
{
    const struct activity *activity = activities_find(activities, a);

    return activity && (activity == activities_find(activities, b) ||
                        (activity->is_lock && a->name && a->name == b->name && a->type == b->type));
}

static void add_bottleneck(GArray *changes, const struct activities *activities, enum side side,
                           const struct bottleneck *bottleneck)
{
    const struct activity *activity = activities_find(activities, bottleneck);
    enum side other = side == BEFORE ? AFTER : BEFORE;
    struct bottleneck_change added = {.bottleneck = bottleneck};

    each_element (struct bottleneck_change, change, changes) {
        if (side == AFTER && is_same_wait(activities, change->bottleneck, bottleneck)) {
            change->bottleneck = bottleneck;
            change->share[AFTER] = bottleneck->share;
            return;
        }
    }
    added.share[side] = bottleneck->share;
    if (activity && activity->working_rate[other] > 0)
        added.share[other] = activity->inside_rate[other] / activity->working_rate[other];
    g_array_append_val(changes, added);
}

static int compare_bottlenecks(const void *left, const void *right)
{
    const double *a = ((const struct bottleneck_change *)left)->share;
    const double *b = ((const struct bottleneck_change *)right)->share;

    return COMPARE(fabs(b[AFTER] - b[BEFORE]), fabs(a[AFTER] - a[BEFORE]));
}

static double share_growth(const struct comparison *comparison)
{
    return comparison_waiting_share(comparison, AFTER) -
           comparison_waiting_share(comparison, BEFORE);
}

/* Contention burns processor time, so a fix may need less of it for the same work. */
static void add_work(struct comparison *comparison, const struct activities *activities)
{
    struct work_estimate estimate = activities_estimate_work(activities);
    double noise = estimate.counted ? COUNTED_WORK_NOISE : RUNNING_WORK_NOISE;
    double growth = share_growth(comparison);
    bool differs = estimate.ratio > 0 && by_ratio(1, estimate.ratio, noise) != OUTCOME_SAME;
    bool is_belied = (estimate.ratio > 1 ? growth : -growth) > DECISIVE_SHARE;
    double waiting = MAX(comparison->waiting_rate[BEFORE], comparison->waiting_rate[AFTER]);

    comparison->is_in_shares = differs;
    /* Threads that never wait compute all the time, however much or little that gets done. */
    if (!estimate.counted && (!differs || is_belied || waiting < LEAST_WAITING_RATE))
        return;
    comparison->work = estimate.ratio;
    comparison->work_counted = estimate.counted;
    if (differs)
        comparison->ground = GROUND_WORK;
}

static enum comparison_outcome by_waiting(const struct comparison *comparison)
{
    const double *waiting = comparison->waiting_rate;
    double working = MAX(comparison->working_rate[BEFORE], comparison->working_rate[AFTER]);
    double growth = share_growth(comparison);

    if (MAX(waiting[BEFORE], waiting[AFTER]) < MAX(LEAST_WAITING_RATE, SHARE_NOISE * working))
        return OUTCOME_SAME;
    if (comparison->work > 0)
        return by_ratio(waiting[BEFORE], waiting[AFTER], WAITING_NOISE);
    if (fabs(growth) < SHARE_NOISE)
        return OUTCOME_SAME;
    return growth > 0 ? OUTCOME_WORSE : OUTCOME_BETTER;
}

/* Less work is the program's fault only if each piece took longer. Otherwise less was asked. */
static enum comparison_outcome by_work(const struct comparison *comparison)
{
    const double *working = comparison->working_rate;

    if (comparison->work > 1)
        return OUTCOME_BETTER;
    if (by_ratio(working[BEFORE], working[AFTER] / comparison->work, COUNTED_WORK_NOISE) ==
        OUTCOME_WORSE)
        return OUTCOME_WORSE;
    return OUTCOME_UNCLEAR;
}

/* The part of threads' runnable time in which they had no processor. */
static double queued_share(const struct report *report)
{
    double queued_ns = 0;
    double ready_ns = 0;

    each_item (const struct team, team, report->teams) {
        each_element (const struct span, span, team->spans) {
            queued_ns += (double)span->run_queue_ns;
            ready_ns += (double)(span_is(span, SPAN_RUNNING) ? span->time_ns : span->run_queue_ns);
        }
    }
    return ready_ns > 0 ? queued_ns / ready_ns : 0;
}

/* A busier host takes work from a program that has not changed at all. */
static void allow_for_processors(struct comparison *comparison)
{
    double growth =
        queued_share(comparison->reports[AFTER]) - queued_share(comparison->reports[BEFORE]);

    if (comparison->ground == GROUND_WORK && comparison->outcome == OUTCOME_WORSE &&
        growth > STARVING_SHARE &&
        blocked_judge_processors(comparison->reports[AFTER]).trouble != PROCESSOR_ENOUGH) {
        comparison->ground = GROUND_PROCESSORS;
        comparison->outcome = OUTCOME_UNCLEAR;
    }
}

static void judge_working_time(struct comparison *comparison)
{
    g_autoptr(Activities) activities = activities_create(comparison->reports);

    for (enum side side = 0; side < SIDES; side++) {
        add_rates(comparison, activities, side);
        each_item (const struct bottleneck, bottleneck, comparison->reports[side]->bottlenecks)
            add_bottleneck(comparison->bottlenecks, activities, side, bottleneck);
    }
    g_array_sort(comparison->bottlenecks, compare_bottlenecks);
    comparison->ground = GROUND_WAITING;
    add_work(comparison, activities);
    comparison->outcome =
        comparison->ground == GROUND_WORK ? by_work(comparison) : by_waiting(comparison);
    allow_for_processors(comparison);
}

/* A report may have lost its teams to a filter, and kept the figure. */
static bool has_working_time(const struct report *report)
{
    return report->teams->len > 0 && report->working_ns > 0;
}

struct comparison *comparison_judge(const struct report *before, const struct report *after)
{
    struct comparison *comparison = comparison_create(before, after);
    const double *locks = comparison->all_locks.rate;

    if (has_working_time(before) && has_working_time(after))
        judge_working_time(comparison);
    else
        comparison->outcome = by_ratio(locks[BEFORE], locks[AFTER], LOCKS_NOISE);
    if (report_is_fatal(before) != report_is_fatal(after)) {
        comparison->ground = GROUND_FINDINGS;
        comparison->outcome = report_is_fatal(after) ? OUTCOME_WORSE : OUTCOME_BETTER;
    }
    return comparison;
}
