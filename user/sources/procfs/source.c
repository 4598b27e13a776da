/*
 * No record tells of a fork here, so each look finds the target's processes afresh: those of the
 * look before, and the children of any thread that has run since. A process stays in the target
 * when its parent exits. One that is born and orphaned between two looks is missed, unless it is a
 * COMMAND's: we adopt those, which also keeps them readable under Yama.
 */
#include "sources/procfs/source.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "elf/downloads/downloader.h"
#include "sources/procfs/access.h"
#include "sources/procfs/groups.h"
#include "sources/procfs/memory.h"
#include "sources/procfs/runner.h"
#include "sources/procfs/socket_state.h"
#include "sources/procfs/system.h"
#include "sources/procfs/threads.h"
#include "sources/procfs/usage.h"
#include "util/procfs.h"
#include "util/remote.h"

struct procfs_source {
    struct source source;
    GArray *roots;      /* of int; NULL unless the target is trees of processes */
    const char *cgroup; /* may be NULL */
    bool adopts;        /* every child of ours is the target's */
    bool has_looked;
    GHashTable *processes; /* by pid: the struct followed_process of the last look */
    GHashTable *owners;    /* the same by the tids of their threads */
    GHashTable *guests;    /* pids */
};

/* One look in progress. */
struct pass {
    struct procfs_source *procfs;
    GHashTable *unread; /* the processes of the look before that this one has not come to */
    GArray *queue;      /* of int: pids of the target */
    GArray *states;
    struct sleep_clock *clock;
};

static GHashTable *create_processes(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)threads_unfollow);
}

/* Takes `process`. Only one that was there before us can have slept for longer than we know. */
static void read_process(struct pass *pass, struct followed_process *process, bool is_new)
{
    struct procfs_source *procfs = pass->procfs;
    g_autoptr(GArray) children = g_array_new(false, false, sizeof(int));
    bool may_be_old = is_new && (!procfs->has_looked || !procfs->roots || !process->is_target);
    guint first = pass->states->len;

    if (!threads_read_all(process, may_be_old ? pass->clock : NULL, pass->states, children)) {
        threads_unfollow(process);
        return;
    }
    g_hash_table_insert(procfs->processes, GUINT_TO_POINTER(process->id.pid), process);
    for (guint i = first; i < pass->states->len; i++)
        g_hash_table_insert(
            procfs->owners,
            GINT_TO_POINTER(g_array_index(pass->states, struct thread_state, i).tid), process);
    if (process->is_target && procfs->roots)
        g_array_append_vals(pass->queue, children->data, children->len);
}

static void visit(struct pass *pass, int pid, bool is_target)
{
    void *known = NULL;

    if (pid == getpid() || errands_has_helper(pid) ||
        g_hash_table_contains(pass->procfs->processes, GINT_TO_POINTER(pid)))
        return;
    g_hash_table_steal_extended(pass->unread, GINT_TO_POINTER(pid), NULL, &known);

    struct followed_process *process = known ?: threads_follow(pid);

    if (!process)
        return;
    process->is_target = is_target;
    read_process(pass, process, !known);
}

static void add_readable_processes(GArray *queue)
{
    g_autoptr(GArray) pids = procfs_list("/proc");

    each_element (const int, pid, pids) {
        g_autofree char *path = g_strdup_printf("/proc/%d/mem", *pid);

        if (access(path, R_OK) == 0)
            g_array_append_val(queue, *pid);
    }
}

static void list_targets(const struct procfs_source *procfs, GArray *queue)
{
    if (procfs->cgroup)
        groups_list_members(procfs->cgroup, queue);
    else if (!procfs->roots)
        add_readable_processes(queue);
    else if (!procfs->has_looked)
        g_array_append_vals(queue, procfs->roots->data, procfs->roots->len);
    each_value (const struct followed_process, process, procfs->processes) {
        if (process->is_target && procfs->roots)
            g_array_append_val(queue, process->id.pid);
    }
    g_array_sort(queue, compare_ints);
}

static bool is_downloader(int pid)
{
    size_t bytes;
    g_autofree char *name = remote_read_file(pid, "cmdline", &bytes);

    return g_strcmp0(name, DOWNLOADER_NAME) == 0;
}

/* Collects those that have exited, as init would have. A downloader is ours, and no orphan. */
static void add_orphans(const struct procfs_source *procfs, GArray *queue)
{
    g_autoptr(GArray) children = procfs_children(getpid());
    int command = g_array_index(procfs->roots, int, 0);

    each_element (const int, child, children) {
        if (*child != command && !errands_has_helper(*child) && !is_downloader(*child) &&
            waitpid(*child, NULL, WNOHANG) == 0)
            g_array_append_val(queue, *child);
    }
}

