/* Chooses the tracepoints that measure waits. */
#include "sources/bpf/internal.h"

/* What the scheduler source needs beyond the tracepoints that every kernel has. */
static const char *const scheduler_needs[] = {"sched_exit_tp", "contention_begin", "ma_write"};

static const char *find_missing_tracepoint(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(scheduler_needs); i++) {
        if (!kernel_types_have_tracepoint(scheduler_needs[i]))
            return scheduler_needs[i];
    }
    return NULL;
}

bool capture_choose_source(enum source_choice *source, GError **error)
{
    if (*source != SOURCE_AUTO && *source != SOURCE_SCHED)
        return true;

    const char *missing = find_missing_tracepoint();

    if (missing && *source == SOURCE_SCHED)
        return fail(error,
                    "--source sched needs the tracepoint %s, which this kernel lacks; use "
                    "--source futex, or Linux 6.16 or later",
                    missing);
    *source = missing ? SOURCE_FUTEX : SOURCE_SCHED;
    return true;
}
