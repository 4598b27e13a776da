/*
 * Where threads' time went, on a processor and off it. A team is the threads of one process that
 * run the same loop, and its spans share out their time by stack. The verdict on a report, its
 * bottlenecks and their causes are all worked out from these.
 */
#pragma once

#include "model/stack.h"

/* The types of span that are no wait. Any other is a type of the report's locks or blocked time. */
#define SPAN_RUNNING    "running"
#define SPAN_UNMEASURED "unmeasured" /* asleep outside a futex, which the source cannot see */

/* What tells a team from the others of its host. */
struct team_id {
    int pid;
    name_t name; /* its threads', with each number as an N */
    name_t loop; /* the outermost function of the program's; NULL if none was seen */
};

struct span {
    const struct stack *stack; /* never NULL; of depth 0 for time whose stack was not seen */
    name_t type;
    name_t name; /* of the lock or the system call, or NULL */
    uint64_t time_ns;
    uint64_t run_queue_ns; /* the part of that in which its threads lacked only a processor */
    uint64_t waits;        /* those that ended; an estimate */
    uint64_t samples;
    uint64_t seen_in; /* a bit for each of the team's threads; beyond 64 they share bits */
    bool is_lock;
    bool is_idle;         /* a rule or the user says that it is a wait for work */
    bool is_output;       /* it waits for room in a pipe or a socket */
    bool is_held_to_run;  /* its lock is an interpreter's, which no sleeping thread holds */
    struct team_id waker; /* the team that ended most of these waits; a pid of 0 if none did */
    uint64_t woken_ns;    /* the time of the waits that this team ended */
    const struct stack *release; /* where it did so; NULL or of depth 0 if that is not known */
    foreign_t foreign;
};

struct team {
    name_t host;
    struct team_id id;
    name_t command;
    uint32_t threads;
    uint32_t processors;  /* of its host */
    uint64_t duration_ns; /* of the reports that it is in */
    /* The team's part of the report's figures of the same names. These two are not saved. */
    uint64_t working_ns;
    uint64_t running_ns;
    GArray *spans; /* of struct span, largest first */
    foreign_t foreign;
};

GPtrArray *teams_create(void);
struct team *teams_add(GPtrArray *teams);
/* Puts the spans in order. */
void teams_sort(GPtrArray *teams);
/*
 * Marks the waits whose stacks match --lock-frame or --idle-frame. Both lists are of const char *,
 * and may be NULL.
 */
void teams_apply_patterns(GPtrArray *teams, const GPtrArray *lock, const GPtrArray *idle);

/* For tables whose keys are teams, which are equal if their hosts and ids are. */
guint team_hash(const void *team);
gboolean team_equal(const void *left, const void *right);
/* Likewise for spans: their stacks, types and names. */
guint span_hash(const void *span);
gboolean span_equal(const void *left, const void *right);

/* The same span, with references of its own. */
struct span span_copy(const struct span *span);
void span_clear(struct span *span);
void span_set_waker(struct span *span, struct team_id waker, uint64_t woken_ns);

static inline bool span_is(const struct span *span, const char *type)
{
    return strcmp(span->type, type) == 0;
}

static inline bool team_id_equal(const struct team_id *a, const struct team_id *b)
{
    return a->pid == b->pid && a->name == b->name && a->loop == b->loop;
}
