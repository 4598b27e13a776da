/* What PostgreSQL calls its LWLocks. Its program exports its functions even when it is stripped. */
#pragma once

#include "process/process.h"

/* The server's program, or NULL if the process is something else. */
const struct module *postgres_module(const struct process *process);
/* As in pg_stat_activity, such as "WALWrite"; NULL if it is not known. The caller owns it. */
name_t postgres_name_lwlock(struct process *process, uint64_t address);
