/*
 * The hot path: exact totals for each futex word, and sampled stacks of waiters and wakers.
 * A waiter is sampled as its wait ends and a waker after its wake, so never while it has the lock.
 */
#include "calls.h"
#include "sample.h"
#include "target.h"
#include "words.h"

/* A wait that follows a timeout or a signal this closely, on the same word, is the same wait. */
#define RETRY_GAP_NS 20000000ULL

/* By process: the words that its runtime waits on again and again, until it is woken. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, struct process_id);
    __type(value, struct address_range);
} retried_words SEC(".maps");

static __always_inline struct sampler *sampler_for(__u64 address)
{
    return &samplers[address & WORD_IDLE ? SAMPLER_IDLE : SAMPLER_LOCKS];
}

static __always_inline void begin_wait(struct traced_thread *state, __u64 address, __u32 op,
                                       __u32 value)
{
    if (state->calls.innermost.flags & CALL_BLOCKS &&
        word_address(address, op, value) & WORD_IDLE &&
        call_is_under_way(&state->calls.innermost,
                          user_sp(task_registers(bpf_get_current_task_btf())))) {
        state->phase = PHASE_OUTSIDE; /* the probed call already counts this time */
        return;
    }

    __u64 now = bpf_ktime_get_ns();

    /* A condition variable moves its waiters between two neighbouring words. */
    if (now - state->interrupted_ns > RETRY_GAP_NS || state->wait.address / 8 != address / 8)
        state->retrying_since_ns = now;
    word_join(state, &state->wait, address, op, value, now);
    state->phase = PHASE_WAITING;
}

/* The waker takes the blame for all the waiting since the word's previous wake. */
static __always_inline void begin_wake(struct traced_thread *state, __u64 address)
{
    struct word_stats *word = word_find(state->process, address);

    state->phase = PHASE_OUTSIDE;
    if (!word) {
        address |= WORD_IDLE;
        word = word_find(state->process, address);
        if (!word)
            return;
    }
    word->last_waker = state->tid;

    __u64 waited_ns = word_claim_blame(word);

    state->blame_ns = sampler_weigh(sampler_for(address), waited_ns);
    if (state->blame_ns) {
        __u32 waiters = queue_waiters(word->queue);

        /* The time that the blame is for: that of one waiter, on average. */
        state->wait.start_ns = bpf_ktime_get_ns() - waited_ns / (waiters ?: 1);
        state->wait.address = address;
        state->phase = PHASE_WAKING;
    }
}

static __noinline void sample_waker(const struct traced_thread *state)
{
    struct sample_record sample = {
        .role = SAMPLE_HOLDER,
        .wait.address = state->wait.address,
        .wait.start_ns = state->wait.start_ns,
        .duration_ns = bpf_ktime_get_ns() - state->wait.start_ns,
        .weight_ns = state->blame_ns,
    };

    sample_stack(&sample, state, sampler_for(state->wait.address));
}

static __noinline void sample_waiter(const struct traced_thread *state, struct word_stats *word,
                                     __u64 duration_ns, __u64 weight_ns, long result)
{
    struct sample_record sample = {
        .role = SAMPLE_WAITER,
        .result = result,
        .wait = state->wait,
        .duration_ns = duration_ns,
        .weight_ns = weight_ns,
        .released_by = result == 0 ? word->last_waker : 0,
    };

    word->sampled = true;
    sample_stack(&sample, state, sampler_for(state->wait.address));
}

/* The length of the wait that this sleep ends, or 0 if the wait will go on. */
static __always_inline __u64 whole_wait(const struct traced_thread *state, long result, __u64 now)
{
    const struct address_range *retried = NULL;

    if (result == -ETIMEDOUT || state->retrying_since_ns != state->wait.start_ns)
        retried = bpf_map_lookup_elem(&retried_words, &state->process);
    if (!retried || state->wait.address - retried->start >= retried->bytes)
        return now - state->wait.start_ns;
    return result == -ETIMEDOUT ? 0 : now - state->retrying_since_ns;
}

static __always_inline void end_wait(struct traced_thread *state, long result)
{
    __u64 now = bpf_ktime_get_ns();
    __u64 duration = now - state->wait.start_ns;
    struct word_stats *word = word_get(state, &state->wait);

    state->interrupted_ns = result == 0 || result == -EAGAIN ? 0 : now;
    if (tracking_holds && (state->wait.address - state->taking < LOCK_WORDS_BYTES ||
                           state->wait.address - state->taking_through < CONDVAR_BYTES))
        state->taken_ns = now;
    if (!word) {
        count_loss(KERNEL_LOSS_LOCKS);
        return;
    }
    word_leave(word, &state->wait, now);
    state->calls.innermost.excluded_ns += duration;
    totals_add(&word->totals, duration, whole_wait(state, result, now));

    struct sampler *sampler = sampler_for(state->wait.address);
    __u64 weight = sampler_weigh(sampler, duration);

    /* Always sample a word once, since the stack identifies the type of lock. */
    if (!weight && !word->sampled && sampler_take_first(sampler))
        weight = duration;
    if (weight)
        sample_waiter(state, word, duration, weight, result);
}

/*
 * The kernel skips a tracepoint's program while another run of it is preempted on that processor.
 * A wait whose end was skipped has no known length, but must not stay in its queue for good.
 */
static __noinline void drop_unended_wait(struct traced_thread *state)
{
    struct word_stats *word = word_find(state->process, state->wait.address);

    state->phase = PHASE_OUTSIDE;
    if (word)
        word_leave(word, &state->wait, state->wait.start_ns);
}

SEC("tracepoint/syscalls/sys_enter_futex")
int futex_enter(struct syscall_trace_enter *call)
{
    struct traced_thread *state = traced_thread_of(bpf_get_current_task_btf());
    __u32 op = call->args[1];

    if (!state || frozen)
        return 0;
    if (state->phase == PHASE_WAITING)
        drop_unended_wait(state);
    if (futex_op_waits(op))
        begin_wait(state, call->args[0], op, call->args[2]);
    else if (futex_op_wakes(op))
        begin_wake(state, call->args[0]);
    return 0;
}

SEC("tracepoint/syscalls/sys_enter_restart_syscall")
int restart_enter(void *call UNUSED)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced_thread *state = traced_thread_of(task);
    struct pt_regs *regs = task_registers(task);

    if (!state || frozen)
        return 0;
    if (state->phase == PHASE_WAITING)
        drop_unended_wait(state);
    if (restarts_futex(task, regs))
        begin_wait(state, syscall_argument0(regs), syscall_argument1(regs),
                   syscall_argument2(regs));
    return 0;
}

/* Also attached to the exit of restart_syscall. */
SEC("tracepoint/syscalls/sys_exit_futex")
int futex_exit(struct syscall_trace_exit *call)
{
    struct traced_thread *state = traced_thread_of(bpf_get_current_task_btf());

    if (!state || frozen)
        return 0;

    __u32 phase = state->phase;

    if (phase == PHASE_UNSEEN) /* the look may be claiming this wait right now */
        phase = __sync_val_compare_and_swap(&state->phase, PHASE_UNSEEN, PHASE_OUTSIDE);
    state->phase = PHASE_OUTSIDE;
    if (phase == PHASE_FOUND_WAITING) {
        state->wait = state->found_wait;
        state->retrying_since_ns = state->wait.start_ns;
    }
    if (phase == PHASE_WAITING || phase == PHASE_FOUND_WAITING)
        end_wait(state, call->ret);
    else if (phase == PHASE_WAKING)
        sample_waker(state);
    return 0;
}
