/* Sorts the actors of one look into problems, so that one cause is one problem. */
#pragma once

#include "model/actor.h"

/* A problem borrows its actors from the look. */
struct problem {
    enum finding_kind kind;
    char *identity;     /* the same at every look for as long as the problem lasts */
    GPtrArray *members; /* of struct actor; of a stall, the waiters and then the holders */
    guint waiters;      /* how many of the members wait for the problem's locks */
    GPtrArray *behind;  /* of struct actor */
    uint64_t lasted_ns;
};

void problem_destroy(struct problem *problem);
bool problem_touches_target(const struct problem *problem);
/* Equal at two looks only if no waiter ran between them and no holder changed. To be freed. */
char *problem_fingerprint(const struct problem *problem);
/* The identity of a stall on what this wait is for. To be freed. */
char *stall_identity(const struct wait *wait);

struct problem_search;

/* `actors` is an array of struct actor. */
struct problem_search *problem_search_create(const GPtrArray *actors);
void problem_search_destroy(struct problem_search *search);

/* The next two give the caller an array of struct problem, and each of them to destroy. */

/* The deadlocks and abandoned locks that this look alone suggests. */
GPtrArray *problem_search_suspects(struct problem_search *search);
/* Fills in `behind` for these problems, and keeps all their actors out of any stall. */
void problem_search_claim(struct problem_search *search, const GPtrArray *problems);
/* The stalls among the actors that are left. */
GPtrArray *problem_search_stalls(struct problem_search *search, uint64_t stall_ns);
