/* What a core's notes do not say of its threads, from glibc's `struct pthread` for each. */
#pragma once

#include "sources/core/core_threads.h"

/*
 * Given each state's `tid` and `pthread`: fills in its other ids, and tells whether any is missing.
 */
void glibc_threads_identify(struct core_threads *threads, const struct dump *dump,
                            struct process *process);
/* Since 2.43 the exit word is not the tid. It is still the only shared futex in a pthread_t. */
void glibc_threads_find_exit_words(GArray *states);
/*
 * gdb writes zeros for a whole mapping if it cannot read the first page, and since glibc 2.42 that
 * of a thread's stack may be a guard. The thread's `struct pthread` is there, and is never blank.
 */
bool glibc_threads_drop_if_blank(struct core_file *file, uint64_t pthread);
