/* The part of kernel.h that differs between processors, for arm64. */
#pragma once

#include <linux/types.h>

#define TIF_32BIT 22 /* a bit of thread_info's flags */

struct pt_regs {
    __u64 regs[31];
    __u64 sp, pc, orig_x0;
    __s32 syscallno;
};

struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
};

struct thread_info {
    unsigned long flags;
};

typedef struct {
    void *vdso;
} mm_context_t;
