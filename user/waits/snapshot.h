/* Reads what every thread of the target is doing. */
#pragma once

#include "report/report.h"
#include "waits/look.h"

/*
 * Adds a group for each thread and blocked task of the latest look, the leads that need the living
 * process, and the ranks of the report's processes. The report must have its findings.
 */
void snapshot_take(struct look *look, struct report *report);
