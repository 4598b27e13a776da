/* Reads the ranks of a job's processes while they live, for a report that has no snapshot. */
#pragma once

#include "look/look.h"
#include "report/report.h"

struct ranks {
    GHashTable *by_pid; /* to its rank, or to NULL if it was asked and has none */
};

void ranks_init(struct ranks *ranks);
void ranks_deinit(struct ranks *ranks);

/* For a thread that has just run. Returns whether this has shown its process to have a rank. */
bool ranks_learn(struct ranks *ranks, const struct look *look, const struct thread *thread);
void ranks_report(const struct ranks *ranks, struct report *report);
void ranks_reset(struct ranks *ranks);
