#include "sources/bpf/calls.h"

#include "sources/bpf/internal.h"

void capture_read_calls(struct capture *capture, call_visitor *visit, void *context)
{
    int map = bpf_map__fd(capture->bpf->maps.calls);
    g_autoptr(GArray) finished = g_array_new(false, false, sizeof(struct word_key));
    struct call_stats stats;
    struct word_key key;

    /* Removing the key that the walk stands on would start it again. */
    for (void *after = NULL; bpf_map_get_next_key(map, after, &key) == 0; after = &key) {
        if (bpf_map_lookup_elem(map, &key, &stats) == 0 && visit(&key, &stats, context))
            g_array_append_val(finished, key);
    }
    each_element (const struct word_key, gone, finished)
        bpf_map_delete_elem(map, gone);
}

bool capture_write_ledger(struct capture *capture, int pid, const struct probe_ledger *ledger)
{
    return bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.ledgers), &pid, ledger, BPF_ANY) == 0;
}

bool capture_read_ledger(struct capture *capture, int pid, struct probe_ledger *ledger)
{
    return bpf_map_lookup_elem(bpf_map__fd(capture->bpf->maps.ledgers), &pid, ledger) == 0;
}

void capture_drop_ledger(struct capture *capture, int pid)
{
    bpf_map_delete_elem(bpf_map__fd(capture->bpf->maps.ledgers), &pid);
}
