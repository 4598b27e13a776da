/* The signals that end a session, read from a descriptor. */
#pragma once

#include <signal.h>

#include "util/base.h"

struct signals {
    int fd;
    sigset_t original_mask;
};

/* They stay blocked to the end of the process, so that a second Ctrl-C cannot cut the report. */
bool signals_init(struct signals *signals, GError **error);
void signals_deinit(struct signals *signals);
/* Empties the descriptor. Returns whether one of them asked us to stop. */
bool signals_take(struct signals *signals);
