/* The address space of a living process, through /proc and process_vm_readv(). */
#pragma once

#include "process/process.h"
#include "util/maps.h"

extern const struct memory_reader live_memory_reader;
/* The same where no record tells of new mappings, so that each look has to ask. */
extern const struct memory_reader polled_memory_reader;

/* Adds a module that the process has just mapped. It may have exited since. */
void memory_add_mapping(struct process *process, const struct map_line *map);
