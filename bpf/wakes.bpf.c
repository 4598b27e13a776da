/*
 * Blame, for either source. sched_waking runs in the waker, after it has let go of the lock, and
 * names the sleeper, also one in another process. The waker takes the blame for all the waiting
 * on that lock since its previous wake.
 *
 * A timer's or a device's interrupt runs it too, in whichever thread it interrupted. So the waker
 * counts only if its own system call is a wake of that sleeper's word.
 *
 * Beyond the agent's budget most waiters are in no queue (see pace.h). A waker is then blamed for
 * the time since the lock's previous wake, however many threads were waiting.
 */
#include "past.h"
#include "skipped.h"

#define WAKE_TIME_BITS 12

/* By a hash of the futex word. Words that share an entry only take some blame from each other. */
static __u64 last_wakes_ns[1 << WAKE_TIME_BITS];

/* Notes a futex call's wake, and returns when the word last had one. */
static __always_inline __u64 swap_wake_time(const struct task_struct *waker,
                                            const struct pt_regs *regs)
{
    __u64 word = syscall_argument0(regs);
    __u64 *entry = &last_wakes_ns[(word + waker->tgid) * GOLDEN_RATIO >> (64 - WAKE_TIME_BITS)];
    __u64 previous_ns = *entry;

    *entry = bpf_ktime_get_ns();
    return previous_ns;
}

static __always_inline bool has_signal_to_take(const struct task_struct *task)
{
    __u64 pending = task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0];

    return pending & ~task->blocked.sig[0];
}

/* Whether the waker's futex call, with these registers, is a wake of the word at `address`. */
static __always_inline bool wakes_word(const struct task_struct *waker, const struct pt_regs *regs,
                                       const struct task_struct *sleeper, __u64 address)
{
    __u64 woken = syscall_argument0(regs);

    if (syscall_argument1(regs) & FUTEX_PRIVATE_FLAG)
        return woken == address && waker->mm == sleeper->mm;
    /* A word in shared memory keeps only its place in the page, which another may have too. */
    return (woken ^ address) % PAGE_BYTES == 0 && !has_signal_to_take(sleeper);
}

/* A waker outside the target has its name told, and no stack. */
static __noinline void send_stranger(struct sample_record *sample,
                                     const struct traced_thread *sleeper, struct sampler *sampler)
{
    struct sample_record *record = bpf_ringbuf_reserve(&ring, SAMPLE_HEAD_BYTES, 0);

    if (!record) {
        count_loss(KERNEL_LOSS_SAMPLES);
        return;
    }
    sample->header = (struct record_header){RECORD_SAMPLE, sleeper->process, sleeper->tid};
    sample->is_stranger = true;
    bpf_get_current_comm(sample->name, sizeof sample->name);
    *record = *sample;
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    sampler_charge(sampler, 1);
}

static __always_inline void send_waker(struct sample_record *sample, struct traced_thread *sleeper,
                                       struct sampler *sampler)
{
    const struct traced_thread *waker = traced_thread_of(bpf_get_current_task_btf());

    sample->woken = sleeper->tid;
    if (!waker) {
        send_stranger(sample, sleeper, sampler);
        return;
    }
    sleeper->woken_by = waker->tid;
    sample_stack(sample, waker, sampler);
}

static __noinline void sample_waker(struct traced_thread *sleeper, const struct futex_wait *wait,
                                    __u64 waited_ns, __u64 weight_ns)
{
    struct sample_record sample = {
        .role = SAMPLE_HOLDER,
        .wait = *wait,
        .duration_ns = waited_ns,
        .weight_ns = weight_ns,
    };

    sample.wait.start_ns = sleeper->woken_ns - waited_ns;
    send_waker(&sample, sleeper, sampler_for(wait));
}

static __always_inline void blame_for_wait(struct traced_thread *sleeper,
                                           const struct futex_wait *wait, __u64 previous_ns)
{
    struct word_stats *word = word_find(wait);

    if (!word)
        return;

    __u64 blame_ns = queue_claim_blame(&word->queue, &word->blamed_until, sleeper->woken_ns);
    /* The time that the blame is for is that of one waiter, on average. */
    __u64 waited_ns = blame_ns / (queue_waiters(word->queue) ?: 1);

    if (previous_ns && (word->totals.scaled_ns || !wait->born)) {
        __u64 since_ns = previous_ns > wait->start_ns ? previous_ns : wait->start_ns;

        waited_ns = sleeper->woken_ns > since_ns ? sleeper->woken_ns - since_ns : 0;
        blame_ns = waited_ns * pace_weight(sleeper);
    }

    __u64 weight_ns = sampler_weigh(sampler_for(wait), blame_ns, wait->start_ns);

    if (weight_ns)
        sample_waker(sleeper, wait, waited_ns, weight_ns);
}

/*
 * `previous_ns` is the word's last wake before this, or 0 unless sleeps are being sampled. Returns
 * whether the call has ended a wait for work or for a result, and not one for a lock.
 */
