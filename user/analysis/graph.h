/*
 * The wait-for graph. A node waits for groups of nodes. It is blocked by a set of nodes if one of
 * its groups lies wholly in that set, since any member of a group could act for it.
 */
#pragma once

#include "util/base.h"

struct graph;

struct graph *graph_create(guint nodes);
void graph_destroy(struct graph *graph);

/* A wait that can end by itself is `breakable`: it is in no deadlock, but can queue behind one. */
void graph_add_group(struct graph *graph, guint waiter, const guint *holders, guint count,
                     bool breakable);

/*
 * The largest strongly connected sets that block each of their own nodes: cycles that nobody
 * outside can break. An array of GArray of guint; a plain cycle is in order, from its lowest node.
 */
GPtrArray *graph_find_deadlocks(struct graph *graph);

/*
 * `set` lists nodes that are marked in `taken`. Appends and marks every other node that the marked
 * nodes block by way of those listed from index `from` on, directly or through others. Marks must
 * only be added between calls.
 */
void graph_add_blocked(struct graph *graph, GArray *set, guint from, bool *taken);
