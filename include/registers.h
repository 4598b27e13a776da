/*
 * A thread's registers. The Makefile's ARCH picks the include/ARCH/processor.h that defines:
 *
 *   enum register_number         in DWARF's order. Portable code names only REGISTER_PC,
 *                                REGISTER_SP, REGISTER_FP, REGISTER_COUNT and the next three.
 *   REGISTER_ARGUMENT            a function's first argument
 *   REGISTER_RESULT              its integer result
 *   REGISTER_RETURN_COLUMN       where unwind information puts the return address
 *   CALL_PUSHED_BYTES            how far a call moves the stack pointer; 0 with a link register
 *   MAX_PTHREAD_BYTES            how far below the thread pointer a pthread_t may point
 *   SYSCALL_*                    numbers that BPF needs, or that <sys/syscall.h> may lack
 *   syscall_argument_register()  the register of a system call's argument, from 0 to 5
 */
#pragma once

/* A branch's condition is 0 for "always", or this bit and the processor's four-bit test. */
#define CONDITION_GIVEN   0x10
#define CONDITION_NEGATED 0x01

#include "processor.h"

struct registers {
    __u64 value[REGISTER_COUNT];
};

/* A set of registers is a 64-bit mask. */
#define REGISTER_BIT(number) (1ULL << (number))

/*
 * The smallest page of any kernel: an aligned block of this size is readable whole or not at all.
 * For the real size, use getpagesize(), or `page_bytes` in BPF.
 */
#define PAGE_BYTES 4096ULL
