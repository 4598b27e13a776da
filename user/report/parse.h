/* From a report's text to its structs, in little more memory than the two take. */
#pragma once

#include "report/report.h"
#include "util/json.h"

struct text {
    const char *bytes;
    size_t size;
};

size_t parse_skip_space(struct text text, size_t at);
/* Passes the array or object at `at`. `*depth` stays above 0 if it is too deep or never closed. */
size_t parse_skip_brackets(struct text text, size_t at, int *depth);
size_t parse_line_at(struct text text, size_t at);

/* The JSON of an object, but with its long lists empty. */
json_t *parse_outline(struct text text, GError **error);
/* Appends the elements of those lists to the report that was decoded from the outline. */
bool parse_long_lists(struct text text, struct report *report, GError **error);
