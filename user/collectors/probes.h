/* Keeps each instrument's uprobes on the target processes that have its functions. */
#pragma once

#include "model/settings.h"
#include "process/instrument.h"
#include "process/table.h"

struct probes;

struct probes *probes_create(const struct settings *settings, struct capture *capture,
                             struct process_table *processes, GPtrArray *notes);
void probes_destroy(struct probes *probes);

/* For a COMMAND that is still held: probes the files that it will load as it starts. */
void probes_prepare(struct probes *probes, int pid, const char *program);
/* Probes the modules that are new. If the process `was_running`, a note tells of the gap. */
void probes_follow(struct probes *probes, struct process *process, bool was_running);
/*
 * Takes off the probes that cost a process too much, and those on a removable file that it has
 * unloaded. Call it about ten times a second.
 */
void probes_keep_budget(struct probes *probes);
/* The process has exited, and its pid may be used again. */
void probes_forget(struct probes *probes, int pid);
