#include "sources/procfs/memory.h"

#include <errno.h>

#include "elf/files/file_access.h"
#include "sources/procfs/unmapping.h"
#include "util/procfs.h"
#include "util/remote.h"

static int keep_if_inode(int fd, uint64_t inode)
{
    struct stat status;

    if (fd >= 0 && (!file_status(fd, &status) || status.st_ino != inode))
        close_fd(&fd);
    return fd;
}

/*
 * Only root may open the links in map_files, but the process's owner may read them. They tell
 * whether the path still leads to the mapped file. A program can be opened even if it does not.
 */
static int open_without_privilege(const struct process *process, const struct map_line *map)
{
    g_autofree char *link = mapped_file_link(process->live_tid, map->start, map->end);
    g_autofree char *path = remote_read_link(process->live_tid, link);
    g_autofree char *program_link = g_strdup_printf("/proc/%d/exe", process->live_tid);
    g_autofree char *program = g_file_read_link(program_link, NULL);

    if (!path)
        return -1;
    if (g_strcmp0(path, program) == 0)
        return open_regular_file(program_link);
    return g_str_has_suffix(path, " (deleted)") ? -1 : root_open(process->root, map->path);
}

static struct image *open_image(struct process *process, const struct map_line *map)
{
    if (map->inode == 0)
        return image_open_vdso(process->images);

    int fd = keep_if_inode(open_mapped_file(process->live_tid, map->start, map->end), map->inode);

    /* One that entered the target and died unseen has no root; ours serves if it has that inode. */
    if (fd < 0)
        fd = keep_if_inode(root_open(process->root ?: image_cache_host(process->images), map->path),
                           map->inode);
    /* Some overlay and btrfs mounts number one file in two ways. */
    if (fd < 0)
        fd = open_mapped_file(process->live_tid, map->start, map->end);
    if (fd < 0)
        fd = open_without_privilege(process, map);
    return image_open(process->images, fd, process->root, map->path);
}

/* An image is shared only if it is surely the mapped file, and whole. */
static struct image *find_image(struct process *process, const struct map_line *map)
{
    GHashTable *shared = image_cache_shared(process->images);

    if (!shared || !process->root || !map->inode)
        return open_image(process, map);

    g_autofree char *key = g_strdup_printf("%p %" PRIx64 " %" PRIx64 " %s", (void *)process->root,
                                           map->device, map->inode, map->path);
    struct image *image = g_hash_table_lookup(shared, key);

    if (image && !image_needs_reopening(image))
        return image_ref(image);
    image = open_image(process, map);
    if (image_inode(image) == map->inode)
        g_hash_table_replace(shared, g_steal_pointer(&key), image_ref(image));
    return image;
}

static void add_module(struct process *process, const struct map_line *map)
{
    if (process_has_room(process))
        process_add_module(process, (struct area){map->start, map->end}, map->offset, map->inode,
                           find_image(process, map));
}

static void refresh_root(struct process *process)
{
    struct root *root =
        root_of_thread(process->live_tid, process->root, image_cache_host(process->images));

    if (root) {
        root_seen_in(root, process->live_tid);
        root_unref(process->root);
        process->root = root;
    }
}

/* Once ids have wrapped, the thread that is listed first may be one that lives for a moment. */
static void choose_lasting_thread(struct process *process)
{
    int pid = (int)process->id.pid;

    if (process->live_tid != pid && (procfs_is_alive(pid) || !procfs_is_alive(process->live_tid)))
        process->live_tid = procfs_living_thread(pid) ?: process->live_tid;
}

static bool read_modules(struct process *process)
{
    choose_lasting_thread(process);

    auto_maps maps = maps_open(process->live_tid);
    struct map_line line;

    if (!maps_next(&maps, &line)) {
        process->lacks_reads |= remote_is_held_up(process->live_tid);
        return false;
    }
    refresh_root(process);
    g_array_set_size(process->modules, 0);
    do {
        line.path = root_inner_path(process->root, line.path);
        if (line.executable && (line.inode || strcmp(line.path, "[vdso]") == 0))
            add_module(process, &line);
    } while (maps_next(&maps, &line));
    return true;
}

