/*
 * Which team each thread is in, and how much processor time it brings there. A thread joins a team
 * by its name and by the outermost function of the program's in its first sample that has one, and
 * stays there.
 */
#pragma once

#include "collectors/run.h"
#include "collectors/team_tally.h"

struct member {
    struct process_id process;
    char name[TASK_NAME_BYTES];
    struct team_tally *team; /* NULL until it is needed */
    uint64_t bit;
    uint64_t seen_ns;
    uint64_t looked_ns; /* 0 until a look has read `cpu_ns` */
    uint64_t cpu_ns;
    uint64_t unreported_cpu_ns;
    uint64_t unreported_life_ns;
    const struct stack *release; /* of the wake that ended its wait which began at the time below */
    uint64_t released_ns;
    uint64_t release_blame_ns;
};

struct members {
    struct run *run;
    struct team_tallies *tallies;
    GHashTable *by_tid;
    uint64_t swept_ns; /* the look after which members were last retired */
};

void members_init(struct members *members, struct run *run);
void members_deinit(struct members *members);

/* NULL if the thread has not been seen lately. */
struct member *members_find(const struct members *members, int tid);
/* A thread that has a new name or has run exec becomes a new member. */
struct member *members_see(struct members *members, struct process_id process, int tid,
                           const char *name);
/*
 * The tally of the member's team with the stack, type and name of `like`. NULL if there is no room.
 */
struct span_tally *members_tally(struct members *members, struct member *member,
                                 const struct span *like);
/* Takes the time that the present look has read. Returns whether the thread ran since the last. */
bool members_count_time(struct members *members, const struct thread_state *state);
void members_retire_gone(struct members *members);

void members_report(struct members *members, struct report *report);
void members_reset(struct members *members);
