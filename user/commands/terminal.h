/* What a terminal supports, and a status line on it. */
#pragma once

#include "util/base.h"

/* Whether `fd` is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);
/* The same, unless NO_COLOR is set. */
bool terminal_wants_colour(int fd);

/* A line on standard error that is rewritten in place. It shows only on a terminal. */
struct progress {
    bool shown;
};

void progress_show(struct progress *progress, uint64_t elapsed_ns, uint64_t total_ns);
/* Call it before anything else is printed. */
void progress_hide(struct progress *progress);
