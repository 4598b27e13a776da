/*
 * The kernel prepares to make an interrupted call again before it looks at the signal: it steps
 * back to the `svc`, puts the first argument back and forgets that it was in a call. So the
 * instruction is the only sign of one, and NT_ARM_SYSTEM_CALL says nothing. A call that has had
 * its result, which may be EINTR, has lost its first argument to that.
 */
#include "arch/core_notes.h"

#include <elf.h>
#include <errno.h>

#include "threads.h"

/* pr_reg has x0 to x30, and then these. */
enum {
    SAVED_SP = 31,
    SAVED_PC,
    SAVED_FLAGS,
    SAVED_WORDS
};

#define CALL_NUMBER_REGISTER 8

const struct core_arch core_arch = {
    .machine = EM_AARCH64,
    .register_bytes = SAVED_WORDS * sizeof(uint64_t),
    .pthread_tid = 0xd0,
};

void arch_core_read_registers(const uint64_t *words, struct core_registers *registers)
{
    memcpy(registers->registers.value, words, SAVED_SP * sizeof *words);
    registers->registers.value[REGISTER_SP] = words[SAVED_SP];
    registers->registers.value[REGISTER_PC] = words[SAVED_PC];
    registers->entered_call = NO_SYSCALL;
}

void arch_core_read_note(uint32_t type, const uint64_t *words, size_t count,
                         struct core_registers *registers)
{
    if (type == NT_ARM_TLS && count > 0)
        registers->thread_pointer = words[0];
}

struct core_call arch_core_find_call(const struct core_registers *registers,
                                     const struct core_code *code)
{
    static const uint8_t svc[CORE_CODE_BYTES] = {0x01, 0x00, 0x00, 0xd4};
    uint64_t number = registers->registers.value[CALL_NUMBER_REGISTER];
    int64_t result = (int64_t)registers->registers.value[REGISTER_RESULT];

    if (number > G_MAXINT)
        return (struct core_call){NO_SYSCALL, false};
    if (memcmp(code->at, svc, sizeof svc) == 0)
        return (struct core_call){(int)number, true};
    if (memcmp(code->before, svc, sizeof svc) == 0 && result == -EINTR && number != SYSCALL_FUTEX)
        return (struct core_call){(int)number, true};
    return (struct core_call){NO_SYSCALL, false};
}
