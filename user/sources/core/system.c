/* A core has one process and no descriptors, so most answers are that there is nothing. */
#include "sources/core/internal.h"

#define MAX_ENVIRONMENT_BYTES (256 << 10)

static struct thread_status status_of(struct system *system, int tid)
{
    const struct thread_state *state = core_threads_find(&CORE_OF(system, system)->threads, tid);

    if (!state)
        return (struct thread_status){0};
    return (struct thread_status){
        .is_alive = true,
        .inner_tid = state->inner_tid,
        .shares_our_pids = state->inner_tid == (uint32_t)tid,
    };
}

static int find_thread(struct system *system, int pid, uint32_t inner_tid)
{
    const struct core *core = CORE_OF(system, system);

    if (pid != core->dump.pid)
        return 0;
    return GPOINTER_TO_INT(
        g_hash_table_lookup(core->threads.by_inner_tid, GUINT_TO_POINTER(inner_tid)));
}

static GArray *threads_of(struct system *system, int pid)
{
    const struct core *core = CORE_OF(system, system);
    GArray *tids = g_array_new(false, false, sizeof(int));

    each_element (const struct thread_state, state, core->threads.states) {
        if (pid == core->dump.pid)
            g_array_append_val(tids, state->tid);
    }
    return tids;
}

static GArray *children_of(struct system *system G_GNUC_UNUSED, int tid G_GNUC_UNUSED)
{
    return g_array_new(false, false, sizeof(int));
}

static char *path_of(struct system *system G_GNUC_UNUSED, int tid G_GNUC_UNUSED,
                     int fd G_GNUC_UNUSED)
{
    return NULL;
}

static bool open_file(struct system *system G_GNUC_UNUSED, int tid G_GNUC_UNUSED,
                      int fd G_GNUC_UNUSED, struct open_file *file G_GNUC_UNUSED)
{
    return false;
}

static bool shared_memory_at(struct system *system, int tid G_GNUC_UNUSED, uint64_t address,
                             struct file_identity *memory)
{
    *memory = (struct file_identity){0};
    return mapped_files_may_share(CORE_OF(system, system)->files, address);
}

/*
 * Not even its own process: a sharer in another PID namespace may have threads with the same ids.
 */
static GArray *sharers_of(struct system *system G_GNUC_UNUSED,
                          struct file_identity memory G_GNUC_UNUSED)
{
    return g_array_new(false, false, sizeof(int));
}

static bool sees_everything(struct system *system G_GNUC_UNUSED)
{
    return false;
}

static void forget(struct system *system G_GNUC_UNUSED)
{
}

/* The kernel puts the arguments, the environment and the program's name in a row on the stack. */
static char *environment_value(struct system *system, int tid G_GNUC_UNUSED,
                               const char *const *names)
{
    const struct core *core = CORE_OF(system, system);
    uint64_t end = core->dump.program_name;
    const struct core_segment *stack = core_file_segment_at(&core->file, end);
    size_t bytes = stack ? MIN(end - stack->start, MAX_ENVIRONMENT_BYTES) : 0;
    g_autofree char *text = g_malloc0(bytes + 1);

    if (!core_file_read_memory(&core->file, end - bytes, text, bytes))
        return NULL;
    for (; *names; names++) {
        g_autofree char *prefix = g_strconcat(*names, "=", NULL);

        /* Backwards, since copies and arguments lie below the environment. */
        for (size_t at = bytes; at-- > 1;) {
            if (!text[at - 1] && strncmp(text + at, prefix, strlen(prefix)) == 0)
                return g_strdup(text + at + strlen(prefix));
        }
    }
    return NULL;
}

/* The members that take an open file are left out, since no descriptor leads to one. */
const struct system core_system = {
    .status_of = status_of,
    .find_thread = find_thread,
    .threads_of = threads_of,
    .children_of = children_of,
    .path_of = path_of,
    .open_file = open_file,
    .shared_memory_at = shared_memory_at,
    .sharers_of = sharers_of,
    .sees_everything = sees_everything,
    .forget = forget,
    .environment_value = environment_value,
};
