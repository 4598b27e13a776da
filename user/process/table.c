#include "process/table.h"

void process_table_init(struct process_table *table, const struct code_reader *const *code_readers,
                        GPtrArray *notes)
{
    table->code_readers = code_readers;
    table->images = image_cache_create(notes);
    table->cgroups = cgroups_open();
    table->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_destroy);
}

void process_table_deinit(struct process_table *table)
{
    g_hash_table_unref(table->processes);
    image_cache_destroy(table->images);
    cgroups_close(table->cgroups);
}

struct process *process_table_find(const struct process_table *table, struct process_id id)
{
    return g_hash_table_lookup(table->processes, process_key(id));
}

static struct process *find_or_add(struct process_table *table, struct process_id id)
{
    struct process *process = process_table_find(table, id);

    if (!process) {
        process = process_create(id, table->images);
        process->cgroups = table->cgroups;
        process->code_readers = table->code_readers;
        g_hash_table_insert(table->processes, process_key(id), process);
    }
    return process;
}

struct process *process_table_get(struct process_table *table, struct process_id id, int tid)
{
    struct process *process = process_table_find(table, id);

    if (!process) {
        process = find_or_add(table, id);
        process->live_tid = tid;
        process_read_maps(process);
    }
    return process;
}

void process_table_remove(struct process_table *table, struct process_id id)
{
    g_hash_table_remove(table->processes, process_key(id));
}

/* The child's first thread goes on as the forker, and as whoever the forker went on from. */
static void note_forker(struct process *child, const struct process *parent,
                        const struct process_record *record)
{
    memset(child->forkers, 0, sizeof child->forkers);
    child->forkers[0] = record->forker;
    child->forkers_known = !record->forker_is_first;
    if (record->forker_is_first && parent) {
        memcpy(child->forkers + 1, parent->forkers, sizeof child->forkers - sizeof *child->forkers);
        child->forkers_known = parent->forkers_known && !parent->forkers[MAX_FORKERS - 1];
    }
}

static void begin_process(struct process_table *table, const struct process_record *record)
{
    struct process *parent = process_table_find(table, record->parent);
    struct process *process = find_or_add(table, record->header.process);

    process->is_target = true;
    process_set_cgroup(process, record->cgroup_id);
    name_set(&process->command, record->name);
    if (record->header.kind == RECORD_FORK) {
        note_forker(process, parent, record);
        if (parent && parent->is_target)
            process_inherit(process, parent);
        else
            process_read_maps(process);
        return;
    }
    process->forkers_known = true;
    if (parent && parent != process) {
        process->root = process->root ?: root_ref(parent->root);
        parent->ended_ns = now_ns();
        parent->was_replaced = true;
    }
}

void process_table_apply(struct process_table *table, const struct record_header *record)
{
    struct process *process;

    switch (record->kind) {
    case RECORD_FORK:
    case RECORD_EXEC:
        begin_process(table, (const struct process_record *)record);
        break;
    case RECORD_EXIT:
        process = process_table_find(table, record->process);
        if (process)
            process->ended_ns = now_ns();
        break;
    case RECORD_MAPPING:
        process_add_mapping(process_table_get(table, record->process, record->tid),
                            (const struct mapping_record *)record);
        break;
    default:
        break;
    }
}
