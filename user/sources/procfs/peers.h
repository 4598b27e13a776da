/*
 * Which processes on the host share an object with the target. Finding out means reading all of
 * /proc, so answers are kept for a while: the longer the reading took, the longer.
 */
#pragma once

#include "sources/system.h"

/* A new system with only its searches filled in. */
struct system *peers_create(void);
void peers_destroy(struct system *system);
