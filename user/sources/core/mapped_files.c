/*
 * A core leaves out the pages that the process had not changed since it mapped them from a file:
 * code, constants and unwind information. It does keep the first page of each ELF file, with the
 * build id. A file that was found is used only if it agrees with that page.
 */
#include "sources/core/mapped_files.h"

#include <sys/mman.h>
#include <unistd.h>

#include "sources/core/headers.h"
#include "util/notes.h"

#define MAX_FILES       16384
#define MAX_VDSO_BYTES  (1 << 20)
#define MAX_NOTED_FILES 5
#define DELETED         " (deleted)"

/* Worst first. */
enum match {
    MATCH_MISSING,
    MATCH_DIFFERENT,
    MATCH_UNCHECKED, /* it has no build id, or the core lacks that */
    MATCH_SAME_BUILD,
};

struct mapped_file {
    char *path;
    bool is_elf;
    char build_id[MAX_BUILD_ID_DIGITS + 1]; /* as the core has it */
    enum match match;
    struct root *root; /* where it was found, and */
    char *found_path;  /* under which name */
    bool was_wanted;
    bool is_distrusted;

    /* Where the ELF file has its code, and its end, counted from its first byte in memory. */
    GArray *code; /* of struct area */
    uint64_t span;
    uint64_t loaded_at; /* where that byte is, for the mappings that are being added */
};

struct mapped_files {
    const struct core_file *core;
    const struct dump *dump;
    struct root *host;
    struct root *sysroot;
    GPtrArray *list;     /* of struct mapped_file, by address */
    GHashTable *by_path; /* as the core spells it */
    const struct mapped_file *open_file;
    int open_fd;
};

static void destroy_file(void *data)
{
    struct mapped_file *file = data;

    g_array_unref(file->code);
    g_free(file->found_path);
    g_free(file->path);
    g_free(file);
}

static enum match compare_headers(const struct elf_headers *dumped, const struct elf_headers *found)
{
    if (dumped->build_id[0])
        return strcmp(dumped->build_id, found->build_id) == 0 ? MATCH_SAME_BUILD : MATCH_DIFFERENT;
    if (dumped->count > 0 &&
        (dumped->count != found->count ||
         memcmp(dumped->segments, found->segments, found->count * sizeof *found->segments) != 0))
        return MATCH_DIFFERENT;
    return MATCH_UNCHECKED;
}

static void learn_layout(struct mapped_file *file, const struct elf_headers *headers)
{
    file->is_elf |= headers->is_elf;
    if (file->span)
        return;
    for (size_t i = 0; i < headers->count; i++) {
        const Elf64_Phdr *segment = &headers->segments[i];
        uint64_t start = segment->p_vaddr - headers_base(headers);

        if (segment->p_type != PT_LOAD)
            continue;
        file->span = MAX(file->span, start + segment->p_memsz);
        if (segment->p_flags & PF_X)
            g_array_append_vals(file->code, &(struct area){start, start + segment->p_memsz}, 1);
    }
}

/* What a core has of a file's beginning. */
struct dumped_start {
    const struct core_file *core;
    uint64_t address;
    struct elf_headers headers;
};

static enum match compare_start(const struct dumped_start *dumped, const struct elf_headers *found)
{
    struct elf_headers borrowed;

    if (!dumped->headers.is_elf || dumped->headers.count > 0)
        return compare_headers(&dumped->headers, found);
    headers_in_core_like(&borrowed, dumped->core, dumped->address, found);
    return compare_headers(&borrowed, found);
}

/* Takes the file at this place, if it matches better than any before, and at least as `needed`. */
static void try_place(struct mapped_file *file, const struct dumped_start *dumped,
                      struct root *root, const char *path, enum match needed)
{
    auto_close int fd = file->match < MATCH_UNCHECKED ? root_open(root, path) : -1;
    struct elf_headers found;

    if (fd < 0)
        return;
    headers_of_file(&found, fd);

    enum match match = compare_start(dumped, &found);

    if (match <= file->match || match < needed)
        return;
    file->match = match;
    file->root = root;
    g_free(file->found_path);
    file->found_path = g_strdup(path);
    if (match >= MATCH_UNCHECKED)
        learn_layout(file, &found);
}

