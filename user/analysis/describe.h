/* Puts a problem into words. Its actors must have their detail. */
#pragma once

#include "analysis/problems.h"

/* Appends the actor, with its wait, to a finding's `threads` or `blocked_behind`. */
struct finding_thread *actor_describe(GPtrArray *list, const struct actor *actor);
struct finding *problem_describe(const struct problem *problem);
