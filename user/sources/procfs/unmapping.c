/*
 * Finds the modules that a process has unmapped. No record tells of that, since a tracepoint on
 * munmap() would slow every allocator. Instead /proc is asked about a module when it is used, at
 * most once for each look, and about the others in turn.
 */
#include "sources/procfs/unmapping.h"

#include "util/maps.h"
#include "util/remote.h"

#define TURN_PERIOD_NS NS_PER_S
/* Looks are far apart on a large target, where an errand for each process would be much of each. */
#define TURN_LOOKS 4

/* One errand, however many mappings there are. It misses a mapping that was split. */
static bool is_mapped_as_before(const struct process *process, const struct module *module)
{
    g_autofree char *link =
        mapped_file_link(process->live_tid, module->area.start, module->area.end);
    uint64_t inode = remote_inode_of_link(process->live_tid, link);

    return inode && inode == image_inode(module->image);
}

static bool line_shows(const struct map_line *line, const struct module *module)
{
    const char *slash = strrchr(line->path, '/');

    /* Some overlay and btrfs mounts number one file in two ways. */
    if (line->inode != module->inode &&
        (!slash || strcmp(slash + 1, image_name(module->image)) != 0))
        return false;
    /* A program that has moved its code to huge pages maps only its data from the file. */
    return line->start < module->end || image_contains(module->image, line->start - module->bias);
}

/* Returns how many modules the line shows. */
static guint confirm_by_line(struct process *process, const struct map_line *line, bool *is_shown)
{
    guint count = 0;

    for (ssize_t i = find_by_start(process->modules, line->end - 1); i >= 0; i--) {
        struct module *module = &g_array_index(process->modules, struct module, i);

        if (!is_shown[i] && line_shows(line, module)) {
            is_shown[i] = true;
            module->area = (struct area){line->start, line->end};
            count++;
        }
        if (module->start <= line->start)
            break;
    }
    return count;
}

static void check_all(struct process *process)
{
    g_autofree bool *is_shown = g_new0(bool, process->modules->len);
    auto_maps maps = maps_open(process->live_tid);
    struct map_line line;
    guint shown = 0;

    while (maps_next(&maps, &line))
        shown += line.inode ? confirm_by_line(process, &line, is_shown) : 0;

    /* An exit or an exec takes every module, but the last samples still need them. */
    bool has_ended = shown == 0 || !maps_are_readable(process->live_tid);

    for (guint i = 0; i < process->modules->len; i++) {
        struct module *module = &g_array_index(process->modules, struct module, i);

        module->checked_ns = process->seen_ns;
        if (!has_ended)
            module->is_unmapped = module->inode && !is_shown[i];
    }
}

bool unmapping_has_taken(struct process *process, struct module *module)
{
    if (module->inode && module->checked_ns < process->seen_ns && !process->ended_ns) {
        module->checked_ns = process->seen_ns;
        if (!is_mapped_as_before(process, module))
            check_all(process);
    }
    return module->is_unmapped;
}

static void remove_unmapped(struct process *process)
{
    for (guint i = process->modules->len; i-- > 0;) {
        if (g_array_index(process->modules, struct module, i).is_unmapped) {
            g_array_remove_index(process->modules, i);
            process->modules_version++;
        }
    }
}

void unmapping_follow_look(struct process *process)
{
    GArray *modules = process->modules;

    /* These modules were found gone a look ago, so the samples from their time have come in. */
    remove_unmapped(process);
    process->turn_ns = process->turn_ns ?: process->seen_ns;
    if (modules->len > 0 && ++process->looks_since_turn >= TURN_LOOKS &&
        process->seen_ns >= process->turn_ns + TURN_PERIOD_NS) {
        g_array_index(modules, struct module, process->turn++ % modules->len).is_due = true;
        process->looks_since_turn = 0;
        process->turn_ns = process->seen_ns;
    }
    each_element (struct module, module, modules) {
        if (module->is_due)
            unmapping_has_taken(process, module);
        module->is_due = false;
    }
}