static void find_file(const struct mapped_files *files, struct mapped_file *file,
                      const struct dumped_mapping *first)
{
    struct dumped_start dumped = {.core = files->core, .address = first->start};
    g_autofree char *name = g_strconcat("/", basename(file->path), NULL);
    /* Whatever has the name of a deleted file is another file, unless its build id says not. */
    bool is_deleted = g_str_has_suffix(first->path, DELETED);
    enum match needed = MATCH_DIFFERENT;

    if (first->offset == 0)
        headers_in_core(&dumped.headers, files->core, first->start);
    g_strlcpy(file->build_id, dumped.headers.build_id, sizeof file->build_id);
    learn_layout(file, &dumped.headers);
    if (is_deleted && !dumped.headers.is_elf)
        return;
    if (files->sysroot) {
        try_place(file, &dumped, files->sysroot, file->path, needed);
        try_place(file, &dumped, files->sysroot, name, needed);
    }
    if (files->sysroot || (is_deleted && !dumped.headers.build_id[0]))
        needed = MATCH_SAME_BUILD;
    try_place(file, &dumped, files->host, file->path, needed);
}

static void add_file(struct mapped_files *files, const struct dumped_mapping *first)
{
    struct mapped_file *file = g_new0(struct mapped_file, 1);

    file->path = g_strndup(first->path, PATH_MAX);
    if (g_str_has_suffix(file->path, DELETED))
        file->path[strlen(file->path) - strlen(DELETED)] = '\0';
    file->code = g_array_new(false, false, sizeof(struct area));
    find_file(files, file, first);
    g_ptr_array_add(files->list, file);
    g_hash_table_insert(files->by_path, (void *)first->path, file);
}

struct mapped_files *mapped_files_create(const struct core_file *core, const struct dump *dump,
                                         struct root *sysroot)
{
    struct mapped_files *files = g_new(struct mapped_files, 1);

    *files = (struct mapped_files){
        .core = core,
        .dump = dump,
        .host = root_of_host(),
        .sysroot = root_ref(sysroot),
        .list = g_ptr_array_new_with_free_func(destroy_file),
        .by_path = g_hash_table_new(g_str_hash, g_str_equal),
        .open_fd = -1,
    };
    /* Programs and libraries go first, since there may be no room for all the data files. */
    for (int pass = 0; pass < 2; pass++) {
        each_element (const struct dumped_mapping, mapping, dump->mappings) {
            char magic[SELFMAG];
            bool is_due =
                pass > 0 || (mapping->offset == 0 &&
                             core_file_read_memory(core, mapping->start, magic, sizeof magic) &&
                             memcmp(magic, ELFMAG, sizeof magic) == 0);

            if (is_due && files->list->len < MAX_FILES &&
                !g_hash_table_contains(files->by_path, mapping->path))
                add_file(files, mapping);
        }
    }
    return files;
}

void mapped_files_destroy(struct mapped_files *files)
{
    close_fd(&files->open_fd);
    g_hash_table_unref(files->by_path);
    g_ptr_array_unref(files->list);
    root_unref(files->sysroot);
    root_unref(files->host);
    g_free(files);
}

static int open_file(struct mapped_file *file)
{
    file->was_wanted = true;
    return file->match >= MATCH_UNCHECKED ? root_open(file->root, file->found_path) : -1;
}

/* gdb has no segment for a mapping that it leaves out, so the file's own headers must tell. */
static bool is_code(const struct mapped_files *files, struct mapped_file *file,
                    const struct dumped_mapping *mapping)
{
    const struct core_segment *segment = core_file_segment_at(files->core, mapping->start);

    if (mapping->offset == 0 &&
        (!file->loaded_at || mapping->start - file->loaded_at >= file->span))
        file->loaded_at = mapping->start;
    if (segment)
        return segment->flags & PF_X;
    each_element (const struct area, code, file->code) {
        if (file->loaded_at && mapping->start - file->loaded_at < code->end &&
            mapping->end - file->loaded_at > code->start)
            return true;
    }
    return false;
}

/* The vDSO belongs to the kernel that the process ran on, so it is read from the core. */
static void add_vdso(const struct mapped_files *files, struct process *process)
{
    const struct core_segment *segment = core_file_segment_at(files->core, files->dump->vdso);

    if (!segment || segment->dumped_bytes == 0 || segment->dumped_bytes > MAX_VDSO_BYTES)
        return;

    size_t bytes = segment->dumped_bytes;
    g_autofree char *contents = g_malloc(bytes);
    int fd = memfd_create("vdso", MFD_CLOEXEC);

    if (!core_file_read(files->core, segment->offset, contents, bytes) ||
        write(fd, contents, bytes) != (ssize_t)bytes)
        close_fd(&fd);
    process_add_module(process, (struct area){segment->start, segment->end}, 0, 0,
                       image_open(process->images, fd, NULL, "[vdso]"));
}

