/* What the JSON-based outputs share. */
#pragma once

#include "model/finding.h"
#include "util/json.h"

/* A string for any bytes, or null for NULL. */
json_t *json_name(const char *text);
/* A finding as a report has it. */
json_t *json_finding(const struct finding *finding);
/* Unix nanoseconds in ISO 8601. */
json_t *json_time(uint64_t unix_ns);
/* Appends `value` in ASCII, so that it cannot steer a terminal either. */
void json_append(GString *out, const json_t *value);
