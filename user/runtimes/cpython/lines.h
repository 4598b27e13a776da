/*
 * Decodes a code object's co_linetable, which is untrusted. `instruction` counts code units of two
 * bytes. Both return 0 if the instruction has no line.
 */
#pragma once

#include "util/base.h"

/* CPython 3.9, which calls it co_lnotab. */
uint32_t cpython_line_from_steps(const uint8_t *table, size_t bytes, uint32_t first_line,
                                 uint64_t instruction);
/* CPython 3.10. */
uint32_t cpython_line_from_pairs(const uint8_t *table, size_t bytes, uint32_t first_line,
                                 uint64_t instruction);
/* From CPython 3.11. */
uint32_t cpython_line_from_locations(const uint8_t *table, size_t bytes, uint32_t first_line,
                                     uint64_t instruction);
