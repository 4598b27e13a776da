/* What the JSON-based outputs share. */
#pragma once

#include "util/json.h"

/* A string for any bytes, or null for NULL. */
json_t *json_name(const char *text);
/* Appends `value` in ASCII, so that it cannot steer a terminal either. */
void json_append(GString *out, const json_t *value, bool indent);
