/* The memory of a fake process is the test's own, less the stand-in libraries of the others. */
#include <dlfcn.h>
#include <link.h>
#include <sys/uio.h>
#include <unistd.h>

#include "fake.h"
#include "util/maps.h"

#define LIBRARY_FOLDER "/stand-ins/"

static struct fake *current;

static bool read_memory(const struct process *process G_GNUC_UNUSED, uint64_t address, void *buffer,
                        size_t bytes)
{
    struct iovec here = {buffer, bytes};
    struct iovec there = {(void *)address, bytes};

    /* Under a sanitizer, this catches a read that is too large for its buffer. */
    if (bytes > 0)
        memset(buffer, 0, bytes);
    if (process_vm_readv(getpid(), &here, 1, &there, 1, 0) != (ssize_t)bytes)
        return false;
    if (current->filter_read)
        current->filter_read(address, buffer, bytes);
    return true;
}

/* A runtime's stand-in may be several files, which share a folder. */
static bool is_mapped_by(const struct fake_thread *thread, const char *path)
{
    struct link_map *library;

    if (!strstr(path, LIBRARY_FOLDER))
        return true;
    if (!thread->first->library || dlinfo(thread->first->library, RTLD_DI_LINKMAP, &library) != 0)
        return false;

    g_autofree char *folder = g_path_get_dirname(library->l_name);

    return g_str_has_prefix(path, folder);
}

static bool read_modules(struct process *process)
{
    const struct fake_thread *thread = fake_find(current, process->live_tid);
    auto_maps maps = maps_open(getpid());
    struct map_line line;

    if (!thread)
        return false;
    if (!process->root)
        process->root = root_ref(image_cache_host(process->images));
    g_array_set_size(process->modules, 0);
    while (maps_next(&maps, &line)) {
        if (!line.executable || !line.inode || !is_mapped_by(thread, line.path))
            continue;

        struct image *image =
            image_open(process->images, open_regular_file(line.path), process->root, line.path);

        process_add_module(process, (struct area){line.start, line.end}, line.offset, line.inode,
                           image);
    }
    return true;
}

const struct memory_reader *fake_memory(struct fake *fake)
{
    static const struct memory_reader reader = {.read = read_memory, .read_modules = read_modules};

    current = fake;
    return &reader;
}

void fake_load(struct fake_thread *process, const char *name)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *relative = g_strconcat("../.." LIBRARY_FOLDER, name, NULL);
    g_autofree char *path = g_canonicalize_filename(relative, program);

    process->first->library = dlopen(path, RTLD_NOW);
    if (!process->first->library)
        g_error("%s", dlerror());
    fake_call(process, fake_symbol(process, "start"));
}

void *fake_symbol(const struct fake_thread *thread, const char *name)
{
    void *symbol = dlsym(thread->first->library, name);

    if (!symbol)
        g_error("%s", dlerror());
    return symbol;
}
