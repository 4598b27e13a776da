/*
 * A language runtime or a library with waits of its own. Each has a folder in runtimes/,
 * and the rest of lockbpf knows it only through this. Any member may be NULL. To add a runtime:
 *
 * 1. Define its `struct runtime` in a file that the folder's others do not call, and list it in
 *    runtimes/runtimes.c.
 * 2. Read the target only with process_read() and process/peek.h, bound every loop, and leave a
 *    note at a bound or an unknown version. Keep what you learn in the process's attachments
 *    (util/attachments.h).
 * 3. Give its own frames ROLE_RUNTIME in frames/table.c, so that `>` skips them.
 */
#pragma once

#include "look/calls.h"
#include "look/family.h"
#include "look/task_locks.h"
#include "model/loop.h"
#include "process/instrument.h"
#include "process/jit.h"

/* The words for a deadlock that the runtime has detected by itself, and its probe has relayed. */
struct runtime_error {
    const char *library; /* how the name begins of the module that is probed */
    const char *reason;
    const char *hint;
};

struct runtime {
    const struct code_reader *code;  /* names its generated code */
    const struct wait_family *waits; /* its locks and interpreted frames */
    const struct task_reader *tasks;
    /* Adds the locks that tasks wait for now. False, cheaply, if the process has no such tasks. */
    bool (*sample_locks)(struct lock_sample *sample);
    /*
     * Whether the thread runs an event loop, and what that does at this moment. A snapshot asks of
     * every thread, and again and again while a loop stays in one callback.
     */
    bool (*read_loop)(struct look *look, const struct thread *thread, struct loop_reading *reading);
    const struct safepoint_runtime *safepoints;
    const struct instrument *const *instruments; /* its other uprobes; ends with NULL */
    const struct call_table *calls;              /* those that are counted and timed */
    const struct runtime_error *error;
};

/* In these two, `runtimes` ends with NULL. The sets of calls have their accounts in its order. */
enum probe_account runtime_call_account(const struct runtime *const *runtimes,
                                        const struct call_table *table, int set);
/*
 * The table that has the function with this call_id(), or NULL. Its low 16 bits are the function.
 */
const struct call_table *runtime_call_table(const struct runtime *const *runtimes, uint64_t id);
