/* What a core file holds differently on each processor: a thread's registers, and its call. */
#pragma once

#include "registers.h"
#include "util/base.h"

#define CORE_CODE_BYTES 4 /* no system call instruction is longer */

struct core_registers {
    struct registers registers;
    uint64_t thread_pointer;
    int entered_call; /* the call that the kernel remembers the thread to be in, or NO_SYSCALL */
};

/* The bytes that end at a thread's program counter, and those that begin there. 0 if unknown. */
struct core_code {
    uint8_t before[CORE_CODE_BYTES];
    uint8_t at[CORE_CODE_BYTES];
};

/* A system call that a thread was stopped in, or next to. Its arguments are in the registers. */
struct core_call {
    int number; /* NO_SYSCALL if there is none; SYSCALL_RESTART if which it is has been lost */
    bool
        is_pending; /* it was interrupted or is about to be made. Otherwise it has had its result */
};

struct core_arch {
    uint16_t machine;      /* in the ELF header */
    size_t register_bytes; /* of NT_PRSTATUS's pr_reg */
    /* For a glibc without symbols: where its `struct pthread` has the tid. */
    uint32_t pthread_tid;
};

extern const struct core_arch core_arch;

/* Takes NT_PRSTATUS's pr_reg. */
void arch_core_read_registers(const uint64_t *words, struct core_registers *registers);
/* Takes any later note of the same thread, or the first words of it. */
void arch_core_read_note(uint32_t type, const uint64_t *words, size_t count,
                         struct core_registers *registers);
struct core_call arch_core_find_call(const struct core_registers *registers,
                                     const struct core_code *code);
