#include "sources/procfs/system.h"

#include <signal.h>
#include <stdlib.h>

#include "sources/procfs/peers.h"
#include "util/maps.h"
#include "util/procfs.h"

#define UNUSED_SYSTEM      struct system *system G_GNUC_UNUSED
#define SIGNAL_BIT(number) (1ULL << ((number)-1))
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
    g_autofree char *handled = procfs_field(text, "SigCgt");

    if (!state || !parent || !ids || !handled || state[0] == 'Z' || state[0] == 'X')
        return (struct thread_status){0};
    return (struct thread_status){
        .is_alive = true,
        .parent = atoi(parent),
        .inner_tid = strtoul(strrchr(ids, '\t') ?: ids, NULL, 10),
        .shares_our_pids = !strchr(ids, '\t'),
        .handles_signals = strtoull(handled, NULL, 16) & ~INTERNAL_SIGNALS,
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
    return procfs_same_open_file(pid, fd, other_pid, other_fd);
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

struct system *live_system_create(void)
{
    struct system *system = peers_create();

    system->status_of = status_of;
    system->find_thread = find_thread;
    system->threads_of = threads_of;
    system->children_of = children_of;
    system->path_of = path_of;
    system->open_file = open_file;
    system->is_same_open_file = is_same_open_file;
    system->shared_memory_at = shared_memory_at;
    return system;
}

void live_system_destroy(struct system *system)
{
    peers_destroy(system);
}
