/*
 * The kernel saves the number of a system call apart from its result. A call that a signal
 * interrupts has one of the kernel's own error codes then, which say how to make it again. Only
 * on the way to a signal's handler does it step back to the instruction, or else settle for EINTR.
 */
#include "arch/core_notes.h"

#include <elf.h>
#include <errno.h>
#include <sys/user.h>

#include "threads.h"

#define ERESTARTSYS           512
#define ERESTART_RESTARTBLOCK 516

#define SAVED(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))

const struct core_arch core_arch = {
    .machine = EM_X86_64,
    .register_bytes = sizeof(struct user_regs_struct),
    .pthread_tid = 0x2d0,
};

void arch_core_read_registers(const uint64_t *words, struct core_registers *registers)
{
    static const uint8_t places[REGISTER_COUNT] = {
        [REGISTER_AX] = SAVED(rax),  [REGISTER_DX] = SAVED(rdx),  [REGISTER_CX] = SAVED(rcx),
        [REGISTER_BX] = SAVED(rbx),  [REGISTER_SI] = SAVED(rsi),  [REGISTER_DI] = SAVED(rdi),
        [REGISTER_FP] = SAVED(rbp),  [REGISTER_SP] = SAVED(rsp),  [REGISTER_R8] = SAVED(r8),
        [REGISTER_R9] = SAVED(r9),   [REGISTER_R10] = SAVED(r10), [REGISTER_R11] = SAVED(r11),
        [REGISTER_R12] = SAVED(r12), [REGISTER_R13] = SAVED(r13), [REGISTER_R14] = SAVED(r14),
        [REGISTER_R15] = SAVED(r15), [REGISTER_PC] = SAVED(rip),
    };

    for (int number = 0; number < REGISTER_COUNT; number++)
        registers->registers.value[number] = words[places[number]];
    registers->thread_pointer = words[SAVED(fs_base)];
    registers->entered_call = MAX((int)words[SAVED(orig_rax)], NO_SYSCALL);
}

void arch_core_read_note(uint32_t type G_GNUC_UNUSED, const uint64_t *words G_GNUC_UNUSED,
                         size_t count G_GNUC_UNUSED, struct core_registers *registers G_GNUC_UNUSED)
{
}

/* ENOSYS is what a call has until it ends. */
static bool was_interrupted(int64_t result)
{
    return result == -EINTR || result == -ENOSYS ||
           (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
}

struct core_call arch_core_find_call(const struct core_registers *registers,
                                     const struct core_code *code)
{
    static const uint8_t syscall[] = {0x0f, 0x05};
    const uint8_t *previous = code->before + CORE_CODE_BYTES - sizeof syscall;
    int64_t result = (int64_t)registers->registers.value[REGISTER_AX];

    if (memcmp(code->at, syscall, sizeof syscall) == 0 && result >= 0 && result <= G_MAXINT)
        return (struct core_call){(int)result, true};
    if (registers->entered_call != NO_SYSCALL)
        return (struct core_call){registers->entered_call, was_interrupted(result)};
    if (memcmp(previous, syscall, sizeof syscall) == 0 && result == -EINTR)
        return (struct core_call){SYSCALL_RESTART, true};
    return (struct core_call){NO_SYSCALL, false};
}
