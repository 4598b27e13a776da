/* Finds orders of locks that could deadlock, in one process, before they do. */
#pragma once

#include "holds.h"
#include "util/base.h"

#define MAX_INVERSION_LOCKS 6

/* A thread asked for `wanted` while it had `held`. */
struct order_step {
    int tid;
    char thread[TASK_NAME_BYTES];
    struct ordered_lock held;
    struct ordered_lock wanted;
};

/* Each step wants what the next one holds, and all of them could happen at the same moment. */
struct inversion {
    guint count;
    struct order_step steps[MAX_INVERSION_LOCKS];
};

struct order_graph;

struct order_graph *order_graph_create(void);
void order_graph_destroy(struct order_graph *graph);

/*
 * Appends to `inversions` those that this order completes; of several between the same call
 * sites, only the first. Returns false if some order could not be kept or searched in full.
 */
bool order_graph_add(struct order_graph *graph, int tid, const struct lock_order *order,
                     GArray *inversions);
/* Forgets what a thread has done so far. */
void order_graph_retract(struct order_graph *graph, int tid);
