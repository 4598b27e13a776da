/* Time to safepoint: from a thread's request to stop the world until it has stopped. */
#include "budget.h"
#include "late_threads.h"
#include "preemption.h"
#include "records/safepoints.h"
#include "sample.h"
#include "target.h"

#define REACHED_HIT_NS STEPPED_HIT_NS /* it may copy a stack */

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u64);
} safepoint_requests SEC(".maps");

static __always_inline void sample_coordinator(const struct safepoint_record *record)
{
    struct sampler *sampler = &samplers[SAMPLER_LOCKS];
    struct sample_record sample = {
        .header = record->header,
        .wait.start_ns = record->requested_ns,
        .duration_ns = record->now_ns - record->requested_ns,
    };

    sample.header.kind = RECORD_SAFEPOINT_STACK;
    sample.weight_ns = sampler_weigh(sampler, sample.duration_ns, record->requested_ns);
    if (sample.weight_ns)
        sampler_charge(sampler, 1 + sample_send(&sample) / PAGES_PER_BUDGET_UNIT);
}

UPROBE_PROGRAM(safepoint_edge, context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced_thread *state = traced_thread_of(task);
    __u64 cookie = bpf_get_attach_cookie(context);

    if (!state || frozen)
        return 0;

    __u64 *requested_ns =
        bpf_task_storage_get(&safepoint_requests, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    struct safepoint_record record = {
        .header = {RECORD_SAFEPOINT, state->process, state->tid},
        .runtime = cookie / SAFEPOINT_EDGES,
        .edge = cookie % SAFEPOINT_EDGES,
        .now_ns = bpf_ktime_get_ns(),
    };
    const struct probe_ledger *ledger =
        budget_charge(state, ACCOUNT_SAFEPOINTS,
                      record.edge == SAFEPOINT_REACHED ? REACHED_HIT_NS : EMULATED_HIT_NS);

    late_threads_see_edge(state, record.edge == SAFEPOINT_REQUESTED, record.now_ns);

    /* A collection may run twice for one request. A request from before the probes were last
     * detached is stale, since its safepoint was not seen. */
    if (requested_ns) {
        if (ledger && *requested_ns >= ledger->resumed_ns[ACCOUNT_SAFEPOINTS])
            record.requested_ns = *requested_ns;
        *requested_ns = record.edge == SAFEPOINT_REQUESTED ? record.now_ns : 0;
    }
    if (record.edge == SAFEPOINT_CALLED_OFF && !record.requested_ns)
        return 0;
    /* Waking lockbpf now could take the processor from a thread that the world waits for. */
    if (bpf_ringbuf_output(&ring, &record, sizeof record, BPF_RB_NO_WAKEUP) || !requested_ns)
        count_loss(KERNEL_LOSS_LOCKS);
    if (record.edge != SAFEPOINT_REQUESTED && record.requested_ns)
        sample_coordinator(&record);
    return 0;
}
