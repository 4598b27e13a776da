/* Finds a JVM's virtual threads, which are only objects to it. */
#pragma once

#include "runtimes/hotspot/heap.h"

enum virtual_state {
    VIRTUAL_OTHER, /* it has a carrier or is changing state, or the object is no virtual thread */
    VIRTUAL_READY, /* it needs only a carrier */
    VIRTUAL_PARKED,
    VIRTUAL_PARKED_TIMED,
    VIRTUAL_BLOCKED, /* on a monitor */
    VIRTUAL_WAITING, /* in Object.wait() */
    VIRTUAL_WAITING_TIMED,
    VIRTUAL_ENDED,
};

struct virtual_thread {
    uint64_t id; /* Java's, which lasts although the object moves */
    uint64_t object;
};

/* The process owns it. Each listing replaces what it has. */
struct virtuals {
    struct heap heap; /* opened for the listing, so heap_is_unmoved() tells whether that is good */
    GArray *threads;  /* of struct virtual_thread, by id */
    GArray *lockers;  /* those of them that had locked an object which had no monitor */
    uint64_t listed_ns;
    uint64_t look_ns;

    bool has_sought_class;
    uint64_t thread_class;
    uint64_t containers_class;
    uint64_t root_class;
    bool knows_states;
    uint8_t states[256]; /* of enum virtual_state, by the JDK's number */
};

/* Cheap but for the first time. */
bool virtuals_are_used(const struct hotspot *jvm);
/* Whether the last listing lacked the threads that were started outside any container. */
bool virtuals_are_untracked(const struct hotspot *jvm);

/* Each of these three is NULL if a collection is in the way. */
struct virtuals *virtuals_list(const struct hotspot *jvm);
/* The last listing, or a new one if objects may have moved since. */
struct virtuals *virtuals_current(const struct hotspot *jvm);
/* The same, or NULL if it is too soon to pay for a new one. */
struct virtuals *virtuals_if_affordable(const struct hotspot *jvm);
/* The object of the thread with this id, or 0. */
uint64_t virtuals_find(const struct virtuals *virtuals, uint64_t id);

enum virtual_state virtual_state(struct heap *heap, uint64_t thread);
/* The thread's name, or "virtual thread #31". The caller owns it. */
name_t virtual_name(struct heap *heap, uint64_t thread);
/* The set of the threads that were forked in a scope, or 0. */
uint64_t virtual_scope_threads(struct heap *heap, uint64_t scope);
