#include "sources/bpf/late_threads.h"

#include "sources/bpf/internal.h"

/* The skeleton keeps the links, and closes them when it is destroyed. */
static bool attach_once(const struct bpf_program *program, struct bpf_link **link, GError **error)
{
    if (!bpf_program__autoload(program))
        return true;
    if (!*link)
        *link = bpf_program__attach(program);
    return *link || fail_errno(error, "cannot attach to %s", bpf_program__section_name(program));
}

bool capture_watch_late_threads(struct capture *capture, struct process_id process,
                                const struct safepoint_watch *watch, GError **error)
{
    struct lockbpf_bpf *bpf = capture->bpf;

    if (bpf_map_update_elem(bpf_map__fd(bpf->maps.safepoint_watches), &process, watch, BPF_ANY))
        return fail_errno(error, "cannot add it to the kernel's table");
    return attach_once(bpf->progs.late_after_sleep, &bpf->links.late_after_sleep, error) &&
           attach_once(bpf->progs.late_after_syscall, &bpf->links.late_after_syscall, error) &&
           attach_once(bpf->progs.late_at_timer, &bpf->links.late_at_timer, error) &&
           attach_once(bpf->progs.late_at_signal, &bpf->links.late_at_signal, error);
}

void capture_forget_late_threads(struct capture *capture, struct process_id process)
{
    bpf_map_delete_elem(bpf_map__fd(capture->bpf->maps.safepoint_watches), &process);
}
