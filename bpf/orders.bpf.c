/* Tells user space of each new stack that takes a lock, and of each new order of locks. */
#include "deep.h"
#include "sample.h"

#define SIGNATURE_WORDS 24
#define NEARBY_CODE     (1 << 20)

/* What has been sent. Losing an entry only sends it again. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1);
    __type(key, struct word_key);
    __type(value, __u8);
} deep_sent SEC(".maps");

static __always_inline bool was_sent(const struct word_key *key)
{
    return bpf_map_lookup_elem(&deep_sent, key);
}

static __always_inline void mark_sent(const struct word_key *key)
{
    bpf_map_update_elem(&deep_sent, key, &(__u8){1}, BPF_ANY);
}

/* All ones if `value` is within `bytes` above `start`. Branch-free, to spare the verifier. */
static __always_inline __u64 mask_if_within(__u64 value, __u64 start, __u64 bytes)
{
    __u64 offset = value - start;

    barrier_var(offset);
    return (__s64)((offset - bytes) & ~offset) >> 63;
}

/*
 * Copying a stack at every call would cost too much. Its depth and the code addresses near its top
 * tell it from the other stacks that reach the same call, through a wrapper for example.
 */
static __noinline __u32 stack_signature(__u64 frame)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 program = task->mm->start_code;
    __u64 program_bytes = task->mm->end_code - program;
    __u64 words[SIGNATURE_WORDS];

    if (bpf_probe_read_user(words, sizeof words, (void *)frame))
        bpf_probe_read_user(words, sizeof *words, (void *)frame);

    __u64 caller = entry_return_address(words[0]);
    __u64 hash = mix(thread_pointer_of(task) - frame, caller);

    for (int i = 0; i < SIGNATURE_WORDS; i++) {
        __u64 word = without_signature(words[i]);
        __u64 is_code = mask_if_within(word, program, program_bytes) |
                        mask_if_within(word, caller - NEARBY_CODE, 2 * NEARBY_CODE);

        hash = mix(hash, word & is_code);
    }
    return hash | 1;
}

static __noinline void send_site(const struct traced_thread *state, __u32 site)
{
    struct sample_record sample = {
        .header = {RECORD_SAMPLE, state->process, state->tid},
        .role = SAMPLE_ACQUISITION,
        .wait.value = site,
    };

    sample_send(&sample);
}

__noinline __u32 site_identify(const struct traced_thread *state, __u64 frame)
{
    if (!state)
        return 0;

    __u32 site = stack_signature(frame);
    struct word_key key = {state->process, site};

    /* With the ring half full, a later call from the same place can send it. */
    if (!was_sent(&key) && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < ring_bytes / 2) {
        mark_sent(&key);
        send_site(state, site);
    }
    return site;
}

static __always_inline __u64 describe_lock(struct ordered_lock *to, const struct held_lock *from,
                                           const struct traced_thread *state)
{
    *(__u64 *)&to->lifetime = lifetime_of(&state->process, from->address);
    to->address = from->address;
    to->site = from->site;
    to->mode = from->mode;
    return mix(to->lifetime.id, to->mode);
}

__noinline int order_report(struct deep_state *deep, const struct traced_thread *state,
                            const struct held_lock *wanted)
{
    if (!deep || !state || !wanted)
        return 0;

    struct order_record *record = &deep->order;
    struct word_key key = {state->process, describe_lock(&record->order.wanted, wanted, state)};

    key.address = mix(key.address, (__u64)deep->generation << 32 | state->tid);
    for (__u32 i = 0; i < MAX_HELD_LOCKS && i < deep->held.count; i++)
        key.address += describe_lock(&record->order.held[i], &deep->held.locks[i], state);
    if (was_sent(&key))
        return 0;
    record->header = (struct record_header){RECORD_LOCK_ORDER, state->process, state->tid};
    record->order.count = deep->held.count;
    bpf_get_current_comm(record->order.name, sizeof record->order.name);
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > ring_bytes / 2 ||
        bpf_ringbuf_output(&ring, record, sizeof *record, 0)) {
        count_loss(KERNEL_LOSS_LOCK_ORDERS);
        return 0;
    }
    mark_sent(&key);
    deep->has_orders = true;
    return 0;
}

__noinline int order_retract(struct deep_state *deep, const struct traced_thread *state)
{
    if (!deep || !state || !deep->has_orders)
        return 0;

    struct record_header record = {RECORD_ORDERS_RETRACTED, state->process, state->tid};

    if (bpf_ringbuf_output(&ring, &record, sizeof record, 0))
        count_loss(KERNEL_LOSS_LOCK_ORDERS);
    deep->has_orders = false;
    deep->generation++;
    return 0;
}
