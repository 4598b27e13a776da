/* From parsed JSON to the report's structs, by the tables of schema.h. */
#pragma once

#include "report/report.h"
#include "util/json.h"

/* An error names the value, as in "locks[2].waits: ...", and leaves `report` fit to destroy. */
bool report_decode(struct report *report, const json_t *root, GError **error);
