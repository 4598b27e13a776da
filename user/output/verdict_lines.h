/* The lines in which a verdict is worded. */
#pragma once

#include "util/base.h"

/* Neither text is escaped. */
struct verdict_line {
    const char *label; /* the verdict, such as "BOTTLENECK", and then "Waiting in:" and so on */
    char *text;
};

/* Returns a list of struct verdict_line. */
GArray *verdict_lines_create(void);
void verdict_add_line(GArray *lines, const char *label, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
