/* A report's episodes as one line of time: each beginning and each end, in order. */
#pragma once

#include "report/report.h"

struct moment {
    uint64_t unix_ns;
    const struct episode *episode;
    bool is_end; /* or, of an episode that is open, the last that is known of it */
};

/* A story borrows from the report. */
struct story {
    GArray *moments;     /* of struct moment, earliest first */
    guint folded_stalls; /* those of a program that stalls again and again */
};

struct story story_of(const struct report *report, bool folds);
void story_clear(struct story *story);

/* What happened at the end: "was killed by SIGKILL". The caller frees it. */
char *story_describe_end(const struct episode *episode);
