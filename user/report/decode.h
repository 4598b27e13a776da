/* From parsed JSON to the report's structs, by the tables of schema.h. */
#pragma once

#include "report/report.h"
#include "util/json.h"

/* An error names the value, as in "locks[2].waits: ...", and leaves `report` fit to destroy. */
bool report_decode(struct report *report, const json_t *root, GError **error);
/* Appends element `index` to the report's list `key`. A key that is no field is ignored. */
bool report_decode_element(struct report *report, const char *key, size_t index,
                           const json_t *element, GError **error);
