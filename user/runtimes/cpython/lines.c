#include "runtimes/cpython/lines.h"

#define PAIR_NO_LINE 0x80

/* The first byte of a location has this bit, four bits of its form, and three of its length. */
#define LOCATION_START 0x80

enum location_form {
    LOCATION_ONE_LINE = 10, /* and the next two: 0, 1 or 2 lines on. Below it, the same line */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

uint32_t cpython_line_from_steps(const uint8_t *table, size_t bytes, uint32_t first_line,
                                 uint64_t instruction)
{
    uint32_t line = first_line;
    uint64_t start = 0;

    for (size_t i = 0; i + 1 < bytes; i += 2) {
        start += table[i];
        if (instruction < start / 2)
            break;
        line += (int8_t)table[i + 1];
    }
    return line;
}

uint32_t cpython_line_from_pairs(const uint8_t *table, size_t bytes, uint32_t first_line,
                                 uint64_t instruction)
{
    uint32_t line = first_line;
    uint64_t end = 0;

    for (size_t i = 0; i + 1 < bytes; i += 2) {
        bool has_line = table[i + 1] != PAIR_NO_LINE;

        end += table[i];
        line += has_line ? (int8_t)table[i + 1] : 0;
        if (instruction < end / 2)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits a byte, the lowest first. The lowest of all is the sign. */
static int32_t read_signed(const uint8_t *at, const uint8_t *end)
{
    uint32_t value = 0;

    for (int shift = 0; at < end && shift < 32; at++, shift += 6) {
        value |= (uint32_t)(*at & 0x3f) << shift;
        if (!(*at & 0x40))
            break;
    }
    return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

uint32_t cpython_line_from_locations(const uint8_t *table, size_t bytes, uint32_t first_line,
                                     uint64_t instruction)
{
    uint32_t line = first_line;
    uint64_t end = 0;

    for (size_t i = 0; i < bytes; i++) {
        int form = table[i] >> 3 & 0xf;

        if (!(table[i] & LOCATION_START))
            continue;
        if (form == LOCATION_NO_COLUMNS || form == LOCATION_LONG)
            line += read_signed(table + i + 1, table + bytes);
        else if (form >= LOCATION_ONE_LINE && form != LOCATION_NONE)
            line += form - LOCATION_ONE_LINE;
        end += (table[i] & 7) + 1;
        if (instruction < end)
            return form == LOCATION_NONE ? 0 : line;
    }
    return 0;
}
