/* Sentences on what lockbpf could not see. Each is kept once, and their number is bounded. */
#pragma once

#include "util/base.h"

/* An array of name_t. */
GPtrArray *notes_create(void);
void notes_add(GPtrArray *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);
