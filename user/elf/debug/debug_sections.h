/*
 * Prepares a file's DWARF sections for libdw, which would read and unpack them all. Each change is
 * to libelf's copy of the file alone.
 */
#pragma once

#include <elfutils/libdw.h>

#include "elf/files/elf_file.h"

#define MAX_DEBUG_BYTES (1ULL << 30) /* of one file */

/* How much memory the DWARF would take. The file must be borrowed. */
uint64_t debug_sections_bytes(struct elf_file *file);
/* The compressed sections, unpacked, for debug_sections_open(). */
GArray *debug_sections_inflate(struct elf_file *file);
/*
 * Takes `ahead`, such an array or NULL. Adds to `buffers` what must be freed after the result,
 * which may be NULL.
 */
Dwarf *debug_sections_open(struct elf_file *file, GArray *ahead, GPtrArray *buffers);
/* The section .debug_NAME of a file that was opened as above, unpacked; or NULL. */
Elf_Data *debug_section_data(Elf *elf, const char *name);
