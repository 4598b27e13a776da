/* Puts a thread's Python frames in the place of the evaluation loops that run them. */
#pragma once

#include "runtimes/cpython/threads.h"

void cpython_annotate(const struct thread *thread, struct trace *trace);
void cpython_annotate_sample(struct sampled_thread *thread, struct trace *trace);
