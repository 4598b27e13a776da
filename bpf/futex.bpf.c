/*
 * The futex source, for kernels before 6.16: a wait lasts from its system call's entry to the exit.
 */
#include "skipped.h"

/* The thread's state, if it is traced and ready for a new call. */
static __always_inline struct traced_thread *enter_call(struct task_struct *task)
{
    struct traced_thread *state = traced_thread_of(task);

    if (!state || frozen)
        return NULL;
    if (state->phase == PHASE_WAITING)
        drop_unended_wait(state);
    state->woken_ns = 0;
    return state;
}

SEC("tracepoint/syscalls/sys_enter_futex")
int futex_enter(struct syscall_trace_enter *call)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 op = call->args[1];

    if (!may_be_traced(task) ||
        (futex_op_waits(op) ? pace_skips_sleep(task, 0) : skipping_slot_of(task) != NULL))
        return 0;

    struct traced_thread *state = enter_call(task);

    if (!state)
        return 0;
    if (futex_op_waits(op) && pace_measures(task, state, 0))
        begin_wait(task, state, task_registers(task));
    else if (futex_op_wakes(op) && call->args[0] == state->wait.address)
        state->lost_ns = 0; /* it releases the lock, so it had won it */
    return 0;
}

SEC("tracepoint/syscalls/sys_enter_restart_syscall")
int restart_enter(void *call UNUSED)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced_thread *state = enter_call(task);
    struct pt_regs *regs = task_registers(task);

    if (state && restarts_futex(task, regs) && !pace_skips_sleep(task, 0) &&
        pace_measures(task, state, 0))
        begin_wait(task, state, regs);
    return 0;
}

/* Also attached to the exit of restart_syscall. */
SEC("tracepoint/syscalls/sys_exit_futex")
int futex_exit(struct syscall_trace_exit *call)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!may_be_traced(task) || pace_skips_return(task))
        return 0;

    struct traced_thread *state = traced_thread_of(task);

    if (!state || frozen)
        return 0;
    skipped_end(task, state);

    __u32 phase = settled_phase(state);

    state->phase = PHASE_OUTSIDE;
    if (phase == PHASE_WAITING || phase == PHASE_FOUND_WAITING)
        end_wait(task, state, phase, call->ret);
    if (is_for_runtime_lock(&state->wait))
        see_if_lock_is_free(state);
    return 0;
}
