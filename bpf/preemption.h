/*
 * A uprobe's program can be preempted, and the next thread on that processor can enter the same
 * program: unlike a tracepoint's, it has no guard against that. So whatever such a program keeps
 * must be on the thread's stack or in its task storage, never in a per-CPU map or a global.
 *
 * From Linux 6.13 the JIT moves a large frame to a per-CPU "private stack", where the two threads
 * would share their variables. It leaves alone any program that has a tail call.
 */
#pragma once

#include "shared.h"

/* Always empty, so that a tail call into it falls through. */
struct no_programs_map {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
};

extern struct no_programs_map no_programs SEC(".maps");

/* Defines a uprobe's program, whose frames stay on the thread's own stack. The body follows. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name cannot have them */
#define UPROBE_PROGRAM(name, regs)                                                                 \
    static __always_inline int name##_body(struct pt_regs *regs);                                  \
    SEC("uprobe") int name(struct pt_regs *context)                                                \
    {                                                                                              \
        bpf_tail_call(context, &no_programs, 0);                                                   \
        return name##_body(context);                                                               \
    }                                                                                              \
    static __always_inline int name##_body(struct pt_regs *regs)
/* NOLINTEND(bugprone-macro-parentheses) */
