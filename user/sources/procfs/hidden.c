/*
 * An ordinary user cannot list the descriptors of most processes on a host. Few of those could
 * have a given pipe, socket or locked file, though, since an open file goes only from a parent to
 * its children, or through a socket. So the question is whether any near relative is unreadable,
 * as `sudo` is when a script runs it.
 */
#include "sources/procfs/hidden.h"

#include <sys/stat.h>
#include <unistd.h>

#include "sources/procfs/system_internal.h"
#include "sources/procfs/task.h"
#include "util/procfs.h"

#define MAX_RELATIVES 4096

static bool shows_descriptors(int tid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", tid);
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid);
    g_autofree char *program = g_file_read_link(link, NULL);

    return program && access(folder, R_OK) == 0;
}

/* Under hidepid it has no folder, though its parent lists it. */
static bool is_hidden(int pid)
{
    g_autofree char *status = procfs_read("/proc/%d/status", pid);
    int tid = procfs_living_thread(pid);

    return !status || (tid && !shows_descriptors(tid));
}

static void add_children(GArray *relatives, int pid)
{
    g_autoptr(GArray) tids = procfs_list("/proc/%d/task", pid);

    each_element (const int, tid, tids) {
        g_autoptr(GArray) children = procfs_children(*tid);

        g_array_append_vals(relatives, children->data, children->len);
    }
}

static bool has_hidden_descendant(int pid)
{
    g_autoptr(GArray) relatives = g_array_new(false, false, sizeof(int));

    add_children(relatives, pid);
    for (guint i = 0; i < relatives->len; i++) {
        int relative = g_array_index(relatives, int, i);

        if (i == MAX_RELATIVES || is_hidden(relative))
            return true;
        add_children(relatives, relative);
    }
    return false;
}

/* A parent of another user's, such as sshd, has children that are nothing to do with ours. */
static bool has_hidden_sibling(struct system *system, int tid)
{
    int parent = system->status_of(system, tid).parent;
    g_autoptr(GArray) siblings = g_array_new(false, false, sizeof(int));

    if (!is_hidden(parent))
        add_children(siblings, parent);
    each_element (const int, sibling, siblings) {
        if (is_hidden(*sibling))
            return true;
    }
    return false;
}

static bool is_ours(int pid)
{
    g_autofree char *ids = procfs_status(pid, "Uid");

    return ids && strtoul(ids, NULL, 10) == getuid();
}

/* As the sshd that root has forked for a new connection. An adopter has a session of its own. */
static bool is_login(int pid, int parent)
{
    return parent != 1 && !is_ours(parent) && getsid(pid) == getsid(parent);
}

/* Returns a list of struct task_stat: our user's hidden processes, but for logins. */
static void *list_hidden_daemons(void *context G_GNUC_UNUSED)
{
    GArray *daemons = g_array_new(false, false, sizeof(struct task_stat));
    g_autoptr(GArray) pids = procfs_list("/proc");
    struct task_stat stat;

    each_element (const int, pid, pids) {
        if (is_ours(*pid) && is_hidden(*pid) && task_read_stat(*pid, *pid, &stat) &&
            !is_login(*pid, stat.parent))
            g_array_append_val(daemons, stat);
    }
    return daemons;
}

/* A daemon has left the family, so any that is no older than this process may descend from it. */
static bool has_hidden_parent_or_daemon(struct system *system, int tid)
{
    g_autofree char *pid = procfs_status(tid, "Tgid");
    struct task_stat own;

    if (!pid || !task_read_stat(atoi(pid), atoi(pid), &own))
        return true;
    if (is_ours(own.parent) && is_hidden(own.parent))
        return true;

    const GArray *daemons = memo_get(memo_of(system), "hidden daemons", list_hidden_daemons, NULL,
                                     (GDestroyNotify)g_array_unref);

    each_element (const struct task_stat, daemon, daemons) {
        if (daemon->started >= own.started)
            return true;
    }
    return false;
}

/* A pipe or a socket belongs to the user who made it. */
static bool was_made_by_other_user(int tid, int fd)
{
    g_autofree char *path = procfs_path_of(tid, fd);
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", tid, fd);
    struct stat file;

    return path && path[0] != '/' && stat(link, &file) == 0 && file.st_uid != geteuid();
}

bool hidden_may_have_file(struct system *system, int tid, int fd)
{
    if (system->sees_everything(system))
        return false;
    return is_hidden(tid) || was_made_by_other_user(tid, fd) || has_hidden_descendant(tid) ||
           has_hidden_sibling(system, tid) || has_hidden_parent_or_daemon(system, tid);
}

/* Anybody may read a thread's ids. Returns the set of those in other PID namespaces. */
static void *list_inner_tids(void *context G_GNUC_UNUSED)
{
    GHashTable *inner_tids = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pids = procfs_list("/proc");

    each_element (const int, pid, pids) {
        if (procfs_shares_our_pids(*pid))
            continue;

        g_autoptr(GArray) tids = procfs_list("/proc/%d/task", *pid);

        each_element (const int, tid, tids)
            g_hash_table_add(inner_tids, GUINT_TO_POINTER(procfs_inner_tid(*tid)));
    }
    return inner_tids;
}

bool hidden_may_be_thread(struct system *system, uint32_t inner_tid)
{
    if (!procfs_is_host() || !procfs_is_alive(1))
        return true;
    return g_hash_table_contains(memo_get(memo_of(system), "inner tids", list_inner_tids, NULL,
                                          (GDestroyNotify)g_hash_table_unref),
                                 GUINT_TO_POINTER(inner_tid));
}
