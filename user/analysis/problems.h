/* Sorts the threads of one look into problems, so that one cause is one problem. */
#pragma once

#include "model/actor.h"

/* It borrows its threads from the look. */
struct problem {
    enum finding_kind kind;
    char *identity;     /* the same at every look for as long as the problem lasts */
    GPtrArray *members; /* of struct thread; of a stall, the waiters and then the holders */
    guint waiters;      /* how many of the members wait for the problem's locks */
    GPtrArray *behind;  /* of struct thread */
    uint64_t lasted_ns;
};

void problem_destroy(struct problem *problem);
bool problem_touches_target(const struct problem *problem);
/* Equal at two looks only if no waiter ran between them and no holder changed. To be freed. */
char *problem_fingerprint(const struct problem *problem);
/* The identity of a stall on what this wait is for. To be freed. */
char *stall_identity(const struct wait *wait);

struct triage;

/* `threads` is an array of struct thread. */
struct triage *triage_create(const GPtrArray *threads);
void triage_destroy(struct triage *triage);

/* An array of struct problem: the deadlocks and abandoned locks that this look alone suggests. */
GPtrArray *triage_find_suspects(struct triage *triage);
/* Fills in `behind` for these problems, and keeps all their threads out of any stall. */
void triage_claim(struct triage *triage, const GPtrArray *problems);
/* An array of struct problem, among the threads that are left. */
GPtrArray *triage_find_stalls(struct triage *triage, uint64_t stall_ns);
