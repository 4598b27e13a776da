/* flock() and fcntl() locks. They belong to processes, any thread of which can release them. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include "look/family.h"
#include "util/notes.h"
#include "waits/kernel/descriptors.h"

static const struct wait_type flock_type = {"flock", WAIT_LOCK};
static const struct wait_type fcntl_type = {"fcntl", WAIT_LOCK};

static bool read_range(const struct thread *waiter, const struct open_file *file,
                       struct file_lock *wanted)
{
    struct flock request;

    if (!process_read(waiter->process, thread_argument(waiter, 2), &request, sizeof request))
        return false;

    uint64_t start = request.l_start;

    if (request.l_whence == SEEK_CUR)
        start += file->position;
    else if (request.l_whence == SEEK_END)
        start += file->size;
    wanted->exclusive = request.l_type == F_WRLCK;
    wanted->first = request.l_len < 0 ? start + request.l_len : start;
    wanted->last = request.l_len == 0 ? UINT64_MAX : start + MAX(request.l_len, 0) - 1;
    return true;
}

static bool is_own(struct system *system, const struct file_lock *held,
                   const struct file_lock *wanted)
{
    return held->family == wanted->family &&
           (held->family == FILE_LOCK_POSIX
                ? held->pid == wanted->pid
                : system->is_same_open_file(system, held->pid, held->fd, wanted->pid, wanted->fd));
}

static bool conflicts(struct system *system, const struct file_lock *held,
                      const struct file_lock *wanted)
{
    return (held->family == FILE_LOCK_FLOCK) == (wanted->family == FILE_LOCK_FLOCK) &&
           (held->exclusive || wanted->exclusive) && held->first <= wanted->last &&
           wanted->first <= held->last && !is_own(system, held, wanted);
}

static bool is_same_lock(const struct file_lock *a, const struct file_lock *b)
{
    return a->family == b->family && a->taker == b->taker && a->exclusive == b->exclusive &&
           a->first == b->first && a->last == b->last;
}

struct holder_search {
    struct look *look;
    const GArray *descriptors;
};

/* A mapping refers to a file too, so more references than descriptors is not reason enough. */
static int has_unseen_holder(void *context)
{
    const struct holder_search *search = context;
    struct system *system = search->look->system;

    return (!system->sees_everything(system) || system->has_descriptors_in_flight(system)) &&
           descriptors_count(search->look, search->descriptors).has_other_users;
}

/* Whether somebody without a descriptor in sight could release `held[0]`. */
static bool may_be_released_unseen(struct look *look, const struct wait *wait,
                                   const struct file_lock *held, const GArray *descriptors)
{
    g_autofree char *question =
        g_strdup_printf("lock %d %d %" PRIx64, held->pid, held->fd, held->first);

    /* The classic kind belongs to a process, and does not go with the descriptor. */
    if (held->family == FILE_LOCK_POSIX || !look->source->read_file_usage ||
        !look_remember(look, question, has_unseen_holder,
                       &(struct holder_search){look, descriptors}))
        return false;
    notes_add(look->notes,
              "A wait for %s would be a deadlock, but the locked file may also be open where "
              "lockbpf cannot see, as in a message that a socket has yet to deliver.",
              wait->name);
    return true;
}

/* Without the kernel's counts. Whoever took the lock may have passed it on, and still have it. */
static void doubt_unseen_holder(struct look *look, struct thread *waiter,
                                const struct file_lock *held, GArray *descriptors)
{
    if (held->family == FILE_LOCK_POSIX)
        return;
    if (held->taker > 0 && look->system->status_of(look->system, held->taker).is_alive)
        g_array_append_vals(descriptors, &(struct descriptor){held->taker, held->fd}, 1);
    descriptors_doubt_unseen_end(look, waiter, descriptors);
}

/* Adds the processes that have lock number `group`, and marks their entries as listed. */
static bool add_group(struct look *look, struct thread *waiter, const GArray *locks, guint group,
                      bool *listed)
{
    const struct file_lock *held = (const struct file_lock *)locks->data;
    g_autoptr(GArray) descriptors = g_array_new(false, false, sizeof(struct descriptor));
    struct wait *wait = &waiter->actor.wait;
    guint holders_before = wait->holders->len;
    int previous_pid = 0;

    for (guint i = group; i < locks->len; i++) {
        if (!is_same_lock(&held[i], &held[group]))
            continue;
        if (held[i].pid != previous_pid && !wait_add_process(look, wait, held[i].pid, (int)group))
            return false;
        previous_pid = held[i].pid;
        listed[i] = true;
        g_array_append_vals(descriptors, &(struct descriptor){held[i].tid, held[i].fd}, 1);
    }
    if (waiter->actor.is_suspect && !look->source->read_file_usage)
        doubt_unseen_holder(look, waiter, &held[group], descriptors);
    if (waiter->actor.is_suspect && may_be_released_unseen(look, wait, &held[group], descriptors))
        g_array_set_size(wait->holders, holders_before);
    return true;
}

/* Each lock in the way is one group: all the processes that have a descriptor with it. */
static void find_holders(struct look *look, struct thread *waiter, const struct open_file *file,
                         const struct file_lock *wanted)
{
    g_autoptr(GArray) locks = look->system->locks_on(look->system, file->identity);
    g_autofree bool *listed = g_new0(bool, locks->len);
    struct wait *wait = &waiter->actor.wait;

    for (guint group = 0; group < locks->len; group++) {
        if (!listed[group] &&
            conflicts(look->system, &g_array_index(locks, struct file_lock, group), wanted) &&
            !add_group(look, waiter, locks, group, listed))
            break;
    }
    if (wait->holders->len == 0)
        wait_set_reason(wait, "who can release %s is not known", wait->name);
    else
        wait_set_reason(wait, "the kernel lists who has %s locked", wait->name);
}

static bool explain_syscall(struct look *look, struct thread *waiter)
{
    struct wait *wait = &waiter->actor.wait;
    int command = (int)thread_argument(waiter, 1);
    struct file_lock wanted = {
        .pid = waiter->actor.pid,
        .fd = (int)thread_argument(waiter, 0),
        .exclusive = command & LOCK_EX,
        .last = UINT64_MAX,
    };
    struct open_file file;

    if (waiter->state.syscall == SYS_fcntl && (command == F_SETLKW || command == F_OFD_SETLKW))
        wanted.family = command == F_SETLKW ? FILE_LOCK_POSIX : FILE_LOCK_OPEN_FILE;
    else if (waiter->state.syscall != SYS_flock || command & (LOCK_NB | LOCK_UN))
        return false;
    if (!look->system->open_file(look->system, waiter->actor.tid, wanted.fd, &file) ||
        (wanted.family != FILE_LOCK_FLOCK && !read_range(waiter, &file, &wanted)))
        return false;

    g_autofree char *path = look->system->path_of(look->system, waiter->actor.tid, wanted.fd);

    wait_begin(wait, wanted.family == FILE_LOCK_FLOCK ? &flock_type : &fcntl_type,
               file.identity.device, file.identity.inode);
    wait->name = name_new(path ?: "a file");
    wait->waited_ns = look_time_waited(look, waiter);
    wait->measured_by_looks = true;
    if (wait->waited_ns >= SETTLED_WAIT_NS)
        find_holders(look, waiter, &file, &wanted);
    wait_write_text(wait, waiter->actor.tid, wanted.exclusive ? "exclusive" : "shared");
    return true;
}

const struct wait_family file_locks_family = {.explain_syscall = explain_syscall};