void memory_add_mapping(struct process *process, const struct map_line *map)
{
    if (process->modules->len == 0)
        refresh_root(process);
    add_module(process, map);
}

/* Callers hold the process as const, and this is only a reminder to read it again. */
static bool remember_if(const struct process *process, bool is_held_up)
{
    ((struct process *)process)->lacks_reads |= is_held_up;
    return is_held_up;
}

static bool read_memory(const struct process *process, uint64_t address, void *buffer, size_t bytes)
{
    errno = 0;

    bool has_read = remote_read(process->live_tid, address, buffer, bytes);

    remember_if(process, !has_read && errno == ETIMEDOUT);
    return has_read;
}

static size_t read_pages(const struct process *process, const uint64_t *addresses, size_t count,
                         void *buffer)
{
    G_STATIC_ASSERT(PAGE_BYTES == REMOTE_PAGE_BYTES && PAGES_AT_ONCE <= MAX_REMOTE_PAGES);
    return remote_read_pages(process->live_tid, addresses, count, buffer);
}

static size_t read_pieces(const struct process *process, const struct iovec *pieces, size_t count,
                          void *buffer)
{
    return remote_read_pieces(process->live_tid, pieces, count, buffer);
}

static bool is_held_up(const struct process *process, bool tries)
{
    int tid = process->live_tid;

    return remember_if(process, tries ? !remote_answers(tid) : remote_is_held_up(tid));
}

static bool lacks_files(const struct process *process)
{
    each_element (const struct module, module, process->modules) {
        if (image_needs_reopening(module->image))
            return true;
    }
    return false;
}

/* Something that was held up has answered, and it may be what the process was waiting for. */
static void follow_recovery(struct process *process)
{
    if (process->recoveries == errands_recoveries() || is_held_up(process, false))
        return;
    process->recoveries = errands_recoveries();
    if (!process->lacks_reads && !lacks_files(process))
        return;
    process->lacks_reads = false;
    process->renewed_ns = process->seen_ns;
    process_read_maps(process);
}

static void follow_look(struct process *process)
{
    choose_lasting_thread(process);
    root_seen_in(process->root, process->live_tid);
    follow_recovery(process);
    unmapping_follow_look(process);
}

static char *read_arguments(const struct process *process, size_t max_bytes, size_t *bytes)
{
    char *strings = remote_read_file(process->live_tid, "cmdline", bytes);

    *bytes = MIN(*bytes, max_bytes);
    return strings;
}

const struct memory_reader live_memory_reader = {
    .read = read_memory,
    .read_modules = read_modules,
    .follow_look = follow_look,
    .has_unmapped = unmapping_has_taken,
    .read_pages = read_pages,
    .read_pieces = read_pieces,
    .is_held_up = is_held_up,
    .read_arguments = read_arguments,
};

static const char CODE_SIZE[] = "code size"; /* a process's attachment */

/* The size comes first, so that whatever is mapped during the read changes it. */
static bool read_size_and_modules(struct process *process)
{
    choose_lasting_thread(process);

    char *size = procfs_status(process->live_tid, "VmLib");

    g_datalist_set_data_full(&process->attachments, CODE_SIZE, size, size ? g_free : NULL);
    return read_modules(process);
}

/* The modules are read again when the size of the process's code changes, or one has gone. */
static void poll_modules(struct process *process)
{
    unsigned version = process->modules_version;

    follow_look(process);

    g_autofree char *size = procfs_status(process->live_tid, "VmLib");

    if (g_strcmp0(size, g_datalist_get_data(&process->attachments, CODE_SIZE)) != 0 ||
        version != process->modules_version)
        read_size_and_modules(process);
}

const struct memory_reader polled_memory_reader = {
    .read = read_memory,
    .read_modules = read_size_and_modules,
    .follow_look = poll_modules,
    .has_unmapped = unmapping_has_taken,
    .read_pages = read_pages,
    .read_pieces = read_pieces,
    .is_held_up = is_held_up,
    .read_arguments = read_arguments,
};
