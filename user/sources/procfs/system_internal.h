/* What the parts of the live system share. */
#pragma once

#include "sources/procfs/memo.h"
#include "sources/system.h"

struct live_system {
    struct system system; /* first, so that one converts to the other */
    struct memo *memo;
    bool withheld; /* a search was refused some process's descriptors */
};

static inline struct memo *memo_of(struct system *system)
{
    return ((struct live_system *)system)->memo;
}
