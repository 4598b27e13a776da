/* The options of every command that traces. Each group fills a struct settings. */
#pragma once

#include "commands/options.h"
#include "session/settings.h"

extern const struct option_group target_options;  /* -p, --cgroup, -a */
extern const struct option_group tracing_options; /* -d, --deep, --stall, --safepoint */

/* Takes a COMMAND from the operands, and checks that there is exactly one target. */
bool tracing_choose_target(struct settings *settings, const struct operands *operands,
                           GError **error);
