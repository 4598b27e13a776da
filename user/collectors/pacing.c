/*
 * Keeps a run within its budget, round by round, and has its reports say when that took sampling.
 */
#include "collectors/borrowed.h"
#include "collectors/collector.h"
#include "sources/bpf/pace.h"
#include "util/errand.h"

#define ROUND_NS          (900 * NS_PER_MS) /* or a little more, since only a look ends one */
#define ESTIMATES_LAST_NS (60 * NS_PER_S)

struct pacer {
    struct run *run;
    struct pacing pacing;
    uint32_t most_one_in; /* in this window */

    /* These describe the present round. */
    uint64_t began_ns;
    uint64_t own_cpu_ns;
    struct pace_usage usage;
    uint64_t looks;
};

static void *create(struct run *run)
{
    return g_memdup2(&(struct pacer){.run = run}, sizeof(struct pacer));
}

static bool estimates_locks(const struct run *run)
{
    uint64_t last_ns = borrowed_last_lock_ns(run);

    return last_ns && now_ns() - last_ns < ESTIMATES_LAST_NS;
}

static uint64_t follow_look(void *self, uint64_t interval_ns G_GNUC_UNUSED)
{
    struct pacer *pacer = self;
    struct run *run = pacer->run;

    pacer->looks++;
    if (run->settings->budget == 0 || run->look.now_ns < pacer->began_ns + ROUND_NS)
        return NOT_DUE;

    struct pace_usage usage = pace_read_usage(run->capture);
    uint64_t own_cpu_ns = process_cpu_ns() + errands_cpu_ns();
    struct pacing_round round = {
        .duration_ns = run->look.now_ns - pacer->began_ns,
        .target_cpu_ns = usage.cpu_ns - pacer->usage.cpu_ns,
        .own_cpu_ns = own_cpu_ns - pacer->own_cpu_ns,
        .sleeps = usage.sleeps - pacer->usage.sleeps,
        .sleepers = (usage.sleepers - pacer->usage.sleepers) / pacer->looks,
    };

    if (pacer->began_ns)
        pacing_plan(&pacer->pacing, run->settings->budget, &round);
    pace_set(run->capture, &pacer->pacing, estimates_locks(run));
    run->is_frugal = pacer->pacing.frugal_ns > 0;
    pacer->most_one_in = MAX(pacer->most_one_in, pacer->pacing.one_in);
    pacer->began_ns = run->look.now_ns;
    pacer->own_cpu_ns = own_cpu_ns;
    pacer->usage = usage;
    pacer->looks = 0;
    return NOT_DUE;
}

static void add_to_report(void *self, const struct window *window, struct report *report)
{
    struct pacer *pacer = self;

    if (pacer->most_one_in > 1)
        report->one_in = pacer->most_one_in;
    if (window->resets)
        pacer->most_one_in = pacer->pacing.one_in;
}

const struct collector pacing_collector = {
    .create = create,
    .destroy = g_free,
    .follow_look = follow_look,
    .report = add_to_report,
};
