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

/* The innermost frame, "journal_lock [mutex]". Not escaped; the caller frees it. */
char *sample_leaf(const struct sample *sample, bool with_address);
/* An outermost frame that stands for those that were not seen, or NULL for a whole stack. */
const char *sample_gap(const struct sample *sample);
