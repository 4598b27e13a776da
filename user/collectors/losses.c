/* Counts, for each report, what the kernel and the collectors have had to drop. */
#include "collectors/collector.h"

static const enum loss kernel_losses[KERNEL_LOSS_KINDS] = {
    [KERNEL_LOSS_SAMPLES] = LOSS_SAMPLES,
    [KERNEL_LOSS_LOCKS] = LOSS_LOCKS,
    [KERNEL_LOSS_THREADS] = LOSS_THREADS,
    [KERNEL_LOSS_PROCESS_EVENTS] = LOSS_PROCESS_EVENTS,
    [KERNEL_LOSS_HELD_LOCKS] = LOSS_HELD_LOCKS,
    [KERNEL_LOSS_LOCK_ORDERS] = LOSS_LOCK_ORDERS,
    [KERNEL_LOSS_SKIPPED_PROBES] = LOSS_SKIPPED_PROBES,
    [KERNEL_LOSS_DAMAGED_RECORDS] = LOSS_DAMAGED_RECORDS,
};

struct losses {
    struct run *run;
    uint64_t reported[KERNEL_LOSS_KINDS]; /* in earlier windows */
};

static void *create(struct run *run)
{
    return g_memdup2(&(struct losses){.run = run}, sizeof(struct losses));
}

static void add_to_report(void *self, const struct window *window, struct report *report)
{
    struct losses *losses = self;

    for (int i = 0; i < KERNEL_LOSS_KINDS; i++) {
        uint64_t count = run_kernel_losses(losses->run, i);

        report->lost[kernel_losses[i]] += count - losses->reported[i];
        if (window->resets)
            losses->reported[i] = count;
    }
    for (int i = 0; i < LOSS_KINDS; i++)
        report->lost[i] += losses->run->lost[i];
    if (window->resets)
        memset(losses->run->lost, 0, sizeof losses->run->lost);
}

const struct collector losses_collector = {
    .create = create,
    .destroy = g_free,
    .report = add_to_report,
};
