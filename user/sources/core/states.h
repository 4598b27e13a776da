/* Turns the registers that a core has of each thread into what the thread was doing. */
#pragma once

#include "sources/core/mapped_files.h"

struct core_threads {
    GArray *states;           /* of struct thread_state, by tid */
    GHashTable *by_inner_tid; /* their tids */
    bool may_lack_some;       /* other threads may have had the same memory */
    guint lost_stacks;        /* threads whose stack is not in the core */
    bool has_blank_stacks;    /* some of those are there as zeros */
    bool left_a_handler;      /* the signalled thread is given as it was before its handler ran */
};

/* The process has its memory and its modules. */
void core_threads_read(struct core_threads *threads, struct core_file *file,
                       const struct dump *dump, struct mapped_files *files,
                       struct process *process);
void core_threads_clear(struct core_threads *threads);
