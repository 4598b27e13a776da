/* Code that a process generated while it ran, and that no file describes. */
#pragma once

#include "process/rule.h"
#include "process/stack_copy.h"
#include "report/stack.h"

struct jit_code {
    const struct stack *frames; /* NULL if nothing names it */
    struct rule rule;
    uint64_t framed_from; /* before this address, `rule` does not hold yet */
    bool is_interpreter;  /* each of its frames runs a method of its own */
};

/* Always has an answer, which lasts until the next call. */
const struct jit_code *jit_code_at(struct process *process, uint64_t address);
/* What one frame of that code is called, or NULL. The caller owns it. `code` does not outlast it.
 */
const struct stack *jit_frames(struct process *process, const struct jit_code *code,
                               const struct registers *registers, struct stack_copy *copy);

/*
 * In a stack that has a Julia or Java program's own code, marks the runtime's frames as
 * FRAME_SYSTEM. In any other they are all that there is to see.
 */
void jit_fade_runtime(struct frame *frames, size_t depth);

/* The sources. Each completes `code`, or returns false and leaves it alone. */
bool julia_code_at(struct process *process, uint64_t address, struct jit_code *code);
bool hotspot_code_at(struct process *process, uint64_t address, struct jit_code *code);
bool hotspot_method_at(struct process *process, uint64_t method, struct jit_code *code);
bool perf_map_code_at(struct process *process, uint64_t address, struct jit_code *code);

/* For the sources. `file` may be NULL. */
void jit_code_name(struct jit_code *code, uint64_t address, const char *function, const char *file,
                   uint32_t line, uint32_t flags);
