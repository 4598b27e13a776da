/*
 * Reads the saved registers and the task of an arm64 thread. arch.h explains each name.
 *
 * A system call has its first argument and its result in x0, and the kernel keeps the argument in
 * orig_x0. Before a signal is delivered or the thread is frozen, an interrupted call is wound back:
 * x0 gets the argument again, the program counter goes back to the `svc`, and the kernel forgets
 * both the call's number and how it was to be restarted. Only x8 still has the number.
 */
#pragma once

#include "records/look.h"
#include "shared.h"

#define UCONTEXT_ALIGNMENT 16
#define UCONTEXT_STACK     16
#define UCONTEXT_SP        432

#define SYSCALL_PSELECT         72
#define SYSCALL_PPOLL           73
#define SYSCALL_NANOSLEEP       101
#define SYSCALL_CLOCK_NANOSLEEP 115
#define SYSCALL_SIGSUSPEND      133
#define SYSCALL_MSGRCV          188
#define SYSCALL_MSGSND          189
#define SYSCALL_IO_PGETEVENTS   292

/* The saved registers begin with x0 to x30, sp and pc in every kernel, as ptrace shows them. */
static __always_inline void copy_registers(struct registers *to, const struct pt_regs *from)
{
    bpf_probe_read_kernel(to, sizeof *to, from);
}

#define user_pc(regs) ((regs)->pc)
#define user_sp(regs) ((regs)->sp)

#define call_argument0(saved) ((saved)->regs[0])
#define call_argument1(saved) ((saved)->regs[1])
#define call_argument2(saved) ((saved)->regs[2])

/* No probe needs the frame pointer or a condition, since the kernel emulates `ret` itself. */
static __always_inline __u64 entry_stack_pointer(const struct pt_regs *regs,
                                                 struct probe_position position)
{
    return regs->sp + position.pushed;
}

static __always_inline bool probe_counts(const struct pt_regs *regs UNUSED,
                                         struct probe_position position UNUSED)
{
    return true;
}

#define without_signature(word) ((word)&code_address_mask)

static __always_inline __u64 entry_return_address(__u64 top_word UNUSED)
{
    const struct pt_regs *regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());

    return without_signature(regs->regs[REGISTER_LR]);
}

/* Each function saves it where it likes. */
static __always_inline bool return_address_is_intact(__u64 entry_sp UNUSED,
                                                     __u64 return_address UNUSED)
{
    return true;
}

#define syscall_number(saved)    ((saved)->syscallno)
#define syscall_argument0(saved) ((saved)->orig_x0)
#define syscall_argument1(saved) ((saved)->regs[1])
#define syscall_argument2(saved) ((saved)->regs[2])
#define syscall_argument3(saved) ((saved)->regs[3])
#define syscall_argument4(saved) ((saved)->regs[4])
#define syscall_argument5(saved) ((saved)->regs[5])
#define syscall_result(saved)    ((long)(saved)->regs[0])

static __always_inline int syscall_in_progress(const struct pt_regs *regs)
{
    int number = regs->syscallno;

    barrier_var(number); /* or its load may be merged with one from a map, which is refused */
    return regs->regs[0] == regs->orig_x0 ? number : NO_SYSCALL;
}

/* x0 may match by chance in a thread that was computing. User space checks for the `svc`. */
static __always_inline int syscall_interrupted(const struct pt_regs *regs)
{
    return regs->regs[0] == regs->orig_x0 ? (int)regs->regs[REGISTER_X8] : NO_SYSCALL;
}

static __always_inline bool syscall_can_restart(const struct pt_regs *regs)
{
    if (read_user_u32(regs->pc) != SVC_INSTRUCTION)
        return false;
    switch (syscall_interrupted(regs)) {
    case SYSCALL_FUTEX:
        return syscall_argument3(regs) == 0; /* without a timeout */
    case NO_SYSCALL:
    case SYSCALL_RESTART:
    case SYSCALL_PSELECT:
    case SYSCALL_PPOLL:
    case SYSCALL_NANOSLEEP:
    case SYSCALL_CLOCK_NANOSLEEP:
    case SYSCALL_SIGSUSPEND:
    case SYSCALL_MSGRCV:
    case SYSCALL_MSGSND:
    case SYSCALL_IO_PGETEVENTS:
        return false;
    default:
        return true;
    }
}

static __always_inline bool syscall_is_32_bit(const struct task_struct *task)
{
    return task->thread_info.flags >> TIF_32BIT & 1;
}

/*
 * The thread pointer is saved at each switch, so a thread that has run ever since its exec shows an
 * old one.
 */
static __always_inline __u64 thread_pointer_of(const struct task_struct *task)
{
    return task->thread.uw.tp_value;
}
