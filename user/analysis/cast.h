/* A snapshot's actors, found by identity and by process, for following waits among them. */
#pragma once

#include "analysis/snapshot_parts.h"

/* The actors of one process. */
struct crew {
    const struct report_process *process; /* NULL if the report does not list it */
    GPtrArray *actors;                    /* of struct cast_actor */
    GPtrArray *children;                  /* of struct crew */
    struct crew *parent;                  /* NULL if the snapshot lacks it */
    const struct channel *listener;       /* the one with the longest queue, or NULL */
    struct cast_actor *main_task;         /* or NULL */
    bool is_server;                       /* see ends_is_server() */
};

struct cast_actor {
    const struct snapshot_group *group;
    const struct snapshot_thread *thread;
    struct crew *crew;
    struct lead *lead;             /* the best one that points at it, or NULL */
    const struct finding *finding; /* an active one in which it waits, or NULL */
    guint lead_kinds;              /* a bit for the kind of each lead that points at it */
    bool is_explained;             /* an active finding has it, if only as a holder */
    guint chain;                   /* the number of the chain that has passed through it, or 0 */
};

struct cast {
    const struct report *report;
    GHashTable *roster;
    GPtrArray *actors; /* of struct cast_actor, by host and identity */
    GHashTable *by_id;
    GHashTable *crews;
};

/* The cast borrows from the report, whose groups must have been joined. */
struct cast cast_of(const struct report *report, GHashTable *roster);
void cast_clear(struct cast *cast);

typedef struct cast Cast;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cast, cast_clear)

/* Records that the lead points at the actor. */
void cast_mark_lead(struct cast_actor *actor, struct lead *lead);
bool cast_has_lead(const struct cast_actor *actor, enum lead_kind kind);

/* NULL if the snapshot lacks it. */
struct cast_actor *cast_find(const struct cast *cast, name_t host, struct actor_id id);
/* The rank that is somewhere else than its peers, unless a lead points at `actor`; or NULL. */
struct cast_actor *cast_find_odd_rank(const struct cast *cast, const struct cast_actor *actor);
struct crew *cast_find_crew(const struct cast *cast, name_t host, int pid);

/*
 * Returns a list of struct actor_id: those that this actor waits for, where its group lists its
 * peers' too.
 */
const GArray *cast_holders(const struct cast_actor *actor);
/* Whether it is the main thread or task of a process that no other of the target started. */
bool cast_is_main(const struct cast_actor *actor);
/* Whom a thread only stands for while it waits for events: a main task or a child. Or NULL. */
struct cast_actor *cast_principal(const struct cast *cast, const struct cast_actor *actor);
/* The thread of a task's event loop, if that has long been in one callback; or NULL. */
struct cast_actor *cast_stuck_carrier(const struct cast *cast, const struct cast_actor *actor);
/* "make (pid 41)", or "thread 43 (loader) of make (pid 41)". The caller frees it. */
char *cast_name(const struct cast *cast, const struct cast_actor *actor);

/* Whether the group waits for work, or may mean to wait for good. */
bool cast_is_parked(const struct snapshot_group *group);
/* Whether the actor's wait names somebody, and is not that of a parked thread. */
bool cast_has_holders(const struct cast_actor *actor);
bool cast_awaits_child(const struct cast_actor *actor);
bool cast_awaits_future(const struct cast_actor *actor);
/* Whether the actor has long waited for something that is not its next piece of work. */
bool cast_awaits_result(const struct cast_actor *actor);
/* Whether the actor is in an exit or a destructor, where no wait is one for work. */
bool cast_is_finishing(const struct cast_actor *actor);
