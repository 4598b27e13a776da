/* Reads a function's code, to tell whether a frame of it stands between a lock and its unlock. */
#pragma once

#include "process/trace.h"

/* The functions that take and release a lock, whose address is their first argument. */
struct protocol {
    const char *acquire[2];
    const char *release[2];
};

enum region {
    REGION_NONE,
    REGION_OF_SOME_LOCK, /* the code computes the lock's address */
    REGION_OF_THIS_LOCK,
};

/* Every path from the function's start to the frame must have taken the lock, and kept it. */
enum region region_of(struct process *process, const struct trace_frame *frame,
                      const struct protocol *protocol, uint64_t lock);
