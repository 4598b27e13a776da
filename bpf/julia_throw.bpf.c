/* Julia's own deadlock checks throw a ConcurrencyViolationError, which a caller may swallow. */
#include "budget.h"
#include "preemption.h"
#include "records/errors.h"
#include "runtimes/julia/objects.h"
#include "sample.h"
#include "target.h"

#define ERROR_TYPE "ConcurrencyViolationError"
/* The type also serves for mere misuse, such as "lock must be held". */
#define MESSAGE_START "deadlock"

static __always_inline __u64 tag_of(__u64 object)
{
    return julia_tag(read_user_u64(object - JULIA_HEADER_BYTES));
}

/* The address of the message's text, or 0 if the exception is any other. */
static __always_inline __u64 deadlock_message(__u64 exception)
{
    __u64 name = read_user_u64(read_user_u64(tag_of(exception)));
    char text[sizeof ERROR_TYPE];

    bpf_probe_read_user(text, sizeof text, (void *)name + JULIA_SYMBOL_TEXT);
    if (bpf_strncmp(text, sizeof text, ERROR_TYPE) != 0)
        return 0;

    __u64 message = read_user_u64(exception);

    bpf_probe_read_user(text, sizeof MESSAGE_START - 1, (void *)message + JULIA_STRING_TEXT);
    if (tag_of(message) != JULIA_STRING_TAG ||
        bpf_strncmp(text, sizeof MESSAGE_START - 1, MESSAGE_START) != 0)
        return 0;
    return message + JULIA_STRING_TEXT;
}

static __always_inline void send_stack(const struct traced_thread *state)
{
    struct sample_record sample = {.header = {RECORD_ERROR_STACK, state->process, state->tid}};

    sample_send(&sample);
}

UPROBE_PROGRAM(julia_throw, context)
{
    struct traced_thread *state = traced_thread_of(bpf_get_current_task_btf());
    __u64 message = state && !frozen ? deadlock_message(call_argument0(context)) : 0;
    struct sampler *sampler = &samplers[SAMPLER_LOCKS];

    if (state)
        budget_charge(state, ACCOUNT_RUNTIME_ERRORS, EMULATED_HIT_NS);
    if (!message)
        return 0;

    /* A program may throw it in a loop. */
    if (!sampler_take_first(sampler)) {
        count_loss(KERNEL_LOSS_SAMPLES);
        return 0;
    }
    send_stack(state);

    struct error_record *record = bpf_ringbuf_reserve(&ring, sizeof *record, 0);

    if (!record) {
        count_loss(KERNEL_LOSS_SAMPLES);
        return 0;
    }
    record->header = (struct record_header){RECORD_RUNTIME_ERROR, state->process, state->tid};
    record->now_ns = bpf_ktime_get_ns();
    bpf_get_current_comm(record->name, sizeof record->name);
    bpf_probe_read_user_str(record->message, sizeof record->message, (void *)message);
    /* The names of JIT frames can be read only while the process lives. */
    bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
    return 0;
}
