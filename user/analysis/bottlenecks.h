/* The verdict on a report's working time. */
#pragma once

#include "report/report.h"

/*
 * Works out the report's workload and bottlenecks from its teams. Without any, it changes nothing.
 */
void bottlenecks_conclude(struct report *report);
