/* The defers that the compiler has put in place: where a frame keeps their closures. */
#pragma once

#include "elf/files/image.h"

#define MAX_OPEN_DEFERS 8

/* Offsets count from the frame's stack pointer. */
struct open_defers {
    int count;
    int64_t pending; /* a byte, with a bit for each defer that is still to be run */
    int64_t slots[MAX_OPEN_DEFERS];
};

/*
 * `count` is 0 if the function at the address has none. It may include slots that are never used.
 */
struct open_defers open_defers_at(struct image *image, uint64_t address);
