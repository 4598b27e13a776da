/* A report's samples as one tree: commands, their ranks or processes, then frames from the
 * outermost, then locks. */
#pragma once

#include "output/render.h"
#include "report/diff.h"

enum node_kind {
    NODE_ROOT,
    NODE_PROCESS,
    NODE_FRAME,
    NODE_LIBRARY, /* a FRAME_SYSTEM */
    NODE_MISSING, /* frames that were not seen */
    NODE_LOCK,    /* these two are the leaves, and the only ones */
    NODE_IDLE,
};

#define NODE_LINES 3

struct node {
    char *label; /* escaped */
    enum node_kind kind;
    name_t type; /* of a leaf's lock; borrowed from the report */
    name_t file; /* the short name of a frame's source, or NULL; borrowed from the report */
    uint32_t lines[NODE_LINES]; /* the first few that were seen in that file; then 0 */
    bool has_more_lines;
    /* BEFORE is the baseline's, scaled to the report's duration; 0 without a baseline. */
    uint64_t wait_ns[SIDES];
    uint64_t estimated_ns[SIDES]; /* the part that is of locks whose totals are estimates */
    GPtrArray *children;          /* of struct node, by label */
};

/* What a thread of a snapshot weighs, so that folded stacks, in microseconds, count threads. */
#define THREAD_WEIGHT NS_PER_US

/*
 * A report that measured no time is drawn from its snapshot. The leaves are then threads' states.
 */
bool calltree_is_of_threads(const struct report *report);
/* If it `folds`, a function that calls itself is one node, and only telling frames have any. */
struct node *calltree_build(const struct report *report, const struct render_options *options,
                            bool folds);
void calltree_destroy(struct node *root);
typedef struct node CallTree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, calltree_destroy)
