/* Has the kernel sample the threads that hold up a process's safepoints. */
#pragma once

#include "records/safepoints.h"
#include "sources/bpf/capture.h"

/* The first call attaches the tracepoints, so that no host without such a runtime pays for them. */
bool capture_watch_late_threads(struct capture *capture, struct process_id process,
                                const struct safepoint_watch *watch, GError **error);
void capture_forget_late_threads(struct capture *capture, struct process_id process);
