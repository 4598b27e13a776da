#include "sources/procfs/system.h"

#include <signal.h>
#include <stdlib.h>

#include "sources/procfs/hidden.h"
#include "sources/procfs/mount_table.h"
#include "sources/procfs/peers.h"
#include "sources/procfs/sockets.h"
#include "sources/procfs/system_internal.h"
#include "util/maps.h"
#include "util/procfs.h"
#include "util/remote.h"

#define UNUSED_SYSTEM struct system *system G_GNUC_UNUSED
/* Faults, and the two signals that glibc keeps for itself. */
#define INTERNAL_SIGNALS                                                                           \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) |          \
     SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(32) | SIGNAL_BIT(33))

static struct thread_status status_of(UNUSED_SYSTEM, int tid)
{
    g_autofree char *text = procfs_read("/proc/%d/status", tid);
    g_autofree char *state = procfs_field(text, "State");
    g_autofree char *parent = procfs_field(text, "PPid");
    g_autofree char *ids = procfs_field(text, "NSpid");
    g_autofree char *process = procfs_field(text, "Tgid");
    g_autofree char *group = procfs_field(text, "NSpgid");
    g_autofree char *handled = procfs_field(text, "SigCgt");

    if (!state || !parent || !ids || !handled || state[0] == 'Z' || state[0] == 'X')
        return (struct thread_status){0};
    return (struct thread_status){
        .is_alive = true,
        .parent = atoi(parent),
        .inner_tid = strtoul(strrchr(ids, '\t') ?: ids, NULL, 10),
        .shares_our_pids = !strchr(ids, '\t'),
        .handles_signals = strtoull(handled, NULL, 16) & ~INTERNAL_SIGNALS,
        .leads_group = process && group && atoi(process) == atoi(group),
        .handles_alarm = strtoull(handled, NULL, 16) & SIGNAL_BIT(SIGALRM),
        .handles_termination = strtoull(handled, NULL, 16) & SIGNAL_BIT(SIGTERM),
    };
}

static int find_thread(UNUSED_SYSTEM, int pid, uint32_t inner_tid)
{
    return procfs_find_thread(pid, inner_tid);
}

static GArray *threads_of(UNUSED_SYSTEM, int pid)
{
    return procfs_list("/proc/%d/task", pid);
}

static GArray *children_of(UNUSED_SYSTEM, int tid)
{
    return procfs_children(tid);
}

static GArray *descriptors_of(UNUSED_SYSTEM, int tid)
{
    return procfs_list("/proc/%d/fd", tid);
}

static char *path_of(UNUSED_SYSTEM, int tid, int fd)
{
    return procfs_path_of(tid, fd);
}

static bool open_file(UNUSED_SYSTEM, int tid, int fd, struct open_file *file)
{
    struct procfs_file found;

    if (!procfs_open_file(tid, fd, &found))
        return false;
    *file = (struct open_file){{found.device, found.inode}, found.size, procfs_position(tid, fd)};
    return true;
}

static bool is_same_open_file(UNUSED_SYSTEM, int pid, int fd, int other_pid, int other_fd)
{
    return !remote_stays_in_exec(pid) && procfs_same_open_file(pid, fd, other_pid, other_fd);
}

static bool shared_memory_at(UNUSED_SYSTEM, int tid, uint64_t address, struct file_identity *memory)
{
    auto_maps maps = maps_open(tid);
    struct map_line line;

    while (maps_next(&maps, &line)) {
        *memory = (struct file_identity){line.device, line.inode};
        if (address < line.end)
            return line.shared;
    }
    return false;
}

static char *name_of(UNUSED_SYSTEM, int tid)
{
    char *name = procfs_read("/proc/%d/comm", tid);

    return name ? g_strchomp(name) : NULL;
}

static char *wait_channel(UNUSED_SYSTEM, int tid)
{
    g_autofree char *function = remote_read_task_file(tid, "wchan");

    if (!function || !function[0] || strcmp(function, "0") == 0)
        return NULL;
    return g_steal_pointer(&function);
}

static char *environment_value(UNUSED_SYSTEM, int tid, const char *const *names)
{
    size_t bytes;
    g_autofree char *all = remote_read_file(tid, "environ", &bytes);

    for (; *names; names++) {
        g_autofree char *prefix = g_strconcat(*names, "=", NULL);

        for (size_t at = 0; at < bytes; at += strlen(all + at) + 1) {
            if (g_str_has_prefix(all + at, prefix))
                return g_strdup(all + at + strlen(prefix));
        }
    }
    return NULL;
}

struct descriptor_query {
    int tid;
    int fd;
};

static void *read_watched(void *context)
{
    static const char label[] = "\ntfd:";
    const struct descriptor_query *query = context;
    g_autofree char *text = procfs_read("/proc/%d/fdinfo/%d", query->tid, query->fd);
    GArray *fds = g_array_new(false, false, sizeof(int));

    for (const char *at = text; at && (at = strstr(at, label)); at++) {
        int fd = atoi(at + strlen(label));

        g_array_append_val(fds, fd);
    }
    return fds;
}

static GArray *watched_by(struct system *system, int pid, int tid, int fd)
{
    g_autofree char *question = g_strdup_printf("epoll %d %d", pid, fd);
    struct descriptor_query query = {tid, fd};

    return g_array_ref(
        memo_get(memo_of(system), question, read_watched, &query, (GDestroyNotify)g_array_unref));
}

static bool has_timers(UNUSED_SYSTEM, int pid)
{
    g_autofree char *timers = procfs_read("/proc/%d/timers", pid);

    return timers && timers[0];
}

static void forget(struct system *system)
{
    memo_forget(memo_of(system));
}

struct system *live_system_create(void)
{
    struct live_system *live = g_new0(struct live_system, 1);
    struct system *system = &live->system;

    live->memo = memo_create();
    peers_fill(system);
    system->status_of = status_of;
    system->find_thread = find_thread;
    system->threads_of = threads_of;
    system->children_of = children_of;
    system->path_of = path_of;
    system->open_file = open_file;
    system->is_same_open_file = is_same_open_file;
    system->shared_memory_at = shared_memory_at;
    system->forget = forget;
    system->name_of = name_of;
    system->wait_channel = wait_channel;
    system->environment_value = environment_value;
    system->descriptors_of = descriptors_of;
    system->find_mount = mount_table_find;
    system->watched_by = watched_by;
    system->find_socket = sockets_find;
    system->network_of = sockets_network_of;
    system->visit_sockets = sockets_visit;
    system->has_timers = has_timers;
    system->hidden_may_have_file = hidden_may_have_file;
    system->hidden_may_be_thread = hidden_may_be_thread;
    return system;
}

void live_system_destroy(struct system *system)
{
    memo_destroy(memo_of(system));
    g_free(system);
}
