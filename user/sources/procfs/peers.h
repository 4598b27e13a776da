/* Which processes on the host share an object with the target. Finding out reads all of /proc. */
#pragma once

#include "sources/system.h"

/* Fills in the live system's searches. */
void peers_fill(struct system *system);
