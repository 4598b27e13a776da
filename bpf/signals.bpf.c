/*
 * Signals matter to a hang in two opposite ways. One that is yet to come may end a wait, so the
 * look reports the timers that are armed. One that has come, and after which the thread went back
 * to the same wait, was no progress, although the thread ran.
 */
#include "signals.h"
#include "arch.h"
#include "guests.h"

#define SIGNAL_COUNT  64
#define SIGALRM       14
#define SIG_DFL       0
#define SIG_IGN       1
#define SA_RESTART    0x10000000
#define SI_TIMER      (-2)
#define MAX_TIMERS    4096
#define HRTIMER_ARMED 1

#define CLOCK_PROCESS_CPUTIME_ID 2
#define CLOCK_THREAD_CPUTIME_ID  3
#define CLOCK_REALTIME_ALARM     8
#define CLOCK_BOOTTIME_ALARM     9

struct interruptions_map interruptions SEC(".maps");

static __always_inline struct interruptions *interruptions_of(struct task_struct *task)
{
    return bpf_task_storage_get(&interruptions, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void note_tick(struct task_struct *task)
{
    struct interruptions *process = interruptions_of(task->group_leader);

    if (process) {
        process->ticks_ns[1] = process->ticks_ns[0];
        process->ticks_ns[0] = bpf_ktime_get_ns();
    }
}

/* The C library makes a lock's futex call again by itself. For the rest, the kernel has to. */
static __always_inline bool will_wait_again(const struct pt_regs *regs,
                                            const struct k_sigaction *action)
{
    if (!syscall_can_restart(regs))
        return false;
    return syscall_interrupted(regs) == SYSCALL_FUTEX ||
           BPF_CORE_READ(action, sa.sa_flags) & SA_RESTART;
}

SEC("raw_tp/signal_deliver")
int signal_deliver(struct bpf_raw_tracepoint_args *context)
{
    int number = context->args[0];
    const struct kernel_siginfo *info = (void *)context->args[1];
    const struct k_sigaction *action = (void *)context->args[2];
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = task_registers(task);

    if (!traced_thread_of(task) && !is_guest(task))
        return 0;
    if (number == SIGALRM || BPF_CORE_READ(info, si_code) == SI_TIMER)
        note_tick(task);

    struct interruptions *run = will_wait_again(regs, action) ? interruptions_of(task) : NULL;

    if (!run)
        return 0;
    if (!interruptions_continue(run, task, user_sp(regs)))
        run->since_ns = bpf_ktime_get_ns();
    run->stack_pointer = user_sp(regs);
    run->sleeps = task->nvcsw;
    return 0;
}

/*
 * A handler may itself release what its thread waits for, and then the call returns without another
 * sleep. Under --once, this sees that happen. A source of contention has its own way.
 */
SEC("raw_tp/sys_exit")
int signal_wait_ends(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct interruptions *run = bpf_task_storage_get(&interruptions, task, NULL, 0);
    struct pt_regs *regs = task_registers(task);
    long result = context->args[1];

    /* The return from a handler restores the same stack pointer, and has no number. */
    if (run && run->stack_pointer == user_sp(regs) && syscall_number(regs) != NO_SYSCALL &&
        result != -ERESTARTSYS && result != -ERESTARTNOINTR)
        run->since_ns = 0;
    return 0;
}

static __always_inline bool is_armed(const struct hrtimer *timer)
{
    if (bpf_core_field_exists(timer->is_queued))
        return BPF_CORE_READ(timer, is_queued);
    return BPF_CORE_READ(timer, state) & HRTIMER_ARMED;
}

/* The thread flag for an armed timer that sends this signal. */
static __noinline __u32 effect_of(const struct task_struct *task, __u32 number, bool is_periodic)
{
    if (number - 1 >= SIGNAL_COUNT)
        return THREAD_TIMER_PENDING;

    const struct sighand_struct *handlers = BPF_CORE_READ(task, sighand);
    const struct k_sigaction *action = (void *)handlers + bpf_core_field_offset(handlers->action) +
                                       (number - 1) * bpf_core_type_size(struct k_sigaction);
    __u64 handler = (__u64)BPF_CORE_READ(action, sa.sa_handler);

    if (handler == SIG_IGN)
        return 0;
    if (is_periodic && handler != SIG_DFL && BPF_CORE_READ(action, sa.sa_flags) & SA_RESTART)
        return THREAD_TIMER_TICKING;
    return THREAD_TIMER_PENDING;
}

static __always_inline __u32 signal_of(const struct k_itimer *timer)
{
    const struct k_itimer___before_6_13 *older = (const void *)timer;

    if (bpf_core_field_exists(older->sigq))
        return BPF_CORE_READ(older, sigq, info.si_signo);
    return BPF_CORE_READ(timer, sigq.info.si_signo);
}

struct timer_walk {
    const struct task_struct *task;
    const void *head;
    const void *link; /* the list has been of two kinds, and each link begins with the next */
    __u32 flags;
};

static long check_posix_timer(__u32 index UNUSED, struct timer_walk *walk)
{
    bpf_probe_read_kernel(&walk->link, sizeof walk->link, walk->link);
    if (!walk->link || walk->link == walk->head)
        return 1;

    const struct k_itimer *timer = walk->link - bpf_core_field_offset(struct k_itimer, list);
    const struct hrtimer *real =
        (void *)timer + bpf_core_field_offset(struct k_itimer, it.real.timer);
    int clock = BPF_CORE_READ(timer, it_clock);
    bool is_periodic = BPF_CORE_READ(timer, it_interval) != 0;

    /* A timer of processor time stands still while the threads do. */
    if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
        return 0;
    if (is_periodic || clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM ||
        is_armed(real))
        walk->flags |= effect_of(walk->task, signal_of(timer), is_periodic);
    return 0;
}

/* A periodic timer is off the kernel's queue from each expiry until its signal is taken. */
__noinline int signals_describe_timers(__u64 task_address, struct thread_record *record)
{
    const struct task_struct *task = (void *)task_address;
    const struct signal_struct *process = BPF_CORE_READ(task, signal);
    const void *timers = (void *)process + bpf_core_field_offset(process->posix_timers);
    struct timer_walk walk = {task, timers, timers, 0};
    bool is_periodic = BPF_CORE_READ(process, it_real_incr) != 0;

    if (!record)
        return 0;
    if (is_periodic || is_armed((void *)process + bpf_core_field_offset(process->real_timer)))
        record->flags |= effect_of(task, SIGALRM, is_periodic);
    if (bpf_loop(MAX_TIMERS, check_posix_timer, &walk, 0) == MAX_TIMERS)
        record->flags |= THREAD_TIMER_PENDING;
    record->flags |= walk.flags;
    return 0;
}
