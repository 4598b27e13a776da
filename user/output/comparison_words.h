/* The verdict on a change in words, which the text and the page both draw. */
#pragma once

#include "report/comparison.h"

/*
 * Returns a list of struct verdict_line. The first label is "BETTER", "WORSE", "SAME" or "UNCLEAR".
 */
GArray *comparison_words(const struct comparison *comparison);
/* "mutex table in fill_slot (table.c:17) < serve". Not escaped; the caller frees it. */
char *comparison_name_bottleneck(const struct bottleneck *bottleneck);
