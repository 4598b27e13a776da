/* Tells from a stack whether a thread spins for an OpenMP lock, or holds one. */
#pragma once

#include "look/look.h"

bool openmp_is_loaded(const struct process *process);
/* For the stack of a running thread. */
bool openmp_is_spinning(const struct process *process, const struct trace *trace);
/*
 * Whether a frame stands between the start and the end of a critical section, or of a lock's hold.
 */
bool openmp_is_holding(struct process *process, const struct trace *trace);
