/* What the fake's kernel says of relatives and files. All are in one PID namespace. */
#include "fake.h"

static struct fake *fake_of(struct system *system)
{
    return (struct fake *)((char *)system - offsetof(struct fake, system));
}

static bool is_alive(const struct fake_thread *thread)
{
    return thread->state.run != RUN_STATE_EXITED;
}

struct fake_thread *fake_find(const struct fake *fake, int tid)
{
    each_item (struct fake_thread, thread, fake->threads) {
        if (thread->state.tid == tid && is_alive(thread))
            return thread;
    }
    return NULL;
}

static struct thread_status status_of(struct system *system, int tid)
{
    const struct fake_thread *thread = fake_find(fake_of(system), tid);

    if (!thread)
        return (struct thread_status){0};

    const struct fake_thread *parent = thread->first->parent;

    return (struct thread_status){
        .is_alive = true,
        .parent = parent ? parent->first->state.tid : 1,
        .inner_tid = thread->state.inner_tid,
        .shares_our_pids = true,
        .handles_signals = thread->first->handles_signals,
    };
}

static int find_thread(struct system *system, int pid, uint32_t inner_tid)
{
    const struct fake_thread *thread = fake_find(fake_of(system), inner_tid);

    return thread && thread->first->state.tid == pid ? thread->state.tid : 0;
}

static GArray *threads_of(struct system *system, int pid)
{
    GArray *tids = g_array_new(false, false, sizeof(int));

    each_item (const struct fake_thread, thread, fake_of(system)->threads) {
        if (is_alive(thread) && thread->first->state.tid == pid)
            g_array_append_val(tids, thread->state.tid);
    }
    return tids;
}

static GArray *children_of(struct system *system, int tid)
{
    GArray *pids = g_array_new(false, false, sizeof(int));

    each_item (const struct fake_thread, thread, fake_of(system)->threads) {
        if (is_alive(thread) && thread->parent && thread->parent->state.tid == tid)
            g_array_append_val(pids, thread->state.tid);
    }
    return pids;
}

void fake_inherit(struct fake_thread *process, int fd, struct fake_file *file)
{
    struct fake_descriptor descriptor = {process->first, fd, g_rc_box_acquire(file)};

    g_array_append_val(process->fake->descriptors, descriptor);
}

struct fake_file *fake_open(struct fake_thread *process, int fd, struct fake_file file)
{
    struct fake_descriptor descriptor = {process->first, fd, g_rc_box_dup(sizeof file, &file)};

    descriptor.file->lock.taker = process->first->state.tid;
    g_array_append_val(process->fake->descriptors, descriptor);
    return descriptor.file;
}

static const struct fake_file *file_of(const struct fake *fake, int tid, int fd)
{
    const struct fake_thread *thread = fake_find(fake, tid);

    each_element (const struct fake_descriptor, descriptor, fake->descriptors) {
        if (thread && descriptor->process == thread->first && descriptor->fd == fd)
            return descriptor->file;
    }
    return NULL;
}

static char *path_of(struct system *system, int tid, int fd)
{
    const struct fake_file *file = file_of(fake_of(system), tid, fd);

    if (!file)
        return NULL;
    if (file->reads_pipe || file->writes_pipe)
        return g_strdup_printf("pipe:[%" PRIu64 "]", file->inode);
    return g_strdup_printf("/data/%" PRIu64, file->inode);
}

static bool open_file(struct system *system, int tid, int fd, struct open_file *opened)
{
    const struct fake_file *file = file_of(fake_of(system), tid, fd);

    if (file)
        *opened = (struct open_file){.identity = {1, file->inode}};
    return file;
}

static bool is_same_open_file(struct system *system, int pid, int fd, int other_pid, int other_fd)
{
    return file_of(fake_of(system), pid, fd) == file_of(fake_of(system), other_pid, other_fd);
}

static bool shared_memory_at(struct system *system, int tid G_GNUC_UNUSED, uint64_t address,
                             struct file_identity *memory)
{
    *memory = (struct file_identity){2, 1};
    return address == (uint64_t)fake_of(system)->shared_memory;
}

static GArray *ends_of_pipe(struct system *system, uint64_t inode)
{
    GArray *ends = g_array_new(false, false, sizeof(struct pipe_end));

    each_element (const struct fake_descriptor, descriptor, fake_of(system)->descriptors) {
        const struct fake_file *file = descriptor->file;
        int pid = descriptor->process->state.tid;
        struct pipe_end end = {pid, pid, descriptor->fd, file->reads_pipe, file->writes_pipe};

        if (file->inode == inode && is_alive(descriptor->process))
            g_array_append_val(ends, end);
    }
    return ends;
}

static GArray *locks_on(struct system *system, struct file_identity identity)
{
    GArray *locks = g_array_new(false, false, sizeof(struct file_lock));

    each_element (const struct fake_descriptor, descriptor, fake_of(system)->descriptors) {
        const struct fake_file *file = descriptor->file;
        struct file_lock lock = file->lock;

        lock.pid = lock.tid = descriptor->process->state.tid;
        lock.fd = descriptor->fd;
        if (file->inode == identity.inode && file->is_locked && is_alive(descriptor->process))
            g_array_append_val(locks, lock);
    }
    return locks;
}

static GArray *sharers_of(struct system *system, struct file_identity memory G_GNUC_UNUSED)
{
    GArray *pids = g_array_new(false, false, sizeof(int));

    each_item (const struct fake_thread, thread, fake_of(system)->threads) {
        if (is_alive(thread) && thread == thread->first)
            g_array_append_val(pids, thread->state.tid);
    }
    return pids;
}

static bool has_descriptors_in_flight(struct system *system)
{
    each_element (const struct fake_descriptor, descriptor, fake_of(system)->descriptors) {
        if (descriptor->file->in_flight > 0)
            return true;
    }
    return false;
}

static bool sees_everything(struct system *system)
{
    return !fake_of(system)->is_confined;
}

static void forget(struct system *system G_GNUC_UNUSED)
{
}

bool fake_read_file_usage(struct source *source, int tid, int fd, struct file_usage *usage)
{
    const struct fake *fake = (struct fake *)source;
    const struct fake_file *file = file_of(fake, tid, fd);
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);

    if (!file)
        return false;
    *usage = (struct file_usage){
        .file = (uint64_t)file,
        .references = file->in_flight,
        .is_empty = file->reads_pipe && !file->is_ready,
        .is_full = file->writes_pipe && !file->is_ready,
    };
    each_element (const struct fake_descriptor, other, fake->descriptors) {
        if (other->file->inode != file->inode || !is_alive(other->process))
            continue;
        usage->references += other->file == file;
        if (g_hash_table_add(counted, other->file)) {
            usage->pipe_readers += other->file->reads_pipe;
            usage->pipe_writers += other->file->writes_pipe;
        }
    }
    return true;
}

const struct system fake_system = {
    .status_of = status_of,
    .find_thread = find_thread,
    .threads_of = threads_of,
    .children_of = children_of,
    .path_of = path_of,
    .open_file = open_file,
    .is_same_open_file = is_same_open_file,
    .shared_memory_at = shared_memory_at,
    .ends_of_pipe = ends_of_pipe,
    .locks_on = locks_on,
    .sharers_of = sharers_of,
    .has_descriptors_in_flight = has_descriptors_in_flight,
    .sees_everything = sees_everything,
    .forget = forget,
};
