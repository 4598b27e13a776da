/* A thread's registers on x86-64, in DWARF's order, as the unwinder needs them. */
#pragma once

#include <linux/types.h>

enum register_number {
    REGISTER_AX,
    REGISTER_DX,
    REGISTER_CX,
    REGISTER_BX,
    REGISTER_SI,
    REGISTER_DI,
    REGISTER_FP,
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_PC,
    REGISTER_COUNT
};

struct registers {
    __u64 value[REGISTER_COUNT];
};

static inline enum register_number syscall_argument_register(int index)
{
    static const enum register_number order[] = {REGISTER_DI,  REGISTER_SI, REGISTER_DX,
                                                 REGISTER_R10, REGISTER_R8, REGISTER_R9};

    return order[index];
}

#define PAGE_BYTES 4096ULL
