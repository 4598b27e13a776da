/*
 * A deadlock or an abandoned lock says that its actors will never go on. A review collects what
 * then became of each, and tells whether the finding was wrong.
 */
#pragma once

#include "model/finding.h"

enum fate {
    FATE_OPEN,      /* the actor may still be in its wait */
    FATE_WENT_ON,   /* the wait ended, and the actor ran on or exited */
    FATE_CUT_SHORT, /* another thread made its process exit, with the actor still waiting */
    FATE_KILLED,    /* a signal ended its process, or told it to stop */
    FATE_UNKNOWN,   /* it has gone, and nothing shows how */
};

/* Whoever can see the target. Each actor is a member of a finding. */
struct witness {
    /* Told of each actor once its finding is confirmed, while the actor still waits. */
    void (*watch)(void *context, const struct finding_thread *actor);
    /* `stuck_ns` is the last look that had the actor in the finding. */
    enum fate (*find_fate)(void *context, const struct finding_thread *actor, uint64_t stuck_ns);
    void *context;
};

struct review;

struct review *review_create(const struct finding *finding);
void review_destroy(struct review *review);

/* Notes that another thread ended this wait, if a member of the finding had it. */
void review_note_release(struct review *review, int waiter, uint64_t address, int releaser);
/*
 * Asks the witness about the actors, unless the finding `stands` and none of them was released.
 * Returns why the finding was wrong, as a sentence that the caller frees, or else NULL.
 */
char *review_refute(struct review *review, const struct witness *witness, uint64_t stuck_ns,
                    bool stands);
