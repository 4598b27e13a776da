/* Runs COMMAND. It is held before its exec until the probes are on it. */
#pragma once

#include <signal.h>

#include "util/base.h"

struct launch {
    int pid; /* 0 without a COMMAND */
    int socket;
    const char *program;
    bool has_ended;
    int status; /* as a shell gives it */
};

bool launch_hold(struct launch *launch, char **command, const sigset_t *signal_mask,
                 GError **error);
bool launch_release(struct launch *launch, GError **error);
/* Notices whether it has ended. */
void launch_poll(struct launch *launch);
/*
 * Sends SIGTERM to `pids`, an array of int that has COMMAND and its descendants, and SIGKILL to
 * those that are still there after a few seconds.
 */
void launch_end(struct launch *launch, const GArray *pids);
/* A COMMAND that is still held exits without having run. */
void launch_deinit(struct launch *launch);
