/* A full pipe waits for any of its readers, and an empty one for any of its writers. */
#include <sys/syscall.h>

#include "process/procfs.h"
#include "waits/family.h"
#include "waits/peers.h"

#define MAX_LISTED_ENDS 4

static const struct wait_type pipe_type = {"pipe", WAIT_DEPENDENCY};

static void find_other_end(struct look *look, struct sighting *waiter, bool reads)
{
    struct wait *wait = &waiter->thread.wait;
    g_autoptr(GArray) ends = peers_of_pipe(look->peers, wait->address);
    g_autoptr(GString) text = g_string_new(NULL);
    int previous_pid = 0;
    guint count = 0;

    g_string_printf(text, "%s pipe %" PRIu64, reads ? "data in empty" : "room in full",
                    wait->address);
    each_element (const struct pipe_end, end, ends) {
        if (!(reads ? end->writes : end->reads) || end->pid == previous_pid)
            continue;
        /* A signal handler that writes to its own process's pipe is a common way to wake up. */
        if (end->pid == waiter->thread.pid && reads)
            wait->timed |= procfs_handles_signals(waiter->thread.tid);
        wait_add_process(look, wait, end->pid, 0);
        if (count++ < MAX_LISTED_ENDS)
            g_string_append_printf(text, "%s %d", previous_pid ? " or" : ", from process",
                                   end->pid);
        previous_pid = end->pid;
    }
    wait->text = name_printf("%s%s", text->str, count > MAX_LISTED_ENDS ? " or others" : "");
    if (count == 0)
        return;
    wait->evidence = peers_sees_everything(look->peers) ? EVIDENCE_PROVEN : EVIDENCE_INFERRED;
    wait_set_reason(wait, "no other process%s has pipe %" PRIu64 " open for %s",
                    wait->evidence == EVIDENCE_PROVEN ? "" : " in sight", wait->address,
                    reads ? "writing" : "reading");
    wait->hint = reads ? "a reader sees the end of a pipe only when every write end is closed. "
                         "Close the ends that each process does not use."
                       : "a pipe holds little. Read it while the writer runs, not afterwards.";
}

static bool explain_syscall(struct look *look, struct sighting *waiter)
{
    int syscall = waiter->record.syscall;
    bool reads = syscall == SYS_read || syscall == SYS_readv;

    if ((!reads && syscall != SYS_write && syscall != SYS_writev) ||
        look_time_waited(look, waiter) < SETTLED_WAIT_NS)
        return false;

    /* Not a FIFO, since anybody may yet open that. */
    uint64_t inode = procfs_pipe_of(waiter->thread.tid, (int)sighting_argument(waiter, 0));
    struct wait *wait = &waiter->thread.wait;

    if (!inode)
        return false;
    wait_begin(wait, &pipe_type, 0, inode);
    wait->waited_ns = look_time_waited(look, waiter);
    wait->timed = procfs_expects_alarm(waiter->thread.tid);
    find_other_end(look, waiter, reads);
    return true;
}

const struct wait_family pipes_family = {.explain_syscall = explain_syscall};
