/* What the agent remembers of consecutive reports, which it calls windows, in bounded memory. */
#pragma once

#include "report/report.h"

#define HISTORY_PERIODS 5

struct history {
    struct report *current; /* the windows of the open period; NULL before the first */
    GPtrArray *periods;     /* the last few that were closed, oldest first */
    struct report *total;   /* lock waits since the start, by command, class and stack */
};

void history_init(struct history *history);
void history_deinit(struct history *history);

/* Takes the window, which must have been trimmed. */
void history_add(struct history *history, struct report *window);
/* Returns the period, which stays the history's. There must have been a window in it. */
const struct report *history_close_period(struct history *history);
/* The closed periods and the open one, as a new report. There must have been a window. */
struct report *history_recent(const struct history *history);

/* Adds the next window to `*sum`, which may be NULL at first, and trims the result. */
void windows_add(struct report **sum, const struct report *window);
/* Keeps the findings and the worst of everything else. A note says if waits were left out. */
void window_trim(struct report *window);
