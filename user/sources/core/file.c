#include "sources/core/file.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/core_notes.h"

#define MAX_SEGMENTS      (1 << 21) /* twice the highest vm.max_map_count of any distribution */
#define MAX_NOTE_SEGMENTS 16
#define SEGMENTS_PER_READ 256

#define COREDUMPCTL "; for one that systemd kept, use `coredumpctl dump -o FILE`"

/* What people have in place of a core. */
static const struct {
    const char *magic;
    const char *clause;
} lookalikes[] = {
    {"\x28\xb5\x2f\xfd", "it is compressed. Unpack it with `zstd -d`" COREDUMPCTL},
    {"\x04\x22\x4d\x18", "it is compressed. Unpack it with `lz4 -d`" COREDUMPCTL},
    {"\3757zXZ", "it is compressed. Unpack it with `xz -d`" COREDUMPCTL},
    {"\x1f\x8b", "it is compressed. Unpack it with `gzip -d`"},
    {"BZh", "it is compressed. Unpack it with `bzip2 -d`"},
    {"ProblemType:", "it is a report of apport's. `apport-unpack REPORT FOLDER` leaves its core "
                     "in FOLDER/CoreDump"},
    {"MDMP", "it is a minidump. Breakpad's `minidump-2-core` makes a core of it"},
};

static const char *processor_name(uint16_t machine)
{
    switch (machine) {
    case EM_X86_64:
        return "x86-64";
    case EM_AARCH64:
        return "arm64";
    case EM_PPC64:
        return "POWER";
    case EM_RISCV:
        return "RISC-V";
    default:
        return "another processor";
    }
}

static bool check_header(const Elf64_Ehdr *header, uint64_t file_bytes, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lookalikes); i++) {
        if (memcmp(header, lookalikes[i].magic, strlen(lookalikes[i].magic)) == 0)
            return fail(error, "%s", lookalikes[i].clause);
    }
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return fail(error, "it is not an ELF file, as a core is");
    if (file_bytes < sizeof *header)
        return fail(error, "it was cut short inside its header");
    if (header->e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(error, "it is for a big-endian processor");
    if (header->e_type != ET_CORE)
        return fail(error, "it is a program or a library. Give only the core, which names those");
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return fail(error, "it is from a 32-bit program, whose waits lockbpf does not read");
    if (header->e_machine != core_arch.machine)
        return fail(error, "it is from %s, and this lockbpf reads cores from %s",
                    processor_name(header->e_machine), processor_name(core_arch.machine));
    return header->e_phentsize == sizeof(Elf64_Phdr) || fail(error, "its header is damaged");
}

static void add_segment(struct core_file *file, const Elf64_Phdr *header)
{
    struct core_segment segment = {header->p_vaddr, header->p_vaddr + header->p_memsz,
                                   header->p_offset, header->p_filesz, header->p_flags};
    bool is_in_range = segment.offset <= INT64_MAX && segment.dumped_bytes <= INT64_MAX;
    bool is_memory = segment.start <= segment.end && segment.dumped_bytes <= header->p_memsz;

    if (header->p_type == PT_NOTE && is_in_range && file->note_segments->len < MAX_NOTE_SEGMENTS) {
        g_array_append_val(file->note_segments, segment);
    } else if (header->p_type == PT_LOAD && is_in_range && is_memory) {
        g_array_append_val(file->segments, segment);
    } else {
        file->has_bad_segments |= header->p_type < PT_LOPROC || header->p_type > PT_HIPROC;
        return;
    }
    if (segment.dumped_bytes > 0)
        file->promised_bytes = MAX(file->promised_bytes, segment.offset + segment.dumped_bytes);
}

