/*
 * Each note has a type, the name of an owner, and contents. NT_PRSTATUS begins a thread, and the
 * notes that follow it are that thread's. The thread that took the signal comes first. The kernel
 * puts the notes before the memory, and gdb puts them after it.
 */
#include "sources/core/dump.h"

#include <elf.h>
#include <signal.h>
#include <sys/procfs.h>

#define MAX_THREADS     (1 << 17)
#define MAX_NOTES       (16 * MAX_THREADS)
#define MAX_TID         (1 << 22)
#define MAX_PATHS_BYTES (64 << 20)
#define NOTE_ALIGNMENT  4
#define PF_FORKNOEXEC   0x40

struct note {
    uint32_t type;
    char owner[8];   /* the start of its name */
    uint64_t offset; /* of its contents in the file */
    uint32_t bytes;
    union { /* the start of them */
        struct elf_prstatus thread;
        struct elf_prpsinfo process;
        siginfo_t signal;
        uint64_t words[128];
    };
};

static bool is_tid(int number)
{
    return number > 0 && number <= MAX_TID;
}

/* gdb gives whichever signal it has stopped the thread at. */
static bool makes_core(int signal)
{
    static const char signals[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                   SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};

    return signal > 0 && signal < NSIG && memchr(signals, signal, sizeof signals);
}

static bool take_thread(struct dump *dump, const struct note *note)
{
    struct dumped_thread thread = {.tid = note->thread.pr_pid};
    size_t registers_at = offsetof(struct elf_prstatus, pr_reg);
    int signal = note->thread.pr_cursig;

    if (note->bytes < registers_at + core_arch.register_bytes || !is_tid(thread.tid) ||
        dump->threads->len == MAX_THREADS)
        return false;
    arch_core_read_registers(note->words + registers_at / sizeof *note->words, &thread.saved);
    if (dump->threads->len == 0 && makes_core(signal))
        dump->signal = (struct dumped_signal){.number = signal, .tid = thread.tid};
    g_array_append_val(dump->threads, thread);
    return true;
}

static bool take_process(struct dump *dump, const struct note *note)
{
    if (note->bytes < sizeof note->process || !is_tid(note->process.pr_pid))
        return false;
    dump->pid = note->process.pr_pid;
    dump->is_forked = note->process.pr_flag & PF_FORKNOEXEC;
    memcpy(dump->command, note->process.pr_fname, sizeof dump->command - 1);
    return true;
}

static void take_signal(struct dump *dump, const siginfo_t *details)
{
    struct dumped_signal *signal = &dump->signal;
    bool can_be_fault = signal->number == SIGSEGV || signal->number == SIGBUS ||
                        signal->number == SIGILL || signal->number == SIGFPE;

    /* gdb has this note for every thread. */
    if (dump->threads->len != 1 || details->si_signo != signal->number)
        return;
    signal->is_fault = can_be_fault && details->si_code > 0 && details->si_code != SI_KERNEL;
    signal->address = (uint64_t)details->si_addr;
    if (details->si_code == SI_USER || details->si_code == SI_TKILL)
        signal->sender = details->si_pid;
}

static void take_auxiliary_vector(struct dump *dump, const struct note *note)
{
    for (size_t i = 0; i + 1 < G_N_ELEMENTS(note->words); i += 2) {
        if (note->words[i] == AT_SYSINFO_EHDR)
            dump->vdso = note->words[i + 1];
        else if (note->words[i] == AT_PHDR)
            dump->program_headers = note->words[i + 1];
        else if (note->words[i] == AT_EXECFN)
            dump->program_name = note->words[i + 1];
    }
}

/* A count, the unit of the offsets, three words for each mapping, and then all their paths. */
static bool take_mappings(struct dump *dump, const struct core_file *file, const struct note *note)
{
    uint64_t count = note->words[0];
    uint64_t unit = note->words[1];
    uint64_t words[3];
    size_t list_at = 2 * sizeof *words;

    if (dump->mappings->len > 0 || note->bytes < list_at || note->bytes > MAX_PATHS_BYTES ||
        count > (note->bytes - list_at) / sizeof words)
        return false;

    g_autofree char *contents = g_malloc0(note->bytes + 1);

    if (!core_file_read(file, note->offset, contents, note->bytes))
        return false;

    size_t path_at = list_at + count * sizeof words;

    for (uint64_t i = 0; i < count && path_at < note->bytes; i++) {
        memcpy(words, contents + list_at + i * sizeof words, sizeof words);

        struct dumped_mapping mapping = {
            words[0], words[1], words[2] * unit,
            g_string_chunk_insert_const(dump->paths, contents + path_at)};

        if (mapping.start < mapping.end)
            g_array_append_val(dump->mappings, mapping);
        path_at += strlen(mapping.path) + 1;
    }
    g_array_sort(dump->mappings, compare_starts);
    dump->lists_files = count > 0 && dump->mappings->len == count;
    return dump->lists_files;
}

