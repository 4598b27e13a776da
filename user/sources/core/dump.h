/* What a core's notes say of the process: its threads, its mapped files, and what ended it. */
#pragma once

#include "arch/core_notes.h"
#include "sources/core/file.h"
#include "threads.h"

struct dumped_thread {
    int tid; /* as whoever wrote the core saw it; the kernel gives the inner one */
    struct core_registers saved;
};

struct dumped_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    const char *path; /* as /proc would give it, perhaps with " (deleted)" */
};

struct dumped_signal {
    int number;       /* 0 if the process was only stopped for the dump */
    int tid;          /* that took it */
    int sender;       /* a pid, or 0 */
    bool is_fault;    /* the thread's own instruction raised it */
    uint64_t address; /* of the fault */
};

struct dump {
    int pid;
    char command[TASK_NAME_BYTES];
    bool is_forked; /* and has not called exec since */
    struct dumped_signal signal;
    GArray *threads;  /* of struct dumped_thread, by tid; never empty */
    GArray *mappings; /* of struct dumped_mapping, by start */
    GStringChunk *paths;
    bool lists_files; /* all that were mapped */
    uint64_t vdso;    /* these three are addresses, or 0 */
    uint64_t program_headers;
    uint64_t program_name; /* which follows the environment on the first stack */
    bool is_damaged;       /* some notes were not read, and may have been of threads */
};

/* As core_file_open(). */
bool dump_read(struct dump *dump, const struct core_file *file, GError **error);
void dump_clear(struct dump *dump);