/* A count that does not fit the header is in a section header, at the very end of the file. */
static uint64_t count_segments(const struct core_file *file, const Elf64_Ehdr *header)
{
    Elf64_Shdr section;
    Elf64_Phdr first;

    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    if (header->e_shoff && core_file_read(file, header->e_shoff, &section, sizeof section))
        return section.sh_info;

    /* The kernel puts the notes first in the list, and right after it in the file. */
    if (core_file_read(file, header->e_phoff, &first, sizeof first) &&
        first.p_offset > header->e_phoff)
        return (first.p_offset - header->e_phoff) / sizeof first;
    return PN_XNUM;
}

static bool read_segments(struct core_file *file, const Elf64_Ehdr *header, GError **error)
{
    uint64_t count = count_segments(file, header);
    Elf64_Phdr batch[SEGMENTS_PER_READ];

    if (count > MAX_SEGMENTS)
        return fail(error, "its header is damaged, and claims %" PRIu64 " segments", count);
    for (uint64_t done = 0; done < count; done += SEGMENTS_PER_READ) {
        size_t wanted = MIN(count - done, SEGMENTS_PER_READ);

        if (!core_file_read(file, header->e_phoff + done * sizeof *batch, batch,
                            wanted * sizeof *batch))
            return fail(error, "it was cut short inside its list of segments");
        for (size_t i = 0; i < wanted; i++)
            add_segment(file, &batch[i]);
    }
    g_array_sort(file->segments, compare_starts);
    return true;
}

bool core_file_open(struct core_file *file, const char *path, GError **error)
{
    Elf64_Ehdr header = {0};
    struct stat status;

    *file = (struct core_file){
        .fd = -1,
        .segments = g_array_new(false, false, sizeof(struct core_segment)),
        .note_segments = g_array_new(false, false, sizeof(struct core_segment)),
    };
    if (stat(path, &status) != 0)
        return fail_errno(error, "it cannot be found");
    if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
        return fail(error,
                    "it is a pipe, and a core is not read in order. Save it in a file first");
    if (!S_ISREG(status.st_mode))
        return fail(error, "it is a %s", S_ISDIR(status.st_mode) ? "folder" : "device");
    if (status.st_size == 0)
        return fail(error, "it is empty. The disk may have been full, or `ulimit -c` too low");
    file->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0 || pread(file->fd, &header, sizeof header, 0) < 0)
        return fail_errno(error, "it cannot be opened");
    file->bytes = status.st_size;
    file->written_unix_ns = MAX(status.st_mtime, 0) * NS_PER_S;
    return check_header(&header, file->bytes, error) && read_segments(file, &header, error);
}

void core_file_close(struct core_file *file)
{
    close_fd(&file->fd);
    g_array_unref(file->segments);
    g_array_unref(file->note_segments);
}

bool core_file_is_cut_short(const struct core_file *file)
{
    return file->promised_bytes > file->bytes;
}

const struct core_segment *core_file_segment_at(const struct core_file *file, uint64_t address)
{
    ssize_t index = find_by_start(file->segments, address);

    if (index < 0 || address >= g_array_index(file->segments, struct core_segment, index).end)
        return NULL;
    return &g_array_index(file->segments, struct core_segment, index);
}

void core_file_drop_segment(struct core_file *file, uint64_t address)
{
    struct core_segment *segment = (struct core_segment *)core_file_segment_at(file, address);

    if (segment)
        segment->dumped_bytes = 0;
}

bool core_file_read(const struct core_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    return offset <= file->bytes && pread(file->fd, buffer, bytes, (off_t)offset) == (ssize_t)bytes;
}

bool core_file_read_memory(const struct core_file *file, uint64_t address, void *buffer,
                           size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        const struct core_segment *segment = core_file_segment_at(file, address + done);

        if (!segment || address + done - segment->start >= segment->dumped_bytes)
            return false;

        uint64_t skipped = address + done - segment->start;
        size_t part = MIN(bytes - done, segment->dumped_bytes - skipped);

        if (!core_file_read(file, segment->offset + skipped, (char *)buffer + done, part))
            return false;
        done += part;
    }
    return true;
}
