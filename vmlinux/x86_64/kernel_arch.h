/* The part of kernel.h that differs between processors, for x86-64. */
#pragma once

#include <linux/types.h>

#define TS_COMPAT 0x2 /* in thread_info's status: inside a 32-bit system call */

struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    unsigned long orig_ax, ip, flags, sp;
};

struct thread_struct {
    unsigned long fsbase;
};

struct thread_info {
    __u32 status;
};

typedef struct {
    void *vdso;
} mm_context_t;
