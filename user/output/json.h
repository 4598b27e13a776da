/* What the JSON-based outputs share. */
#pragma once

#include <jansson.h>

#include "util/base.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A string for any bytes, or null for NULL. */
json_t *json_name(const char *text);
/* Appends `value` in ASCII, so that it cannot steer a terminal either. */
void json_append(GString *out, const json_t *value, bool indent);
