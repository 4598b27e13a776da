/* Keeps a struct safepoint_target for each process that stops the world, and plans looks for it. */
#include "collectors/collector.h"
#include "collectors/safepoint_target.h"
#include "runtimes/runtimes.h"
#include "sources/bpf/late_threads.h"
#include "util/notes.h"

#define MIN_DRAIN_PERIOD_NS NS_PER_MS

struct safepoints {
    struct run *run;
    GHashTable *targets; /* by process_key() */
    uint64_t first_look_end_ns;
};

static void *create(struct run *run)
{
    struct safepoints *safepoints = g_new0(struct safepoints, 1);

    safepoints->run = run;
    safepoints->targets = g_hash_table_new_full(NULL, NULL, NULL, safepoint_target_destroy);
    return safepoints;
}

static void destroy(void *self)
{
    struct safepoints *safepoints = self;

    g_hash_table_unref(safepoints->targets);
    g_free(safepoints);
}

static struct safepoint_target *target_for(struct safepoints *safepoints, struct process_id process)
{
    struct safepoint_target *target =
        g_hash_table_lookup(safepoints->targets, process_key(process));

    if (!target) {
        target = g_new0(struct safepoint_target, 1);
        target->process = process;
        target->requests = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(safepoints->targets, process_key(process), target);
    }
    target->seen_ns = MAX(target->seen_ns, safepoints->run->look.now_ns);
    return target;
}

/* The process's runtime, with `table` filled in, or NULL. */
static const struct safepoint_runtime *find_threads(struct process *process,
                                                    struct thread_table *table)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
        const struct safepoint_runtime *safepoints = (*runtime)->safepoints;

        if (safepoints && safepoints->find_threads && safepoints->find_threads(process, table))
            return safepoints;
    }
    return NULL;
}

/* Has the kernel watch for late threads, once the process has a runtime that stops the world. */
static void follow_process(void *self, struct process *process, bool was_running G_GNUC_UNUSED)
{
    struct safepoints *safepoints = self;
    struct run *run = safepoints->run;
    struct safepoint_target *target =
        g_hash_table_lookup(safepoints->targets, process_key(process->id));
    struct safepoint_watch watch = {.limit_ns = safepoint_sampled_limit(run)};
    const GPtrArray *threads = look_threads_of(&run->look, (int)process->id.pid);
    g_autoptr(GError) error = NULL;

    if (target && target->is_watched && threads && threads->len > MAX_TABLE_THREADS)
        notes_add(
            run->notes,
            "Slow safepoints in %s (pid %u) may lack their late threads: it has over %d threads.",
            process->command, process->id.pid, MAX_TABLE_THREADS);
    if (run->settings->once || !run->capture || !process->is_target || process->ended_ns ||
        (target && target->is_watched))
        return;

    const struct safepoint_runtime *runtime = find_threads(process, &watch.table);

    if (!runtime)
        return;
    target = target_for(safepoints, process->id);
    target->runtime = runtime;
    target->is_watched = true;
    if (!capture_watch_late_threads(run->capture, process->id, &watch, &error))
        notes_add(run->notes, "Slow safepoints in %s (pid %u) may lack their late threads: %s.",
                  process->command, process->id.pid, error->message);
}

static bool take_record(void *self, const struct record_header *header)
{
    if (header->kind != RECORD_SAFEPOINT && header->kind != RECORD_SAFEPOINT_STACK)
        return false;

    struct safepoints *safepoints = self;

    safepoint_target_take_record(safepoints->run, target_for(safepoints, header->process), header);
    return true;
}

static bool awaits_record(const struct safepoints *safepoints)
{
    each_value (const struct safepoint_target, target, safepoints->targets) {
        if (safepoint_target_awaits_record(target))
            return true;
    }
    return false;
}

static gboolean close_if_over(void *key G_GNUC_UNUSED, void *value, void *context)
{
    struct run *run = context;
    struct safepoint_target *target = value;
    bool is_gone = target->seen_ns < run->look.now_ns;

    safepoint_target_end_if_over(run, target, is_gone);
    /* The last records of a process that has gone may still be on their way. */
    if (process_table_find(&run->look.processes, target->process))
        return false;
    if (run->capture)
        capture_forget_late_threads(run->capture, target->process);
    return is_gone;
}

static uint64_t follow_look(void *self, uint64_t interval_ns G_GNUC_UNUSED)
{
    struct safepoints *safepoints = self;
    struct run *run = safepoints->run;
    uint64_t due_ns = UINT64_MAX;

    each_value (const GPtrArray, threads, run->look.by_process) {
        struct process *process = ((struct thread *)threads->pdata[0])->process;
        const struct safepoint *safepoint = safepoint_of(&run->look, process);

        if (safepoint && process->is_target)
            safepoint_target_follow(run, target_for(safepoints, process->id), process, safepoint);
    }
    if (awaits_record(safepoints))
        run_drain(run, DRAIN_SLICE_NS);
    g_hash_table_foreach_remove(safepoints->targets, close_if_over, run);

    /* --once stays a little, to learn how old a safepoint is. Loading symbols does not count. */
    if (!safepoints->first_look_end_ns)
        safepoints->first_look_end_ns = now_ns();
    if (!run->settings->once || run->look.now_ns > safepoints->first_look_end_ns + FATAL_AFTER_NS)
        return UINT64_MAX;
    each_value (const struct safepoint_target, target, safepoints->targets)
        due_ns = MIN(due_ns, safepoint_target_next_milestone(run, target));
    return due_ns <= now_ns() + FATAL_AFTER_NS ? time_until(due_ns) : UINT64_MAX;
}

static uint64_t tick(void *self)
{
    struct safepoints *safepoints = self;
    struct run *run = safepoints->run;

    each_value (const struct safepoint_target, target, safepoints->targets)
        run->next_look_ns = MIN(run->next_look_ns, safepoint_target_next_milestone(run, target));
    return g_hash_table_size(safepoints->targets) > 0
               ? MAX(run->settings->safepoint_ns / 2, MIN_DRAIN_PERIOD_NS)
               : UINT64_MAX;
}

static void add_open_waits(void *self, const struct window *window,
                           struct report *report G_GNUC_UNUSED)
{
    struct safepoints *safepoints = self;
    struct run *run = safepoints->run;

    if (run->settings->once)
        return;
    each_value (const struct safepoint_target, target, safepoints->targets)
        safepoint_target_add_open_wait(run, target, window->end_ns);
}

const struct collector safepoints_collector = {
    .create = create,
    .destroy = destroy,
    .follow_process = follow_process,
    .take_record = take_record,
    .follow_look = follow_look,
    .tick = tick,
    .report = add_open_waits,
};
