/*
 * Continuous monitoring. The session's reports are cut into windows, on the clock and whenever a
 * request needs fresh figures, and each window feeds the metrics, the history and the recordings.
 */
#pragma once

#include "agent/address.h"
#include "model/settings.h"

struct agent_settings {
    union address address;
    const char *token_file; /* may be NULL */
    const char *spool;      /* may be NULL */
    uint64_t spool_bytes;
    uint64_t period_ns; /* what one report in the spool covers */
    uint64_t max_workloads;
};

/* Runs until the session is over, and returns session_command_status(). */
int agent_run(const struct agent_settings *settings, const struct settings *tracing,
              GError **error);