void mapped_files_add_modules(struct mapped_files *files, struct process *process)
{
    root_unref(process->root);
    process->root = root_ref(files->sysroot ?: files->host);
    g_array_set_size(process->modules, 0);
    each_element (const struct dumped_mapping, mapping, files->dump->mappings) {
        struct mapped_file *file = g_hash_table_lookup(files->by_path, mapping->path);

        if (!file || !is_code(files, file, mapping) || !file->is_elf || !process_has_room(process))
            continue;

        int fd = open_file(file);
        struct image *image =
            image_open(process->images, fd, file->root, fd < 0 ? file->path : file->found_path);

        process_add_module(process, (struct area){mapping->start, mapping->end}, mapping->offset, 0,
                           image);
    }
    add_vdso(files, process);
}

static const struct dumped_mapping *mapping_at(const struct mapped_files *files, uint64_t address)
{
    const GArray *mappings = files->dump->mappings;
    ssize_t index = find_by_start(mappings, address);

    if (index < 0 || address >= g_array_index(mappings, struct dumped_mapping, index).end)
        return NULL;
    return &g_array_index(mappings, struct dumped_mapping, index);
}

static struct mapped_file *file_at(const struct mapped_files *files, uint64_t address)
{
    const struct dumped_mapping *mapping = mapping_at(files, address);

    return mapping ? g_hash_table_lookup(files->by_path, mapping->path) : NULL;
}

/* A page that was dumped and then lost may have been changed, as may one that is writable. */
static bool may_differ_from_file(const struct core_file *core, uint64_t address)
{
    const struct core_segment *segment = core_file_segment_at(core, address);

    return segment && (segment->flags & PF_W || address - segment->start < segment->dumped_bytes);
}

bool mapped_files_read(struct mapped_files *files, uint64_t address, void *buffer, size_t bytes)
{
    const struct dumped_mapping *mapping = mapping_at(files, address);
    struct mapped_file *file = file_at(files, address);

    if (!file || file->is_distrusted || may_differ_from_file(files->core, address))
        return false;
    if (files->open_file != file) {
        close_fd(&files->open_fd);
        files->open_fd = open_file(file);
        files->open_file = file;
    }

    off_t offset = (off_t)(mapping->offset + address - mapping->start);

    return pread(files->open_fd, buffer, bytes, offset) == (ssize_t)bytes;
}

/* The kernel lists even anonymous shared memory as a file. */
bool mapped_files_may_share(const struct mapped_files *files, uint64_t address)
{
    const struct mapped_file *file = file_at(files, address);

    if (file && file->is_elf)
        return false;
    return mapping_at(files, address) || !files->dump->lists_files;
}

void mapped_files_distrust(struct mapped_files *files, uint64_t address)
{
    struct mapped_file *file = file_at(files, address);

    if (file && !file->is_elf)
        file->is_distrusted = true;
}

static void note_unusable(const struct mapped_file *file, GPtrArray *notes)
{
    g_autofree char *wanted = g_strconcat(", with build id ", file->build_id, NULL);

    notes_add(notes, "%s %s, so it was not used. Put the process's own%s%s under --sysroot.",
              file->path,
              file->match == MATCH_MISSING ? "was not found" : "is not the file that the core had",
              file->build_id[0] ? wanted : "", file->build_id[0] ? "," : "");
}

static void note_names(const GPtrArray *files, const char *introduction, GPtrArray *notes)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint i = 0; i < MIN(files->len, MAX_NOTED_FILES); i++)
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "",
                               basename(((struct mapped_file *)files->pdata[i])->path));
    if (files->len > MAX_NOTED_FILES)
        g_string_append_printf(names, " and %u more", files->len - MAX_NOTED_FILES);
    if (files->len > 0)
        notes_add(notes, "%s: %s.", introduction, names->str);
}

void mapped_files_note(const struct mapped_files *files, GPtrArray *notes)
{
    g_autoptr(GPtrArray) unusable = g_ptr_array_new();
    g_autoptr(GPtrArray) unchecked = g_ptr_array_new();
    guint noted = 0;

    each_item (struct mapped_file, file, files->list) {
        if (!file->was_wanted || file->match == MATCH_SAME_BUILD)
            continue;
        if (file->match == MATCH_UNCHECKED)
            g_ptr_array_add(unchecked, file);
        else if (noted++ < MAX_NOTED_FILES)
            note_unusable(file, notes);
        else
            g_ptr_array_add(unusable, file);
    }
    note_names(unusable, "These files too were not found or differ, and were not used", notes);
    note_names(unchecked,
               "The core has no build id for these files, so they were taken to be unchanged",
               notes);
    if (files->list->len == MAX_FILES)
        notes_add(notes, "The core lists %d mapped files or more; the rest were not sought.",
                  MAX_FILES);
    if (!files->dump->lists_files)
        notes_add(notes, "The core does not list its mapped files, as the kernel's do not from "
                         "65,536 mappings on. Only those that the loader knew of were sought.");
}
