/* An unwound stack: code addresses and symbols, but no source lines yet, as those cost more. */
#pragma once

#include "elf/unwind/site.h"
#include "process/stack_copy.h"

#define MAX_TRACE_DEPTH 65536
/* A trace keeps every frame, for the locks that they hold. A stack loses its middle past this. */
#define MAX_STACK_DEPTH 1024

struct trace_frame {
    struct site *site; /* NULL outside every module */
    uint64_t pc;       /* in the process; 0 for a tail call */
    uint64_t sp;
    const struct stack *generated; /* what its runtime calls it, or NULL */
};

/* A trace keeps its images open. */
struct trace {
    bool truncated;
    /* An interpreter's frames that lie outside the last native one, or NULL. */
    const struct stack *beyond;
    bool has_interpreted; /* an interpreter has put its frames in */
    size_t
        wrappers; /* so many innermost frames are a lock's own code, and resolve as FRAME_SYSTEM */
    size_t depth;
    struct trace_frame frames[]; /* innermost first */
};

/* If `registers` is not NULL, it gets a struct registers for each frame. */
struct trace *trace_unwind(struct process *process, struct stack_copy *copy, GArray *registers);
/* From the live stack of a thread or a task that stands still at `start`. */
struct trace *trace_of_sleeper(struct process *process, const struct registers *start,
                               GArray *registers);
/* For a thread whose native frames cannot be read. An interpreter may still add its own. */
struct trace *trace_create_empty(void);
void trace_destroy(struct trace *trace);
typedef struct trace Trace;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_destroy)

/* A frame's demangled symbol, or "" if it has none or lies past the end. */
const char *trace_function(const struct trace *trace, size_t index);
bool trace_is_signal(const struct trace *trace, size_t index);
/* Whether a frame that was outside every module lies in one that has become known since. */
bool trace_missed_module(const struct trace *trace, const struct process *process);
/* Whether a download may yet name some of its frames. */
bool trace_expects_symbols(const struct trace *trace);

/* Adds inlined frames and source lines. The caller owns the result. */
const struct stack *trace_resolve(const struct trace *trace);
