/* The one gate between the ring buffer and the code that indexes tables by what a record says. */
#pragma once

#include "records/ring.h"
#include "util/base.h"

/* Whether the record is as long as its kind needs, its indexes are in range, and its texts end. */
bool record_is_sound(const struct record_header *record, size_t bytes);
