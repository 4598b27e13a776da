/* User space's side of bpf/exits.bpf.c, which tells how the threads of a deadlock ended. */
#include <sys/syscall.h>

#include "sources/bpf/internal.h"

/* If they cannot be attached, no entry is ever filled in, and looks are all the evidence. */
static void attach_once(struct capture *capture)
{
    struct bpf_program *const programs[] = {capture->bpf->progs.watched_signal,
                                            capture->bpf->progs.watched_exit};

    for (size_t i = 0; !capture->watches_exits && i < G_N_ELEMENTS(programs); i++) {
        if (!bpf_program__autoload(programs[i]) ||
            !capture_keep_link(capture, bpf_program__attach(programs[i]), "exits", NULL))
            break;
    }
    capture->watches_exits = true;
}

static struct exit_watch read_watch(const struct capture *capture, int tid)
{
    struct exit_watch watch = {0};

    bpf_map_lookup_elem(bpf_map__fd(capture->bpf->maps.exit_watches), &tid, &watch);
    return watch;
}

void exits_watch(struct source *source, int pid, int tid)
{
    struct capture *capture = (struct capture *)source;
    const int ids[] = {pid, tid};

    attach_once(capture);
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        capture_set_entry(capture, capture->bpf->maps.exit_watches, &ids[i],
                          &(struct exit_watch){0},
                          read_watch(capture, ids[i]).has_exited ? BPF_ANY : BPF_NOEXIST);
}

struct thread_end exits_read(struct source *source, int pid, int tid)
{
    const struct capture *capture = (struct capture *)source;
    struct exit_watch thread = read_watch(capture, tid);

    return (struct thread_end){
        .signals = read_watch(capture, pid).signals,
        .has_exited = thread.has_exited,
        .called_exit = thread.syscall == SYS_exit || thread.syscall == SYS_exit_group,
        .status = thread.status,
    };
}
