/* All the processes that we know, kept up to date from the kernel's records and from looks. */
#pragma once

#include "process/process.h"

struct process_table {
    struct image_cache *images;
    struct cgroups *cgroups;
    const struct code_reader *const *code_readers;
    GHashTable *processes; /* by process_key() */
};

void process_table_init(struct process_table *table, const struct code_reader *const *code_readers,
                        GPtrArray *notes);
void process_table_deinit(struct process_table *table);

struct process *process_table_find(const struct process_table *table, struct process_id id);
/* A process that is new to the table is read from /proc, through its thread `tid`. */
struct process *process_table_get(struct process_table *table, struct process_id id, int tid);
/* Takes in any record but a sample. */
void process_table_apply(struct process_table *table, const struct record_header *record);
void process_table_remove(struct process_table *table, struct process_id id);
