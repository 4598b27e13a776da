/* What the BPF programs and user space both know of x86-64. registers.h explains each name. */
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

#define REGISTER_ARGUMENT      REGISTER_DI
#define REGISTER_RESULT        REGISTER_AX
#define REGISTER_RETURN_COLUMN REGISTER_PC

#define CALL_PUSHED_BYTES 8
#define MAX_PTHREAD_BYTES 0

#define SYSCALL_MMAP        9
#define SYSCALL_VFORK       58
#define SYSCALL_FUTEX       202
#define SYSCALL_RESTART     219
#define SYSCALL_FUTEX_WAITV 449
#define SYSCALL_FUTEX_WAIT  455

static inline enum register_number syscall_argument_register(int index)
{
    static const enum register_number order[] = {REGISTER_DI,  REGISTER_SI, REGISTER_DX,
                                                 REGISTER_R10, REGISTER_R8, REGISTER_R9};

    return order[index];
}

/* The test is the low four bits of a jump's opcode. Branches would multiply the verifier's work. */
static inline int condition_holds(__u32 condition, __u64 flags)
{
    __u32 carry = flags & 1;
    __u32 parity = flags >> 2 & 1;
    __u32 zero = flags >> 6 & 1;
    __u32 sign = flags >> 7 & 1;
    __u32 overflow = flags >> 11 & 1;
    __u32 less = sign ^ overflow;
    /* In the order of the opcodes: jo, jb, je, jbe, js, jp, jl, jle. */
    __u32 tests = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                  parity << 5 | less << 6 | (less | zero) << 7;

    return ((tests >> (condition >> 1 & 7) ^ condition) | ~condition / CONDITION_GIVEN) & 1;
}
