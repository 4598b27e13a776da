/* What grouping and the detectors share. */
#pragma once

#include "report/report.h"

static inline bool may_have_waited_long(const struct snapshot_thread *thread)
{
    return thread->blocked_ns >= LONG_WAIT_NS || thread->is_age_unknown;
}

/* A thread, and the group that says what it is doing. */
struct member {
    const struct snapshot_group *group;
    const struct snapshot_thread *thread;
};

/* Lists of elements, one for each key, in the order in which their keys first came. */
struct partition {
    GPtrArray *parts; /* of GArray */
    GHashTable *by_key;
    size_t element_size;
};

struct partition partition_create(size_t element_size);
void partition_clear(struct partition *partition);
/* Copies the element. */
void partition_add(struct partition *partition, const char *key, const void *element);

typedef struct partition Partition;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Partition, partition_clear)

static inline const struct member *first_member(const GArray *members)
{
    return (const struct member *)members->data;
}

/* Appends text that is equal for two frames of one call, in any process of the same program. */
void key_add_frame(GString *key, const struct frame *frame, bool with_position);

/*
 * The function that a thread is in, the program's own if it can be; or NULL. `stack` may be NULL.
 */
name_t site_of_stack(const struct stack *stack);
/* The outermost frame of the program's own code, or NULL. `stack` may be NULL. */
const struct frame *origin_of(const struct stack *stack);

/*
 * "in read_shard", with as much as it takes to tell that from where `other` is: "in receive from
 * main (ring.c:12)". The caller frees it.
 */
char *contrast_place(const struct snapshot_group *group, const struct snapshot_group *other);
