/*
 * What a person is shown of a report, in order, and what is folded away. Every renderer for people
 * draws from this, so they agree on what matters, and only wording and layout are left to them.
 */
#pragma once

#include "output/render.h"
#include "output/story.h"

enum verdict {
    VERDICT_FINDINGS,  /* the findings speak for themselves */
    VERDICT_UNDECIDED, /* there is none, but a snapshot, whose waits may yet be a hang */
    VERDICT_PARTLY_SEEN,
    VERDICT_CLEAR,
};

/* A snapshot's actors, by how much a search for cycles can say of them. */
struct census {
    guint threads;
    guint tasks;
    guint followed;   /* their waits lead to an actor that is named */
    guint unfollowed; /* their waits lead to none */
    guint running;
};

/* A view borrows from the report. With the option `threads`, nothing is folded. */
struct report_view {
    const struct report *report; /* for what is shown whole: findings, notes, losses, `unread` */
    GHashTable *roster;
    enum verdict verdict;
    struct census census;
    struct story story;
    GPtrArray *leads; /* of struct lead, best first, without those that repeat a finding */
    guint folded_leads;
    bool folds_snapshot;    /* a finding says why the target is stuck */
    GPtrArray *groups;      /* of struct snapshot_group, the most telling first */
    GPtrArray *idle_groups; /* folded into one line */
};

struct report_view report_view_of(const struct report *report,
                                  const struct render_options *options);
void report_view_clear(struct report_view *view);

typedef struct report_view ReportView;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReportView, report_view_clear)
