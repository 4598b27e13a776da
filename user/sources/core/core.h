/* A core file as a source: one process, at one instant. It reads nothing of any live process. */
#pragma once

#include "process/table.h"
#include "sources/source.h"

struct core;

/* `sysroot`, which may be NULL, is the folder that has the process's files. */
struct core *core_open(const char *path, const char *sysroot, GError **error);
void core_close(struct core *core);

struct source *core_source(struct core *core);
/*
 * Puts the process in a table that reads from the source. This comes before any reading of threads.
 */
struct process *core_load(struct core *core, struct process_table *table);

/* Whether it has every thread that used the memory, and all their stacks. */
bool core_is_whole(const struct core *core);
uint64_t core_written_unix_ns(const struct core *core);
/* What made the core, what it lacks, and which files were in doubt. Call it after the reading. */
void core_add_notes(const struct core *core, GPtrArray *notes);
