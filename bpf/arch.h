/*
 * All that the BPF programs know of the processor. The Makefile's ARCH picks the bpf/ARCH/context.h
 * that defines these, most of them on a `struct pt_regs`:
 *
 *   copy_registers(), user_pc(), user_sp()
 *   thread_pointer_of()         a task's
 *   without_signature()         a saved return address, less what pointer authentication adds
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
 *   syscall_result()            valid at the exit
 *
 * In a thread that is frozen, or is about to be given a signal:
 *   syscall_interrupted()       the number of the call that it was taken out of, or NO_SYSCALL
 *   syscall_can_restart()       whether SA_RESTART applies to that; for the current thread only
 */
#pragma once

#include "context.h"

static __always_inline struct pt_regs *task_registers(struct task_struct *task)
{
    return (struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline bool is_pthread_of(__u64 thread_pointer, __u64 pthread)
{
    return thread_pointer - pthread <= MAX_PTHREAD_BYTES;
}