/* False if the note is damaged. */
static bool take_note(struct dump *dump, const struct core_file *file, const struct note *note)
{
    GArray *threads = dump->threads;

    if (strcmp(note->owner, "LINUX") == 0 && threads->len > 0)
        arch_core_read_note(note->type, note->words,
                            MIN(note->bytes, sizeof note->words) / sizeof *note->words,
                            &g_array_index(threads, struct dumped_thread, threads->len - 1).saved);
    if (strcmp(note->owner, "CORE") != 0)
        return note->owner[0];
    switch (note->type) {
    case NT_PRSTATUS:
        return take_thread(dump, note);
    case NT_PRPSINFO:
        return take_process(dump, note);
    case NT_FILE:
        return take_mappings(dump, file, note);
    case NT_SIGINFO:
        take_signal(dump, &note->signal);
        return true;
    case NT_AUXV:
        take_auxiliary_vector(dump, note);
        return true;
    default:
        return true;
    }
}

static uint64_t padded(uint32_t bytes)
{
    return ((uint64_t)bytes + NOTE_ALIGNMENT - 1) / NOTE_ALIGNMENT * NOTE_ALIGNMENT;
}

/* False unless the whole of a note lies between `at` and `end`. */
static bool read_note(const struct core_file *file, uint64_t at, uint64_t end, struct note *note)
{
    Elf64_Nhdr header;

    if (!core_file_read(file, at, &header, sizeof header))
        return false;
    memset(note, 0, sizeof *note);
    note->type = header.n_type;
    note->offset = at + sizeof header + padded(header.n_namesz);
    note->bytes = header.n_descsz;
    return header.n_namesz > 0 && note->offset + note->bytes <= MIN(end, file->bytes) &&
           core_file_read(file, at + sizeof header, note->owner,
                          MIN(header.n_namesz, sizeof note->owner - 1)) &&
           core_file_read(file, note->offset, note->words, MIN(note->bytes, sizeof note->words));
}

static void read_notes(struct dump *dump, const struct core_file *file)
{
    struct note note;
    guint count = 0;

    each_element (const struct core_segment, segment, file->note_segments) {
        uint64_t end = segment->offset + segment->dumped_bytes;
        uint64_t at = segment->offset;

        /* What follows a damaged note could be put down to the wrong thread. */
        while (at < end && count++ < MAX_NOTES && read_note(file, at, end, &note) &&
               take_note(dump, file, &note))
            at = note.offset + padded(note.bytes);
        dump->is_damaged |= at < end;
    }
}

static int compare_tids(const void *left, const void *right)
{
    return COMPARE(((const struct dumped_thread *)left)->tid,
                   ((const struct dumped_thread *)right)->tid);
}

/* As io_uring's workers do. They are no threads of the program's, and hold none of its locks. */
static bool runs_only_in_kernel(const struct dumped_thread *thread)
{
    const struct registers *registers = &thread->saved.registers;

    return registers->value[REGISTER_PC] == 0 && registers->value[REGISTER_SP] == 0;
}

static void sort_threads(struct dump *dump)
{
    struct dumped_thread *threads = (struct dumped_thread *)dump->threads->data;
    guint kept = 0;

    g_array_sort(dump->threads, compare_tids);
    for (guint i = 0; i < dump->threads->len; i++) {
        if (kept > 0 && threads[i].tid == threads[kept - 1].tid)
            dump->is_damaged = true;
        else if (!runs_only_in_kernel(&threads[i]))
            threads[kept++] = threads[i];
    }
    g_array_set_size(dump->threads, kept);
}

bool dump_read(struct dump *dump, const struct core_file *file, GError **error)
{
    *dump = (struct dump){
        .threads = g_array_new(false, false, sizeof(struct dumped_thread)),
        .mappings = g_array_new(false, false, sizeof(struct dumped_mapping)),
        .paths = g_string_chunk_new(PATH_MAX),
    };
    read_notes(dump, file);
    sort_threads(dump);
    if (dump->threads->len == 0 && core_file_is_cut_short(file))
        return fail(error,
                    "it was cut short at %" PRIu64 " of %" PRIu64 " bytes, before its threads",
                    file->bytes, file->promised_bytes);
    if (dump->threads->len == 0)
        return fail(error, "it lists no thread. It is damaged, or is not the core of a process");
    if (!dump->pid) {
        dump->pid = g_array_index(dump->threads, struct dumped_thread, 0).tid;
        dump->is_damaged = true;
    }
    return true;
}

void dump_clear(struct dump *dump)
{
    g_clear_pointer(&dump->threads, g_array_unref);
    g_clear_pointer(&dump->mappings, g_array_unref);
    g_clear_pointer(&dump->paths, g_string_chunk_free);
}
