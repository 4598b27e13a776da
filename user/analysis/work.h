/* Tells each team's waits for work from its waits inside work. */
#pragma once

#include "report/report.h"

enum stint_use {
    USE_UNDECIDED, /* only while work_judge() runs */
    USE_RUNNING,
    USE_FOR_WORK,
    USE_INSIDE,
    USE_UNMEASURED,
};

/* A span, with what its time was used for. */
struct stint {
    const struct span *span;
    struct squad *squad;
    struct squad *waker; /* that ended most of these waits, or NULL */
    enum stint_use use;
    uint64_t held_up_ns; /* of others' waits for what it seems to hold */
    bool meets_peers;    /* it is in a call that all its peers must make */
    guint depth; /* in calls of the program's own, and then of other code that is no runtime's */
};

/* A team, with its spans judged. */
struct squad {
    const struct team *team;
    name_t rank;           /* of its process, or NULL */
    GArray *stints;        /* of struct stint */
    GPtrArray *neighbours; /* its kin on its host, with itself */
};

/* A report's teams, judged. It borrows from the report. */
struct work {
    GPtrArray *squads;
    uint64_t duration_ns; /* the longest for which any team was watched */
};

struct work work_judge(const struct report *report);
void work_clear(struct work *work);
typedef struct work Work;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Work, work_clear)

uint64_t squad_time(const struct squad *squad, enum stint_use use);
/* All its time but the waits for work. */
uint64_t squad_working_time(const struct squad *squad);
/* Whether they run the same loop of the same program, in one process or in two. */
bool squads_are_kin(const struct squad *a, const struct squad *b);

static inline bool stint_spins(const struct stint *stint)
{
    return stint->use == USE_INSIDE && span_is(stint->span, SPAN_RUNNING);
}

/* Whether its stack has a frame of the program's. */
bool stint_is_programs(const struct stint *stint);
/* Whether it sleeps by the clock, inside a library that the program has called. */
bool stint_is_retry(const struct stint *stint);
/* The innermost frame of a library that the program has called, other than its runtime. */
const struct frame *stack_library_frame(const struct stack *stack);
