#include "process/process.h"

#include <sys/stat.h>
#include <sys/uio.h>

#include "elf/image_internal.h"
#include "elf/symbols.h"
#include "process/unmapping.h"
#include "util/maps.h"
#include "util/notes.h"

#define MAX_MODULES 8192
/* Other modules may lie between a file's code and its data, in the gaps of a program. */
#define MAX_MODULES_BETWEEN 8

static void clear_module(void *module)
{
    image_unref(((struct module *)module)->image);
}

static GArray *create_modules(void)
{
    GArray *modules = g_array_new(false, false, sizeof(struct module));

    g_array_set_clear_func(modules, clear_module);
    return modules;
}

struct process *process_create(struct process_id id, struct image_cache *images)
{
    static const struct code_reader *const no_readers[] = {NULL};
    struct process *process = g_new0(struct process, 1);

    process->id = id;
    process->live_tid = id.pid;
    process->seen_ns = now_ns();
    process->images = images;
    process->code_readers = no_readers;
    process->modules = create_modules();
    return process;
}

void process_destroy(struct process *process)
{
    g_datalist_clear(&process->attachments);
    g_array_unref(process->modules);
    root_unref(process->root);
    name_unref(process->command);
    place_clear(&process->place);
    g_free(process);
}

void process_set_cgroup(struct process *process, uint64_t id)
{
    if (id == process->cgroup_id)
        return;

    g_autofree char *path = cgroups_path(process->cgroups, id, process->live_tid);

    process->cgroup_id = id;
    place_set(&process->place, path);
}

void process_see(struct process *process, const struct thread_record *record, uint64_t now_ns)
{
    bool is_first = record->tid == process->id.pid;

    process->live_tid = record->tid;
    process->seen_ns = now_ns;
    process->is_current = true;
    root_seen_in(process->root, record->tid);
    unmapping_follow_look(process);
    process->is_target = record->flags & THREAD_TARGET;
    process->inner_pid = record->inner_pid;
    process_set_cgroup(process, record->cgroup_id);
    if (!process->command || (is_first && strcmp(process->command, record->name) != 0))
        name_set(&process->command, record->name);
    if (is_first && !process->forkers_known &&
        (!process->forkers[0] || !(record->flags & THREAD_FORKED))) {
        memcpy(process->forkers, record->forkers, sizeof process->forkers);
        process->forkers_known =
            record->flags & THREAD_FORKERS_KNOWN || !(record->flags & THREAD_FORKED);
    }
}

static int keep_if_inode(int fd, uint64_t inode)
{
    struct stat status;

    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_ino != inode))
        close_fd(&fd);
    return fd;
}

static struct image *open_image(struct process *process, const struct map_line *map)
{
    if (map->inode == 0)
        return image_open_vdso(process->images);

    int fd = keep_if_inode(open_mapped_file(process->live_tid, map->start, map->end), map->inode);

    /* One that entered the target and died unseen has no root; ours serves if it has that inode. */
    if (fd < 0)
        fd =
            keep_if_inode(root_open(process->root ?: process->images->host, map->path), map->inode);
    /* Some overlay and btrfs mounts number one file in two ways. */
    if (fd < 0)
        fd = open_mapped_file(process->live_tid, map->start, map->end);
    return image_open(process->images, fd, process->root, map->path);
}

/* The image is about to be read, and may have to open its file again. */
static void show_way_to_file(const struct process *process, const struct module *module)
{
    struct kept_file *file = module->image->file.kept;

    if (file && !process->ended_ns && !module->is_unmapped)
        kept_file_seen_at(file, process->live_tid, module->area.start, module->area.end);
}

static void mark_unprobed(struct process *process, uint64_t start, uint64_t end)
{
    struct area *area = &process->unprobed;

    *area = (struct area){area->end ? MIN(area->start, start) : start, MAX(area->end, end)};
    process->modules_version++;
}

static bool has_room(const struct process *process)
{
    if (process->modules->len >= MAX_MODULES)
        notes_add(process->images->notes,
                  "Pid %u has made over %d executable mappings; frames in the rest lack names.",
                  process->id.pid, MAX_MODULES);
    return process->modules->len < MAX_MODULES;
}

static void add_module(struct process *process, const struct map_line *map)
{
    GArray *modules = process->modules;

    if (!has_room(process))
        return;

    struct image *image = open_image(process, map);
    struct module module = {map->start,
                            map->end,
                            image_bias(image, map->start, map->offset),
                            image,
                            process->modules_version,
                            map->inode,
                            .area = {map->start, map->end}};
    ssize_t before = find_by_start(modules, module.end - 1);

    while (before >= 0 && g_array_index(modules, struct module, before).end > module.start)
        g_array_remove_index(modules, before--);
    g_array_insert_val(modules, before + 1, module);
    show_way_to_file(process, &module);
    mark_unprobed(process, module.start, module.end);
}

