/* What a report calls a Java lock, which has no symbol and no lasting address. */
#pragma once

#include "runtimes/hotspot/blockers.h"

struct lock_label {
    name_t name;      /* may be NULL */
    uint64_t address; /* tells it from other locks */
};

/* The caller owns the name. */
struct lock_label label_find(struct look *look, struct heap *heap, struct thread *waiter,
                             const struct blocker *blocker);
