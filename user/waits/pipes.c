/* A full pipe waits for any of its readers, and an empty one for any of its writers. */
#include <sys/syscall.h>

#include "util/notes.h"
#include "waits/descriptors.h"
#include "waits/family.h"

#define MAX_LISTED_ENDS 4

static const struct wait_type pipe_type = {"pipe", WAIT_DEPENDENCY};

static void find_other_end(struct look *look, struct thread *waiter, bool reads)
{
    struct wait *wait = &waiter->actor.wait;
    g_autoptr(GArray) ends = look->system->ends_of_pipe(look->system, wait->address);
    g_autoptr(GString) text = g_string_new(NULL);
    int previous_pid = 0;
    guint count = 0;

    g_string_printf(text, "%s pipe %" PRIu64, reads ? "data in empty" : "room in full",
                    wait->address);
    each_element (const struct pipe_end, end, ends) {
        if (!(reads ? end->writes : end->reads) || end->pid == previous_pid)
            continue;
        /* A signal handler that writes to its own process's pipe is a common way to wake up. */
        if (end->pid == waiter->actor.pid && reads)
            wait->timed |= look->system->status_of(look->system, waiter->actor.tid).handles_signals;
        if (!wait_add_process(look, wait, end->pid, 0))
            break;
        if (count++ < MAX_LISTED_ENDS)
            g_string_append_printf(text, "%s %d", previous_pid ? " or" : ", from process",
                                   end->pid);
        previous_pid = end->pid;
    }
    wait->text = name_printf("%s%s", text->str, count > MAX_LISTED_ENDS ? " or others" : "");
    if (count == 0)
        return;
    wait->evidence =
        look->system->sees_everything(look->system) ? EVIDENCE_PROVEN : EVIDENCE_INFERRED;
    wait_set_reason(wait, "no other process%s has pipe %" PRIu64 " open for %s",
                    wait->evidence == EVIDENCE_PROVEN ? "" : " in sight", wait->address,
                    reads ? "writing" : "reading");
    wait->hint = reads ? "a reader sees the end of a pipe only when every write end is closed. "
                         "Close the ends that each process does not use."
                       : "a pipe holds little. Read it while the writer runs, not afterwards.";
}

struct end_search {
    struct look *look;
    uint64_t inode;
    bool reads;
    guint files; /* that the kernel counts for the other end */
};

static int has_unseen_end(void *context)
{
    const struct end_search *search = context;
    struct system *system = search->look->system;
    g_autoptr(GArray) ends = system->ends_of_pipe(system, search->inode);
    g_autoptr(GArray) descriptors = g_array_new(false, false, sizeof(struct descriptor));

    each_element (const struct pipe_end, end, ends) {
        if (search->reads ? end->writes : end->reads)
            g_array_append_vals(descriptors, &(struct descriptor){end->tid, end->fd}, 1);
    }

    struct file_census census = descriptors_count(search->look, descriptors);

    return census.has_other_users || census.files < search->files;
}

/* Takes the holders away again unless the kernel confirms that only they can end the wait. */
static void check_with_kernel(struct look *look, struct thread *waiter, bool reads)
{
    struct wait *wait = &waiter->actor.wait;
    g_autofree char *question = g_strdup_printf("pipe %" PRIu64 " %d", wait->address, reads);
    struct file_usage pipe;

    /* A frozen thread is not woken when data or room arrives. */
    if (!look->source->read_file_usage(look->source, waiter->actor.tid,
                                       (int)thread_argument(waiter, 0), &pipe) ||
        !(reads ? pipe.is_empty : pipe.is_full)) {
        g_array_set_size(wait->holders, 0);
        return;
    }

    struct end_search search = {look, wait->address, reads,
                                reads ? pipe.pipe_writers : pipe.pipe_readers};

    if (!look_remember(look, question, has_unseen_end, &search))
        return;
    g_array_set_size(wait->holders, 0);
    notes_add(look->notes,
              "Thread %d (%s) waits for %s. That would be a deadlock, but the other end is also "
              "open where lockbpf cannot see, as in a message that a socket has yet to deliver.",
              waiter->actor.tid, waiter->actor.name, wait->text);
}

static bool explain_syscall(struct look *look, struct thread *waiter)
{
    int syscall = waiter->state.syscall;
    bool reads = syscall == SYS_read || syscall == SYS_readv;

    if ((!reads && syscall != SYS_write && syscall != SYS_writev) ||
        look_time_waited(look, waiter) < SETTLED_WAIT_NS)
        return false;

    /* Not a FIFO, since anybody may yet open that. */
    g_autofree char *path =
        look->system->path_of(look->system, waiter->actor.tid, (int)thread_argument(waiter, 0));
    uint64_t inode;
    struct wait *wait = &waiter->actor.wait;

    if (!path || sscanf(path, "pipe:[%" SCNu64, &inode) != 1)
        return false;
    wait_begin(wait, &pipe_type, 0, inode);
    wait->waited_ns = look_time_waited(look, waiter);
    find_other_end(look, waiter, reads);
    if (waiter->actor.is_suspect && look->source->read_file_usage)
        check_with_kernel(look, waiter, reads);
    return true;
}

const struct wait_family pipes_family = {.explain_syscall = explain_syscall};
