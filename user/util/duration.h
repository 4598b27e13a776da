/* Lengths of time, as people type and read them. */
#pragma once

#include "util/base.h"

/* Parses "10", "1.5s", "500ms", "20us", "2m" or "1h". A bare number is seconds; zero is refused. */
bool duration_parse(const char *text, uint64_t *ns);

struct duration_text {
    char text[24];
};

/* "812 ms", "14.7 s", "3 min 20 s": `duration_format(ns).text` lives to the end of a statement. */
struct duration_text duration_format(uint64_t ns);
