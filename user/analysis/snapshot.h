/* What can be told from a snapshot alone, whether it is fresh or merged from several reports. */
#pragma once

#include "report/report.h"

/*
 * Joins like groups, replaces the leads that come from comparing threads, marks the idle groups,
 * and puts leads and groups in order. Calling it again changes nothing.
 */
void snapshot_conclude(struct report *report);
