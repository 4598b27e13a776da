/* The files that a core's process had mapped, as they are found on this machine. */
#pragma once

#include "process/process.h"
#include "sources/core/dump.h"

struct mapped_files;

/* The core and the dump must outlive it. `sysroot` may be NULL. */
struct mapped_files *mapped_files_create(const struct core_file *core, const struct dump *dump,
                                         struct root *sysroot);
void mapped_files_destroy(struct mapped_files *files);

/* Gives the process its root and its modules. One whose file cannot be used has only a name. */
void mapped_files_add_modules(struct mapped_files *files, struct process *process);
/* Reads what the core has left out, within one page, from the file that was mapped there. */
bool mapped_files_read(struct mapped_files *files, uint64_t address, void *buffer, size_t bytes);
/* Whether the address may be in memory that other processes have too. A core does not say. */
bool mapped_files_may_share(const struct mapped_files *files, uint64_t address);
/* The process may have written at this address, so that no file can stand in for it. */
void mapped_files_distrust(struct mapped_files *files, uint64_t address);
/* Notes the files that are missing or differ, and those that were used without a check. */
void mapped_files_note(const struct mapped_files *files, GPtrArray *notes);
