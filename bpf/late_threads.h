/* What the safepoint probes tell late_threads.bpf.c. */
#pragma once

#include "records/safepoints.h"
#include "shared.h"

struct safepoint_watches_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 4096);
    __type(key, struct process_id);
    __type(value, struct safepoint_watch);
};

extern struct safepoint_watches_map safepoint_watches SEC(".maps");

static __always_inline bool safepoint_is_pending(const struct safepoint_watch *watch)
{
    return read_user_u32(watch->table.pending) == 1;
}

/* A thread that asks while another's safepoint is pending does not restart its clock. */
static __always_inline void late_threads_see_edge(const struct traced_thread *state,
                                                  bool is_request, __u64 now_ns)
{
    struct safepoint_watch *watch = bpf_map_lookup_elem(&safepoint_watches, &state->process);

    if (!watch)
        return;
    if (!is_request)
        watch->requested_ns = 0;
    else if (!watch->requested_ns || !safepoint_is_pending(watch))
        watch->requested_ns = now_ns;
}
