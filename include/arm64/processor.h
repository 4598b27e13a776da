/* What the BPF programs and user space both know of arm64. registers.h explains each name. */
#pragma once

#include <linux/types.h>

/* The numbers 0 to 30 are x0 to x30. */
enum register_number {
    REGISTER_X0,
    REGISTER_X8 = 8,   /* the number of a system call */
    REGISTER_X16 = 16, /* these two are for stubs between a call and its function */
    REGISTER_X17,
    REGISTER_X19 = 19, /* the first that a function must preserve */
    REGISTER_FP = 29,
    REGISTER_LR,
    REGISTER_SP,
    REGISTER_PC,
    REGISTER_COUNT
};

#define REGISTER_ARGUMENT      REGISTER_X0
#define REGISTER_RESULT        REGISTER_X0
#define REGISTER_RETURN_COLUMN REGISTER_LR

#define CALL_PUSHED_BYTES 0
#define MAX_PTHREAD_BYTES 4096

#define SYSCALL_VFORK       (-2) /* there is none: vfork() calls clone */
#define SYSCALL_FUTEX       98
#define SYSCALL_RESTART     128
#define SYSCALL_MMAP        222
#define SYSCALL_FUTEX_WAITV 449
#define SYSCALL_FUTEX_WAIT  455

#define SVC_INSTRUCTION 0xd4000001

static inline enum register_number syscall_argument_register(int index)
{
    return (enum register_number)(REGISTER_X0 + index);
}
