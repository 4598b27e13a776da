/* The running system, as /proc shows it. */
#pragma once

#include "sources/system.h"

struct system *live_system_create(void);
void live_system_destroy(struct system *system);
