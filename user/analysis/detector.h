/*
 * A detector reads a scene, and adds leads that have facts and no words. The table in leads.c
 * gives each lead its kind and its sentence.
 *
 * What one actor is stuck in needs no detector. It is the end of a chain, and a row in ends.c,
 * which reads only what a report saves. To add any other kind of lead:
 *
 * 1. Add it to model/lead.h, in order of importance, and its name to model/lead.c.
 * 2. Write a detector that calls scene_add_lead() and adds the `actors` to read. It matches no
 *    function's name: it asks stack_find_role() for a role, and the names go in frames/table.c.
 * 3. Add a row to leads.c, with the function that words it and the part of the scene that it needs.
 *    Only SCENE_REPORT can compare hosts.
 * 4. A fact that only the live thread has goes in `struct sighting`, which snapshot/snapshot.c
 *    fills in. Parties are not saved, so a fact that the JSON must have needs a field in
 *    report/schema.c and a copy in merge_lead().
 * 5. Test it and a healthy look-alike in tests/unit/test_leads.c, and list it in docs/stuck.md.
 */
#pragma once

#include "analysis/problems.h"
#include "model/thread.h"
#include "report/report.h"

/* A thread of the target, with what only its source could tell and a report does not keep. */
struct sighting {
    const struct actor *actor;
    const struct thread_state *state;
    const struct snapshot_group *group; /* of this thread alone */
    bool waits_for_sibling; /* only another thread of its process, or a signal, can end its wait */
    bool is_in_idle_call;   /* such as poll, accept or a sleep */
    bool is_explained;      /* an active finding has it */
};

/* A runtime's task that has ended with an error, which nobody may have seen. */
struct failure {
    struct actor_id id;
    name_t error;
    const char *remark; /* a sentence on why it may have gone unseen */
};

/* Which members of a scene are filled in. */
enum scene_part {
    SCENE_LOOK = 1 << 0,    /* at every look, so lead_log.c keeps these leads */
    SCENE_THREADS = 1 << 1, /* when a snapshot is taken */
    SCENE_STALLS = 1 << 2,  /* in a core */
    SCENE_FAILURE = 1 << 3, /* from a runtime, while it lists its tasks for a snapshot */
    SCENE_REPORT = 1 << 4,  /* once groups are joined, and again after every load or merge */
};

struct scene {
    uint32_t parts;
    GPtrArray *leads; /* where the leads go */

    /* SCENE_LOOK */
    const GPtrArray *actors; /* of struct actor */
    uint64_t min_cycle_ns;   /* a younger cycle gets no lead */

    /* SCENE_THREADS */
    const GArray *sightings;
    const GPtrArray *zombies; /* of struct thread_state */
    bool is_instant;          /* how long threads have waited is not known */

    /* SCENE_STALLS */
    const GPtrArray *stalls; /* of struct problem, whose first holders have their detail */

    /* SCENE_FAILURE */
    struct failure failure;

    /* SCENE_REPORT */
    struct report *report;
    GHashTable *roster;
};

/*
 * Appends a lead with no actors to read yet. Unless it is given an identity, it has its subject's.
 */
static inline struct lead *scene_add_lead(const struct scene *scene, struct party subject)
{
    struct lead *lead = leads_add(scene->leads, LEAD_KINDS, NULL);

    lead_add_party(lead, subject);
    return lead;
}

typedef void detector(const struct scene *scene);

detector detect_all_waiting;
detector detect_doubted_cycles;
detector detect_failed_task;
detector detect_held_locks;
detector detect_lost_tasks;
detector detect_odd_processes;
detector detect_odd_threads;
detector detect_starved_pools;
detector detect_stuck_loaders;
detector detect_unread_cycles;
detector detect_zombies;