static __always_inline bool see_futex_wake(struct task_struct *task, struct task_struct *woken,
                                           struct traced_thread *sleeper, __u32 phase,
                                           __u64 previous_ns)
{
    const struct pt_regs *regs = task_registers(task);
    __u64 address = syscall_argument0(regs);
    const struct futex_wait *wait =
        phase == PHASE_FOUND_WAITING ? &sleeper->found_wait : &sleeper->wait;
    bool is_waiting = phase == PHASE_WAITING || phase == PHASE_FOUND_WAITING;
    __u64 awaited =
        is_waiting ? wait->address & ~WORD_IDLE : syscall_argument0(task_registers(woken));

    if (!wakes_word(task, regs, woken, awaited))
        return false;

    bool hands_over = is_waiting && wait->address & WORD_IDLE && !is_for_runtime_lock(wait);

    sleeper->was_released = true;
    if (is_waiting)
        blame_for_wait(sleeper, wait, previous_ns);
    if (is_waiting && sleeper->woken_ns - wait->start_ns < MIN_LOST_SLEEP_NS && !sleeper->lost_ns)
        return hands_over; /* where sleeps are this short, the lookup below would be felt */

    struct traced_thread *waker = traced_thread_of(task);

    if (!waker)
        return hands_over;
    sleeper->woken_by = waker->tid;
    if (waker->wait.address == address ||
        (is_for_runtime_lock(wait) && waker->wait.word.address == wait->word.address))
        waker->lost_ns = 0; /* it releases the lock, so it had won it */
    /* After its timeout it has backed off or done work, so its next wait is no retry. */
    if (waker->interrupted_ns && waker->wait.is_timed && !is_retried_by_runtime(waker))
        waker->interrupted_ns = 0;
    return hands_over;
}

static __noinline void sample_ender(struct traced_thread *sleeper, enum sample_role role,
                                    __u64 blame_ns)
{
    const struct sleep *sleep = &sleeper->sleep;
    struct sampler *sampler = sampler_for_sleep(sleep);
    __u64 weight_ns = sampler_weigh(sampler, blame_ns * pace_weight(sleeper), sleep->start_ns);

    if (!weight_ns)
        return;

    struct sample_record sample = {
        .role = role,
        .sleep = *sleep,
        .duration_ns = sleeper->woken_ns - sleep->start_ns,
        .weight_ns = weight_ns,
    };

    send_waker(&sample, sleeper, sampler);
}

/*
 * Only its holder wakes a sleeper on a kernel lock. Some programs' locks are handed on by signal.
 */
static __always_inline void blame_for_sleep(struct traced_thread *sleeper, int syscall)
{
    struct sleep_stats *stats = sleeper->sleep_queue ? sleep_find(&sleeper->sleep) : NULL;
    __u64 now = sleeper->woken_ns;

    if (stats)
        sample_ender(sleeper, SAMPLE_KERNEL_HOLDER,
                     queue_claim_blame(&stats->queue, &stats->blamed_until, now));
    else if (has_budget && sleeper->kernel_lock && now > sleeper->sleep.start_ns)
        sample_ender(sleeper, SAMPLE_KERNEL_HOLDER, now - sleeper->sleep.start_ns);
    else if (syscall_has(syscall, SYSCALL_SIGNALS) && now > sleeper->sleep.start_ns)
        sample_ender(sleeper, SAMPLE_SIGNALLER, now - sleeper->sleep.start_ns);
}

/* The reader or writer at the other end. A timer may interrupt such a call, but few of them. */
static __always_inline void note_other_end(struct task_struct *task, struct traced_thread *sleeper,
                                           int syscall)
{
    if (!syscall_has(syscall, SYSCALL_READS_OR_WRITES | SYSCALL_SENDS))
        return;

    const struct traced_thread *waker = traced_thread_of(task);

    if (waker)
        sleeper->woken_by = waker->tid;
}

static __always_inline bool is_futex_wake(int syscall, const struct pt_regs *regs)
{
    return syscall == SYSCALL_FUTEX && futex_op_wakes(syscall_argument1(regs));
}

/*
 * The sleeper may not have left its processor yet. It is then the only one, and nobody is blamed.
 */
static __noinline int see_wake(struct task_struct *woken, __u64 previous_ns)
{
    struct traced_thread *sleeper = traced_thread_of(woken);

    if (!sleeper || frozen)
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *regs = task_registers(task);
    int syscall = syscall_of(task, regs);
    const struct pace_slot *skipped = skipping_slot_of(woken);
    __u32 phase = skipped
                      ? skipped_describe(woken, sleeper, skipped, &sleeper->wait, &sleeper->sleep)
                      : sleeper->phase;

    sleeper->woken_ns = bpf_ktime_get_ns();
    sleeper->woken_by = 0;
    sleeper->was_released = false;

    bool hands_over = past_is_nudge(task, woken, sleeper, syscall);

    if (uses_scheduler && phase == PHASE_SLEEPING) {
        blame_for_sleep(sleeper, syscall);
        note_other_end(task, sleeper, syscall);
    } else if (is_futex_wake(syscall, regs)) {
        hands_over = see_futex_wake(task, woken, sleeper, phase, previous_ns);
    }
    if (hands_over)
        past_note_wake(task, woken, sleeper);
    return 0;
}

SEC("tp_btf/sched_waking")
int waking(__u64 *arguments)
{
    struct task_struct *woken = (void *)arguments[0];
    const struct pace_slot *skipped = skipping_slot_of(woken);
    __u64 previous_ns = 0;

    if (!skipped && !may_be_traced(woken))
        return 0;
    if (pace_is_sampling()) {
        struct task_struct *task = bpf_get_current_task_btf();
        const struct pt_regs *regs = task_registers(task);

        if (is_futex_wake(syscall_of(task, regs), regs))
            previous_ns = swap_wake_time(task, regs) ?: 1;
    }
    if (skipped && !(skipped->asleep_since && slot_is_long(skipped)))
        return 0;
    return see_wake(woken, previous_ns);
}
