/* Runs the task iterator, which finds the target's threads and reports on each. */
#include "capture/internal.h"

#include <errno.h>
#include <unistd.h>

#define MAX_SEARCH_PASSES 8

bool capture_find_targets(struct capture *capture, const GArray *pids, GError **error)
{
    struct lockbpf_bpf *bpf = capture->bpf;

    for (guint i = 0; pids && i < pids->len; i++) {
        if (bpf_map_update_elem(bpf_map__fd(bpf->maps.roots), &g_array_index(pids, int, i),
                                &(uint8_t){1}, BPF_ANY) != 0)
            return fail(error, "too many pids; the limit is %u",
                        bpf_map__max_entries(bpf->maps.roots));
    }
    /* A thread that a pass has not reached yet may fork a child that the pass has gone by. */
    bpf->bss->searching_trees = true;
    for (int pass = 0; pass < (bpf->rodata->profiling ? MAX_SEARCH_PASSES : 1); pass++) {
        bpf->bss->threads_found = 0;
        g_array_unref(capture_look(capture, -1));
        if (bpf->bss->threads_found == 0)
            break;
    }
    bpf->bss->searching_trees = false;
    return true;
}

GArray *read_iterator(struct capture *capture, struct bpf_link *link, size_t record_bytes)
{
    GArray *records = g_array_new(false, false, record_bytes);
    auto_close int iterator = bpf_iter_create(bpf_link__fd(link));
    size_t bytes = 0;
    ssize_t got;

    do {
        g_array_set_size(records, bytes / record_bytes + 64);
        got = read(iterator, records->data + bytes, records->len * record_bytes - bytes);
        bytes += MAX(got, 0);
    } while (got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)));

    /* Half a look would make living threads seem gone. */
    if (got < 0) {
        capture->bpf->bss->losses[KERNEL_LOSS_THREADS]++;
        bytes = 0;
    }
    return g_array_set_size(records, bytes / record_bytes);
}

GArray *capture_look(struct capture *capture, int tid)
{
    union bpf_iter_link_info scope = {.task.tid = tid};
    LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &scope, .link_info_len = sizeof scope);
    /* A pass over the whole host could outlast the sleep of the thread that is asked for. */
    struct bpf_link *single =
        tid > 0 ? bpf_program__attach_iter(capture->bpf->progs.look, &options) : NULL;

    capture->bpf->bss->only_tid = tid;

    GArray *records = read_iterator(capture, single ?: capture->look, sizeof(struct thread_record));

    bpf_link__destroy(single);
    return records;
}

void capture_set_guest(struct capture *capture, int pid, bool included)
{
    int guests = bpf_map__fd(capture->bpf->maps.guests);
    uint32_t first;

    if (!included)
        bpf_map_delete_elem(guests, &pid);
    else if (bpf_map_update_elem(guests, &pid, &(uint8_t){1}, BPF_ANY) != 0)
        capture->bpf->bss->losses[KERNEL_LOSS_THREADS]++;
    capture->bpf->bss->has_guests = bpf_map_get_next_key(guests, NULL, &first) == 0;
}
