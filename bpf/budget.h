/* Charges uprobe hits to their process, so that user space can detach costly probes. */
#pragma once

#include "shared.h"

struct ledgers_map {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 4096);
    __type(key, __u32); /* a pid */
    __type(value, struct probe_ledger);
};

extern struct ledgers_map ledgers SEC(".maps");

/* Returns the process's ledger, or NULL. `account` is the one that the instrument names. */
static __always_inline struct probe_ledger *budget_charge(const struct traced_thread *state,
                                                          __u64 account, __u64 cost_ns)
{
    struct probe_ledger *ledger = bpf_map_lookup_elem(&ledgers, &state->process.pid);

    if (ledger && account < PROBE_ACCOUNTS)
        __sync_fetch_and_add(&ledger->spent_ns[account], cost_ns);
    return ledger;
}
