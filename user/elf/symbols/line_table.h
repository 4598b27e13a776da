/* One unit's table from addresses to source lines. */
#pragma once

#include <libelf.h>

#include "util/base.h"

struct line_table;

/* Reads the table at `offset` in .debug_line, or NULL if it is damaged. `elf` must outlive it. */
struct line_table *line_table_read(Elf *elf, uint64_t offset, const char *unit_folder);
void line_table_destroy(struct line_table *table);

/* Gives the number of the file, and the line. */
bool line_table_find(const struct line_table *table, uint64_t address, uint64_t *file,
                     uint64_t *line);
/* The path of the file with this number, for the caller to free, or NULL. */
char *line_table_path(const struct line_table *table, uint64_t file);
