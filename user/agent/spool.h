/* A folder of reports, named by the time of writing, whose oldest make room for the newest. */
#pragma once

#include "agent/courier.h"

/*
 * Creates the folder if need be. Each parcel becomes one file. Files of other names are neither
 * counted nor removed.
 */
struct courier *spool_open(const char *folder, uint64_t max_bytes, GError **error);
