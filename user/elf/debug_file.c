/* Finds separate debug files where gdb looks for them, but never on the network. */
#include "elf/image_internal.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER             "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES       64
#define MAX_EMBEDDED_DEBUG_BYTES (64 << 20)

static bool open_with_id(const struct image *image, struct root *root, const char *path,
                         const void *id, size_t id_bytes, struct elf_file *file)
{
    const void *found;

    if (!elf_file_open(file, root_open(root, path)))
        return false;
    if (dwelf_elf_gnu_build_id(file->elf, &found) != (ssize_t)id_bytes ||
        memcmp(found, id, id_bytes) != 0) {
        elf_file_close(file);
        return false;
    }
    elf_file_keep(file, image, root, path);
    return true;
}

/* Opens the file with this build id, from the usual folder or else from `path`. */
static bool open_by_id(const struct image *image, const void *id, size_t id_bytes, const char *path,
                       struct elf_file *file)
{
    g_autoptr(GString) by_id = g_string_new(DEBUG_FOLDER "/.build-id/");

    if (id_bytes > MAX_BUILD_ID_BYTES)
        return false;
    for (size_t i = 0; i < id_bytes; i++)
        g_string_append_printf(by_id, "%02x%s", ((const uint8_t *)id)[i], i == 0 ? "/" : "");
    g_string_append(by_id, ".debug");

    /* The host's folder serves containers too; the target chooses nothing but hex digits. */
    return open_with_id(image, image->root, by_id->str, id, id_bytes, file) ||
           open_with_id(image, image->cache->host, by_id->str, id, id_bytes, file) ||
           (path && open_with_id(image, image->root, path, id, id_bytes, file));
}

static bool open_with_checksum(const struct image *image, const char *path, GElf_Word expected,
                               struct elf_file *file)
{
    unsigned char chunk[1 << 16];
    uLong checksum = 0;
    ssize_t got;

    if (!elf_file_open(file, root_open(image->root, path)))
        return false;
    for (off_t at = 0; at < INT32_MAX && (got = pread(file->fd, chunk, sizeof chunk, at)) > 0;
         at += got)
        checksum = crc32(checksum, chunk, got);
    if (checksum == expected)
        elf_file_keep(file, image, image->root, path);
    else
        elf_file_close(file);
    return checksum == expected;
}

static bool open_by_link(struct image *image, const void *id, ssize_t id_bytes)
{
    static const struct {
        const char *prefix;
        const char *subfolder;
    } places[] = {{"/", "."}, {"/", ".debug"}, {DEBUG_FOLDER, "."}};
    g_autofree char *folder = g_path_get_dirname(image->path);
    GElf_Word checksum;
    const char *name = dwelf_elf_gnu_debuglink(image->file.elf, &checksum);

    for (size_t i = 0; name && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path =
            g_build_filename(places[i].prefix, folder, places[i].subfolder, name, NULL);

        /* A link that has the image's own name would find the image, whose build id matches. */
        if (i == 0 && strcmp(name, image->name) == 0)
            continue;
        if (id_bytes > 0 ? open_with_id(image, image->root, path, id, id_bytes, &image->debug_file)
                         : open_with_checksum(image, path, checksum, &image->debug_file))
            return true;
    }
    return false;
}

/* Fedora and its relatives embed the symbols of local functions as a compressed ELF file. */
static void open_embedded(struct image *image)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_section_named(image->file.elf, ".gnu_debugdata", &header);
    Elf_Data *packed = section ? elf_rawdata(section, NULL) : NULL;

    if (!packed)
        return;

    g_autofree uint8_t *unpacked = g_malloc(MAX_EMBEDDED_DEBUG_BYTES);
    auto_close int fd = memfd_create("symbols", MFD_CLOEXEC);
    uint64_t memory_limit = 2ULL * MAX_EMBEDDED_DEBUG_BYTES;
    size_t read = 0;
    size_t bytes = 0;

    if (lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &read, packed->d_size,
                                  unpacked, &bytes, MAX_EMBEDDED_DEBUG_BYTES) == LZMA_OK &&
        write(fd, unpacked, bytes) == (ssize_t)bytes)
        elf_file_open(&image->debug_file, g_steal_fd(&fd));
}

static bool open_separate(struct image *image)
{
    const void *id = NULL;
    ssize_t id_bytes = dwelf_elf_gnu_build_id(image->file.elf, &id);

    return (id_bytes > 0 && open_by_id(image, id, id_bytes, NULL, &image->debug_file)) ||
           open_by_link(image, id, id_bytes);
}

struct elf_file *image_debug_file(struct image *image)
{
    if (!image->debug_file_sought && image->file.elf) {
        auto_loan loan = kept_file_borrow(image->file.kept);

        image->debug_file_sought = true;
        if (!open_separate(image))
            open_embedded(image);
    }
    return &image->debug_file;
}

static bool has_dwarf(struct elf_file *file)
{
    auto_loan loan = kept_file_borrow(file->kept);
    GElf_Shdr header;

    return elf_section_named(file->elf, ".debug_info", &header);
}

struct elf_file *image_dwarf_file(struct image *image)
{
    if (has_dwarf(&image->file) || !image_debug_file(image)->elf)
        return &image->file;
    return &image->debug_file;
}

/* The link is a path, a NUL and a build id. */
static void open_shared(struct image *image, struct elf_file *linking)
{
    auto_loan loan = kept_file_borrow(linking->kept);
    GElf_Shdr header;
    Elf_Data *link =
        elf_getdata(elf_section_named(linking->elf, ".gnu_debugaltlink", &header), NULL);
    const char *path = link ? link->d_buf : NULL;
    size_t path_bytes = path ? strnlen(path, link->d_size) + 1 : 0;

    if (path && path_bytes < link->d_size)
        open_by_id(image, path + path_bytes, link->d_size - path_bytes, path, &image->shared_file);
}

struct elf_file *image_shared_file(struct image *image)
{
    if (!image->shared_file_sought)
        open_shared(image, image_dwarf_file(image));
    image->shared_file_sought = true;
    return &image->shared_file;
}

/* Embedded symbols are read later, from our copy of the image. */
void image_gather_debug_files(struct image *image)
{
    if (!has_dwarf(&image->file)) {
        image->debug_file_sought = open_separate(image);
        if (!image->debug_file_sought)
            return;
    }
    image_shared_file(image);
}
