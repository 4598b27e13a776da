#include "sources/core/headers.h"

#include <unistd.h>

#define MAX_NOTES_BYTES  1024
#define FIRST_PAGE_BYTES 4096

/* Either a descriptor, or a core and an address. */
struct origin {
    int fd;
    const struct core_file *core;
    uint64_t start;
};

static bool read_at(const struct origin *origin, uint64_t offset, void *buffer, size_t bytes)
{
    if (origin->core)
        return core_file_read_memory(origin->core, origin->start + offset, buffer, bytes);
    return pread(origin->fd, buffer, bytes, (off_t)offset) == (ssize_t)bytes;
}

uint64_t headers_base(const struct elf_headers *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (headers->segments[i].p_type == PT_LOAD)
            return headers->segments[i].p_vaddr - headers->segments[i].p_offset;
    }
    return 0;
}

static void find_build_id(struct elf_headers *headers, const struct origin *origin,
                          const Elf64_Phdr *segment)
{
    uint64_t offset = origin->core ? segment->p_vaddr - headers_base(headers) : segment->p_offset;
    uint64_t padding = segment->p_align == 8 ? 7 : 3;
    size_t bytes = MIN(segment->p_filesz, MAX_NOTES_BYTES);
    uint8_t notes[MAX_NOTES_BYTES];
    Elf64_Nhdr note;

    if (!read_at(origin, offset, notes, bytes))
        return;
    for (uint64_t at = 0; at + sizeof note <= bytes;) {
        memcpy(&note, notes + at, sizeof note);

        uint64_t id_at = (at + sizeof note + note.n_namesz + padding) & ~padding;

        if (id_at + note.n_descsz > bytes)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + at + sizeof note, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            for (size_t i = 0; i < MIN(note.n_descsz, MAX_BUILD_ID_DIGITS / 2); i++)
                snprintf(headers->build_id + 2 * i, 3, "%02x", notes[id_at + i]);
            return;
        }
        at = (id_at + note.n_descsz + padding) & ~padding;
    }
}

static void read_build_id(struct elf_headers *headers, const struct origin *origin)
{
    for (size_t i = 0; i < headers->count && !headers->build_id[0]; i++) {
        if (headers->segments[i].p_type == PT_NOTE)
            find_build_id(headers, origin, &headers->segments[i]);
    }
}

static void read_headers(struct elf_headers *headers, const struct origin *origin)
{
    Elf64_Ehdr header;

    memset(headers, 0, sizeof *headers);
    headers->is_elf =
        read_at(origin, 0, &header, sizeof header) && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    if (!headers->is_elf || header.e_ident[EI_CLASS] != ELFCLASS64)
        return;

    size_t count = MIN(header.e_phnum, MAX_PROGRAM_HEADERS);
    size_t bytes = count * sizeof *headers->segments;

    /* patchelf may move them to the file's end, and only they can tell where that is mapped. */
    if (origin->core && header.e_phoff > FIRST_PAGE_BYTES - bytes)
        return;
    if (read_at(origin, header.e_phoff, headers->segments, bytes))
        headers->count = count;
    read_build_id(headers, origin);
}

void headers_of_file(struct elf_headers *headers, int fd)
{
    read_headers(headers, &(struct origin){.fd = fd});
}

void headers_in_core(struct elf_headers *headers, const struct core_file *core, uint64_t start)
{
    read_headers(headers, &(struct origin){.core = core, .start = start});
}

void headers_in_core_like(struct elf_headers *headers, const struct core_file *core, uint64_t start,
                          const struct elf_headers *like)
{
    *headers = *like;
    headers->build_id[0] = '\0';
    read_build_id(headers, &(struct origin){.core = core, .start = start});
}