static void visit_queue(struct pass *pass)
{
    for (guint i = 0; i < pass->queue->len; i++)
        visit(pass, g_array_index(pass->queue, int, i), true);
    g_array_set_size(pass->queue, 0);
}

static GArray *read_threads(struct source *source, GError **error G_GNUC_UNUSED)
{
    struct procfs_source *procfs = (struct procfs_source *)source;
    g_autoptr(GArray) queue = g_array_new(false, false, sizeof(int));

    list_targets(procfs, queue);

    g_autoptr(GHashTable) unread = procfs->processes;
    struct pass pass = {procfs, unread, queue,
                        g_array_new(false, false, sizeof(struct thread_state)),
                        sleep_clock_create()};

    procfs->processes = create_processes();
    g_hash_table_remove_all(procfs->owners);
    visit_queue(&pass);
    /* Afterwards, since a process that this look found gone has left its children to us by now. */
    if (procfs->adopts)
        add_orphans(procfs, queue);
    visit_queue(&pass);
    each_value (const void, pid, procfs->guests)
        visit(&pass, GPOINTER_TO_INT(pid), false);
    procfs->has_looked = true;
    source->misses_ages |= sleep_clock_has_missed(pass.clock);
    source->lacks_clock |= sleep_clock_has_failed(pass.clock);
    sleep_clock_destroy(pass.clock);
    return pass.states;
}

static bool read_thread(struct source *source, int tid, struct thread_state *state)
{
    const struct followed_process *process =
        g_hash_table_lookup(((struct procfs_source *)source)->owners, GINT_TO_POINTER(tid));

    return process && threads_read_one(process, tid, state);
}

static void set_guest(struct source *source, int pid, bool included)
{
    GHashTable *guests = ((struct procfs_source *)source)->guests;

    if (included && pid > 0)
        g_hash_table_add(guests, GINT_TO_POINTER(pid));
    else
        g_hash_table_remove(guests, GINT_TO_POINTER(pid));
}

static void destroy(struct source *source)
{
    struct procfs_source *procfs = (struct procfs_source *)source;

    g_clear_pointer(&procfs->roots, g_array_unref);
    g_hash_table_unref(procfs->processes);
    g_hash_table_unref(procfs->owners);
    g_hash_table_unref(procfs->guests);
    live_system_destroy(source->system);
    g_free(procfs);
}

/* A shell that ran us with exec may have left us children, which are none of the COMMAND's. */
static bool adopt_orphans(void)
{
    g_autoptr(GArray) children = procfs_children(getpid());
    guint others = 0;

    each_element (const int, child, children)
        others += !errands_has_helper(*child);
    return others == 1 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

/* NULL if the target is not made of trees. */
static GArray *roots_of(const struct procfs_target *target)
{
    if (target->command)
        return g_array_append_val(g_array_new(false, false, sizeof(int)), target->command);
    return target->pids ? g_array_copy((GArray *)target->pids) : NULL;
}

static bool check_access(const GArray *roots, const char *cgroup, GError **error)
{
    if (cgroup && access(cgroup, R_OK | X_OK) != 0)
        return fail_errno(error, "cannot list the cgroup %s", cgroup);
    if (!roots)
        return access_check_host(error);
    each_element (const int, pid, roots) {
        if (!access_check_process(*pid, error))
            return false;
    }
    return true;
}

struct source *procfs_source_create(const struct procfs_target *target, GError **error)
{
    g_autoptr(GArray) roots = roots_of(target);

    if (!check_access(roots, target->cgroup, error))
        return NULL;

    struct procfs_source *procfs = g_new(struct procfs_source, 1);

    *procfs = (struct procfs_source){
        .source =
            {
                .memory = &polled_memory_reader,
                .system = live_system_create(),
                .read_threads = read_threads,
                .read_thread = read_thread,
                .set_guest = set_guest,
                .destroy = destroy,
                .catch_runner = runner_is_allowed() ? runner_catch : NULL,
                .read_usage = usage_read,
                .read_socket = socket_state_read,
            },
        .roots = g_steal_pointer(&roots),
        .cgroup = target->cgroup,
        .adopts = target->command && adopt_orphans(),
        .processes = create_processes(),
        .owners = g_hash_table_new(NULL, NULL),
        .guests = g_hash_table_new(NULL, NULL),
    };
    return &procfs->source;
}
