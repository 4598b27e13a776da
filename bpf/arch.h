/*
 * All that the BPF programs know of the processor. The Makefile's ARCH picks the bpf/ARCH/context.h
 * that defines these, most of them on a `struct pt_regs`:
 *
 *   copy_registers(), user_pc(), user_sp()
 *   kernel_page_bytes()
 *   pthread_of()                what pthread_self() returns in a task
 *   UCONTEXT_*                  a signal frame's alignment, and where its ucontext keeps the
 *                               alternate stack and the interrupted stack pointer
 *
 * At a uprobe:
 *   call_argumentN()            valid at a function's entry
 *   entry_stack_pointer()       as it was at the entry, from a probe in the prologue or an epilogue
 *   entry_return_address()      given the word that this stack pointer points at
 *   return_address_is_intact()  false if the stack shows that the call has ended since
 *   probe_counts()              whether the condition of the probed branch holds
 *
 * From a system call's entry to its exit:
 *   syscall_number(), syscall_argumentN(), syscall_is_32_bit()
 *   syscall_in_progress()       the number, or NO_SYSCALL outside a call
 *   syscall_result()            valid from the exit until the return to user space
 */
#pragma once

#include "context.h"

static __always_inline struct pt_regs *task_registers(struct task_struct *task)
{
    return (struct pt_regs *)bpf_task_pt_regs(task);
}
