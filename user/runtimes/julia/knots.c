#include "runtimes/julia/knots.h"

#include "analysis/graph.h"

/* Tasks are read one by one while they run, so one reading can show a cycle that never existed. */
#define REREADINGS    16
#define MAX_PORTRAITS 256
#define MAX_CLAUSES   4

static const struct julia_task *task_of(const struct julia_tasks *tasks, const struct knot *knot,
                                        guint position)
{
    return &g_array_index(tasks->all, struct julia_task,
                          g_array_index(knot->tasks, guint, position));
}

static void destroy_knot(void *data)
{
    struct knot *knot = data;

    g_free(knot->identity);
    g_array_unref(knot->tasks);
    g_free(knot);
}

static bool stands(const struct julia_tasks *tasks, const struct knot *knot)
{
    for (int reading = 0; reading < REREADINGS; reading++) {
        for (guint i = 0; i < knot->members; i++) {
            if (!julia_task_still_waits(tasks, task_of(tasks, knot, i)))
                return false;
        }
    }
    return true;
}

/* The same in whatever order the tasks were found. */
static char *identify(const struct julia_tasks *tasks, const struct knot *knot)
{
    uint64_t sum = 0;

    for (guint i = 0; knot->kind == FINDING_DEADLOCK && i < knot->members; i++)
        sum += task_of(tasks, knot, i)->address + task_of(tasks, knot, i)->queue;
    return g_strdup_printf("tasks %p %" PRIx64, process_key(tasks->julia.process->id),
                           sum ?: task_of(tasks, knot, 0)->lock);
}

static void add_knot(const struct julia_tasks *tasks, enum finding_kind kind, GArray *members,
                     GPtrArray *knots)
{
    struct knot knot = {.kind = kind, .tasks = members, .members = members->len};

    if (!stands(tasks, &knot))
        return;
    knot.identity = identify(tasks, &knot);
    g_array_ref(members);
    g_ptr_array_add(knots, g_memdup2(&knot, sizeof knot));
}

static void add_abandoned_locks(const struct julia_tasks *tasks, GPtrArray *knots)
{
    g_autoptr(GHashTable) by_lock =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

    for (guint i = 0; i < tasks->all->len; i++) {
        const struct julia_task *task = &g_array_index(tasks->all, struct julia_task, i);
        void *lock = (void *)task->lock;

        if (!task->is_abandoned)
            continue;
        if (!g_hash_table_contains(by_lock, lock))
            g_hash_table_insert(by_lock, lock, g_array_new(false, false, sizeof(guint)));
        g_array_append_val(g_hash_table_lookup(by_lock, lock), i);
    }
    each_value (GArray, waiters, by_lock)
        add_knot(tasks, FINDING_ABANDONED, waiters, knots);
}

static struct graph *build_graph(const struct julia_tasks *tasks)
{
    const struct julia_task *first = (const struct julia_task *)tasks->all->data;
    struct graph *graph = graph_create(tasks->all->len);

    each_element (const struct julia_task, task, tasks->all) {
        const struct julia_task *holder = julia_task_at(tasks, task->holder);

        if (holder && !task->is_abandoned)
            graph_add_group(graph, task - first, &(guint){holder - first}, 1, false);
    }
    return graph;
}

GPtrArray *julia_find_knots(const struct julia_tasks *tasks)
{
    GPtrArray *knots = g_ptr_array_new_with_free_func(destroy_knot);
    struct graph *graph = build_graph(tasks);
    g_autoptr(GPtrArray) cycles = graph_find_deadlocks(graph);
    g_autofree bool *taken = g_new0(bool, tasks->all->len);

    each_item (GArray, cycle, cycles)
        add_knot(tasks, FINDING_DEADLOCK, cycle, knots);
    add_abandoned_locks(tasks, knots);
    each_item (struct knot, knot, knots) {
        each_element (const guint, index, knot->tasks)
            taken[*index] = true;
        graph_add_blocked(graph, knot->tasks, 0, taken);
    }
    graph_destroy(graph);
    return knots;
}

static void describe_wait(const struct julia_tasks *tasks, const struct julia_task *task,
                          struct awaited *awaited)
{
    const struct julia_task *holder = julia_task_at(tasks, task->holder);

    awaited->type = name_new(task->lock ? "ReentrantLock" : "task");
    awaited->address = task->lock ?: task->holder;
    if (task->lock)
        awaited->text =
            name_printf("ReentrantLock 0x%" PRIx64 ", %s by task 0x%" PRIx64, task->lock,
                        task->is_abandoned ? "left locked" : "held", task->holder);
    else
        awaited->text = name_printf("task 0x%" PRIx64 " to finish", task->holder);
    if (holder && !task->is_abandoned)
        g_array_append_val(awaited->held_by, holder->thread->thread.tid);
}

static void portray(const struct julia_tasks *tasks, const struct julia_task *task, GPtrArray *list)
{
    struct finding_thread *portrait = finding_add_thread(list);
    g_autoptr(Trace) trace =
        list->len <= MAX_PORTRAITS ? julia_task_trace(tasks, task, NULL) : NULL;

    portrait->pid = task->thread->thread.pid;
    portrait->tid = task->thread->thread.tid;
    portrait->name = name_printf("task 0x%" PRIx64, task->address);
    portrait->doing = name_new("suspended");
    portrait->stack = trace ? trace_resolve(trace) : NULL;
    describe_wait(tasks, task, &portrait->waits_for);
}

static name_t summarise(const struct finding *finding)
{
    g_autoptr(GString) text = g_string_new("In Julia, ");

    for (guint i = 0; i < MIN(finding->threads->len, MAX_CLAUSES); i++) {
        const struct finding_thread *task = finding->threads->pdata[i];

        g_string_append_printf(text, "%s%s waits for %s", i ? "; " : "", task->name,
                               task->waits_for.text);
    }
    if (finding->threads->len > MAX_CLAUSES)
        g_string_append_printf(text, "; and so on through %u tasks", finding->threads->len);
    return name_printf("%s.", text->str);
}

static const char *choose_hint(const struct julia_tasks *tasks, const struct knot *knot)
{
    if (knot->kind == FINDING_ABANDONED)
        return "the task finished or threw while it held the lock. Use `@lock` or `lock(f, l)`, "
               "which release it on every way out.";
    for (guint i = 0; i < knot->members; i++) {
        if (!task_of(tasks, knot, i)->lock)
            return "a task waits for another that cannot finish without it. Release any lock "
                   "before `wait`, `fetch` or the end of `@sync`.";
    }
    return "take these locks in the same order everywhere, or release one before taking the next.";
}

struct finding *julia_describe_knot(const struct julia_tasks *tasks, const struct knot *knot)
{
    struct finding *finding = finding_create(knot->kind);

    finding->pid = tasks->julia.process->id.pid;
    finding->command = name_ref(tasks->julia.process->command);
    for (guint i = 0; i < knot->tasks->len; i++)
        portray(tasks, task_of(tasks, knot, i),
                i < knot->members ? finding->threads : finding->blocked_behind);
    finding->summary = summarise(finding);
    finding->reason = name_new("each task names the queue that it sleeps in, and each lock the "
                               "task that holds it.");
    finding->hint = name_new(choose_hint(tasks, knot));
    return finding;
}
