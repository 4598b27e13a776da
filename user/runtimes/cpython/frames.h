/* Puts a thread's Python frames in the place of the evaluation loops that run them. */
#pragma once

#include "runtimes/cpython/threads.h"

void cpython_annotate(const struct thread *thread, struct trace *trace);
void cpython_annotate_sample(struct sampled_thread *thread, struct trace *trace);
/* The stack of frames that no thread runs, as a task's are. The caller owns it. */
const struct stack *cpython_stack_of(struct cpython *python, const GArray *frames);