static void refresh_root(struct process *process)
{
    struct root *root = root_of_thread(process->live_tid, process->root, process->images->host);

    if (root) {
        root_seen_in(root, process->live_tid);
        root_unref(process->root);
        process->root = root;
    }
}

bool process_read_maps(struct process *process)
{
    auto_maps maps = maps_open(process->live_tid);
    struct map_line line;

    if (!maps_next(&maps, &line))
        return false;
    refresh_root(process);
    g_array_set_size(process->modules, 0);
    do {
        line.path = root_inner_path(process->root, line.path);
        if (line.executable && (line.inode || strcmp(line.path, "[vdso]") == 0))
            add_module(process, &line);
    } while (maps_next(&maps, &line));
    return true;
}

void process_inherit(struct process *child, const struct process *parent)
{
    root_unref(child->root);
    child->root = root_ref(parent->root);
    g_array_set_size(child->modules, 0);
    each_element (struct module, module, parent->modules) {
        g_array_append_vals(child->modules, module, 1);
        image_ref(module->image);
    }
    child->modules_version = MAX(child->modules_version, parent->modules_version);
    mark_unprobed(child, 0, UINT64_MAX);
}

void process_add_mapping(struct process *process, const struct mapping_record *record)
{
    g_autoptr(GString) path = g_string_new(NULL);
    size_t bytes = MIN(record->path_bytes, sizeof record->path);

    for (size_t at = 0; at < bytes; at++) {
        size_t length = strnlen(record->path + at, bytes - at);

        g_string_prepend_len(path, record->path + at, length);
        g_string_prepend_c(path, '/');
        at += length;
    }
    if (process->modules->len == 0)
        refresh_root(process);
    add_module(process, &(struct map_line){record->start, record->end, record->offset,
                                           .inode = record->inode, .path = path->str});
}

guint process_modules_above(const struct process *process, uint64_t address)
{
    ssize_t index = find_by_start(process->modules, address);

    if (index >= 0 && address < g_array_index(process->modules, struct module, index).end)
        return index;
    return index + 1;
}

const struct module *process_unprobed_modules(const struct process *process, guint *count)
{
    guint first = process_modules_above(process, process->unprobed.start);

    *count = process_modules_above(process, process->unprobed.end) - first;
    return *count ? &g_array_index(process->modules, struct module, first) : NULL;
}

/* What is learnt here about the module is a cache, so callers may hold the process as const. */
static bool can_use(const struct process *process, struct module *module)
{
    if (!process->is_current)
        module->is_due = true;
    else if (unmapping_has_taken((struct process *)process, module))
        return false;
    show_way_to_file(process, module);
    return true;
}

const struct module *process_code_at(const struct process *process, uint64_t address)
{
    ssize_t index = find_by_start(process->modules, address);
    struct module *module =
        index >= 0 ? &g_array_index(process->modules, struct module, index) : NULL;

    return module && address < module->end && can_use(process, module) ? module : NULL;
}

/* A sample's address is given the name that it had, unless something else lies there by now. */
static bool can_name(const struct process *process, struct module *module, uint64_t address)
{
    char byte;

    if (unmapping_has_taken((struct process *)process, module) &&
        process_read(process, address, &byte, 1))
        return false;
    return can_use(process, module);
}

const struct module *process_module_at(const struct process *process, uint64_t address)
{
    ssize_t nearest = find_by_start(process->modules, address);
    ssize_t end = MIN(nearest + 1 + MAX_MODULES_BETWEEN, (ssize_t)process->modules->len);
    struct module *newest = NULL;

    for (ssize_t i = MAX(nearest - MAX_MODULES_BETWEEN, 0); i < end; i++) {
        struct module *module = &g_array_index(process->modules, struct module, i);

        /* Two claim one address only if the older has been unmapped. */
        if (image_contains(module->image, address - module->bias) &&
            (!newest || module->version > newest->version) && can_name(process, module, address))
            newest = module;
    }
    return newest;
}

name_t process_name_at(const struct process *process, uint64_t address)
{
    const struct module *module = process_module_at(process, address);
    struct symbol variable;

    if (!module || !image_variable_at(module->image, address - module->bias, &variable))
        return NULL;

    uint64_t offset = address - module->bias - variable.start;
    name_t plain = demangle(variable.name);
    name_t name = offset ? name_printf("%s+0x%lx", plain, offset) : name_ref(plain);

    name_unref(plain);
    return name;
}

bool process_read(const struct process *process, uint64_t address, void *buffer, size_t bytes)
{
    struct iovec here = {buffer, bytes};
    struct iovec there = {(void *)address, bytes};

    return !process->ended_ns &&
           process_vm_readv(process->live_tid, &here, 1, &there, 1, 0) == (ssize_t)bytes;
}
