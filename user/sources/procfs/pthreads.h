/* What glibc keeps for each thread, found without the thread pointer, which /proc does not give. */
#pragma once

#include "model/thread.h"

/*
 * Sets `pthread` and `exit_word`, if the thread is one of glibc's and has got as far as its code.
 */
void pthreads_identify(struct thread_state *state);
/* Corrects `exit_word` for the threads of one process that a sibling is joining. */
void pthreads_find_joins(struct thread_state *states, size_t count);

/* For a forked process: fills in `forkers`, and returns the thread flags that tell of its fork. */
uint32_t pthreads_trace_fork(int pid, int parent, uint32_t forkers[MAX_FORKERS]);
