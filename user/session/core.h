/* --core. There is nothing to watch and no time passes, so it needs no session. */
#pragma once

#include "model/settings.h"
#include "report/report.h"

/* All that can be told from `settings->core`, with a snapshot. */
struct report *core_examine(const struct settings *settings, GError **error);
