/* The signals that end a session, read from a descriptor. */
#pragma once

#include <signal.h>

#include "util/base.h"

struct stop_request {
    int signal;            /* 0 for none */
    int sender;            /* a pid; 0 for the kernel, or a process outside our PID namespace */
    bool is_from_terminal; /* so the whole foreground process group got it */
};

struct signals {
    int fd;
    sigset_t original_mask;
};

/*
 * The signals stay blocked to the end of the process, so that a second Ctrl-C cannot cut the
 * report.
 */
bool signals_init(struct signals *signals, GError **error);
void signals_deinit(struct signals *signals);
/* Takes the next signal that asks us to stop. Returns false when none is waiting. */
bool signals_next(struct signals *signals, struct stop_request *request);
/* Whether SIGTERM has come, and has yet to be taken. */
bool signals_are_waiting(void);
