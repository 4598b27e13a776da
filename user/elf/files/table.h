/*
 * Reads an ELF file's tables a piece at a time. libelf would keep each one whole for as long as the
 * file is open, and libtorch has 73 MB of names alone, of which a report needs a few hundred.
 */
#pragma once

#include "elf/files/elf_file.h"

#define TABLE_CHUNK_BYTES (48 << 10)

/* Goes through entries of one size. The file must be borrowed meanwhile. */
struct table_cursor {
    const struct elf_file *file;
    uint64_t offset;
    uint64_t bytes_left;
    size_t chunk_at;
    size_t chunk_bytes;
    char chunk[TABLE_CHUNK_BYTES];
};

void table_cursor_init(struct table_cursor *cursor, const struct elf_file *file,
                       const GElf_Shdr *section);
bool table_cursor_next(struct table_cursor *cursor, void *entry, size_t bytes);

struct string_table {
    const struct elf_file *file;
    uint64_t offset;
    uint64_t bytes;
    char *whole;       /* a small table is kept, so that it outlasts a file that goes away */
    GHashTable *taken; /* otherwise, an offset to the string that was read there */
};

/* The names of a table of symbols. The file must be borrowed, and must outlive the strings. */
void string_table_init(struct string_table *strings, const struct elf_file *file,
                       const GElf_Shdr *symbols);
void string_table_deinit(struct string_table *strings);
/* The string lasts as long as the table. NULL if it is empty or cannot be read. */
const char *string_table_at(struct string_table *strings, uint32_t offset);
/* Reads all of it, for a search by name. */
void string_table_load(struct string_table *strings);
