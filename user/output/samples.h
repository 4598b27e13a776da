/* A report as weighted stacks, from which folded stacks, flame graphs and pprof are all made. */
#pragma once

#include "output/render.h"

struct sample {
    const struct report_lock *lock;
    const struct blame *blame;
    bool idle;
};

/* Of struct sample, pointing into the report. They add up to the totals of the view's locks. */
GArray *samples_collect(const struct report *report, enum view view);

/* Frames for time whose stack was not seen, and for the missing outer part of a stack. */
#define LABEL_UNKNOWN_STACK   "[stack not sampled]"
#define LABEL_TRUNCATED_STACK "[truncated]"

/* "journal_lock [mutex]", escaped. The caller frees it. */
char *sample_leaf(const struct sample *sample);
/* Escaped labels from the root to the leaf: the process, its frames, the lock. */
GPtrArray *sample_path(const struct sample *sample);
