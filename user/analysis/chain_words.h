/* Turns a walk along the waits, which chains.c has made, into a report's steps and sentences. */
#pragma once

#include "analysis/cast.h"
#include "analysis/telling.h"

#define MAX_STEPS 64

struct link {
    struct cast_actor *actor;
    struct telling telling;
    guint others;
    bool is_guess;
};

struct walk {
    const struct cast *cast;
    struct link links[MAX_STEPS];
    guint length;
    const struct cast_actor *returns_to; /* the earlier step that the last one waits for */
    bool joins_another;                  /* it has run into a chain that was told already */
};

static inline const struct link *walk_end(const struct walk *walk)
{
    return &walk->links[walk->length - 1];
}

/* The first process outside the target that the walk's last actor waits for, or NULL. */
const struct report_process *walk_outsider(const struct walk *walk);
/* A step for each link, and then one for the outsider. The caller owns the list. */
GPtrArray *walk_steps(const struct walk *walk);
/* One sentence on where the walk ends. `last` is the step of its last link. */
name_t walk_headline(const struct walk *walk, const struct chain_step *last);

/* These two add a sentence if the last actor's process has a runtime that lockbpf does not read. */
void walk_hint_at_unread_runtime(const struct walk *walk, struct chain_step *last);
void lead_name_unread_runtime(const struct cast *cast, struct lead *lead);
