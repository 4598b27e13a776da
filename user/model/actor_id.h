/* Who an actor is, and what it is called. One identity serves the look, the graph and reports. */
#pragma once

#include "util/base.h"

/*
 * A thread is known by its tid, and its `pid` may be 0 where only the tid was read. A task moves
 * from thread to thread, so it is known by its process and its address.
 */
#define ACTOR_ID_MEMBERS                                                                           \
    int pid;                                                                                       \
    int tid;      /* of a task: the thread that it is on, or else began on */                      \
    uint64_t task /* the task's address; 0 for a thread */

struct actor_id {
    ACTOR_ID_MEMBERS;
};

/* Gives a structure an identity, which it has both whole, as `id`, and member by member. */
#define ACTOR_ID                                                                                   \
    union {                                                                                        \
        struct actor_id id;                                                                        \
        struct {                                                                                   \
            ACTOR_ID_MEMBERS;                                                                      \
        };                                                                                         \
    }

/* For tables and sorted arrays of struct actor_id. */
guint actor_id_hash(const void *data);
gboolean actor_id_equal(const void *left, const void *right);
int actor_id_compare(const void *left, const void *right);
/* An empty array of struct actor_id. */
GArray *actor_ids_create(void);

/* An actor's label, returned by value, which lives to the end of the statement. */
struct actor_words {
    char text[256];
};

/* "thread" or "task". */
const char *actor_noun(struct actor_id id);
/* What follows the noun: "42" or "0x7f40". */
struct actor_words actor_number(struct actor_id id);
/* Returns `name`, or NULL if it only repeats the noun and the number, as a nameless task's does. */
name_t actor_own_name(struct actor_id id, name_t name);
/* "thread 42 (payer)" or "task 0x7f40". `name` may be NULL. */
struct actor_words actor_label(struct actor_id id, name_t name);
/* The label for lists, in which a bare number is a thread: "42 (payer)" or "task 0x7f40". */
struct actor_words actor_mention(struct actor_id id, name_t name);
