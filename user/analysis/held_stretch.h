/* Which code runs while a lock or a pool's item is held, by where it is taken and released. */
#pragma once

#include "report/team.h"

/* Whether `stack` comes after the `wait` has ended, and before what it waited for is given up. */
bool held_stretch_has(const struct span *wait, const struct stack *stack);

static inline bool frames_share_function(const struct frame *a, const struct frame *b)
{
    return a->function == b->function && a->module == b->module;
}
