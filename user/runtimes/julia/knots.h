/* Sets of Julia's tasks that wait for each other, or for a lock that a finished task kept. */
#pragma once

#include "runtimes/julia/tasks.h"

struct knot {
    enum finding_kind kind;
    char *identity;
    GArray *tasks; /* indexes into `all`: the members, then the tasks that queue behind them */
    guint members;
};

/* An array of struct knot. Each has stood through several readings. */
GPtrArray *julia_find_knots(const struct julia_tasks *tasks);
/* Where a finding has threads, this one has tasks, under the id of the thread that each was on. */
struct finding *julia_describe_knot(const struct julia_tasks *tasks, const struct knot *knot);
