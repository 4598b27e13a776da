/*
 * V8's tables hold numbers in seven bits to a byte, lowest first. The eighth says that more follow.
 */
#pragma once

#include "util/base.h"

struct v8_cursor {
    const GByteArray *table;
    uint64_t at;
};

/* False at the end of the table. */
static inline bool v8_next_number(struct v8_cursor *cursor, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < 64 && cursor->at < cursor->table->len; shift += 7) {
        uint8_t byte = cursor->table->data[cursor->at++];

        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}
