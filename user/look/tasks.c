/*
 * Reading all tasks is costly, so it is done now and then, and the looks in between get the same
 * actors. Tasks are read one by one while they run, so a reading can show a cycle that never
 * existed: each look therefore reads its suspects again.
 */
#include "look/tasks.h"

#include "analysis/grouping.h"
#include "look/runtime.h"
#include "util/errand.h"
#include "util/notes.h"

#define READ_PERIOD_NS   (500 * NS_PER_MS)
#define READ_COST_FACTOR 100 /* readings take this fraction of a processor */
#define AGENT_COST_FACTOR                                                                          \
    300 /* and this in the agent, whose looks need a share of its hundredth                        \
         */
#define TASK_COST_NS   (4 * NS_PER_US) /* a guess, until two readings have been measured */
#define MAX_REREADINGS 16              /* of each suspect at one look */
#define MAX_REREAD_TASKS                                                                           \
    16384 /* with more suspects, each is read fewer times, but twice at least */

#define MAX_WATCHED  32
#define MIN_WATCH_NS (300 * NS_PER_MS)
#define WATCH_GAP_US 20000

struct task_list {
    const struct task_reader *reader;
    void *reading;
    GPtrArray *tasks;  /* of struct task, as they were listed. It owns them */
    GHashTable *by_id; /* the same tasks */
    GPtrArray *linked; /* those whose waits name a holder; by address, so a cycle keeps its order */
    uint64_t cost_ns;
    uint64_t due_ns;
    uint64_t first_read_ns; /* when the process's tasks were first read */
};

static void destroy_task(void *task)
{
    actor_clear(task);
    g_free(task);
}

static void destroy_list(void *data)
{
    struct task_list *list = data;

    g_ptr_array_unref(list->linked);
    g_hash_table_unref(list->by_id);
    g_ptr_array_unref(list->tasks);
    g_clear_pointer(&list->reading, list->reader->destroy_reading);
    g_free(list);
}

static struct task_list *latest_list(const GPtrArray *threads, const struct task_reader *reader)
{
    struct process *process = ((const struct thread *)threads->pdata[0])->process;

    return g_datalist_get_data(&process->attachments, reader->runtime);
}

struct task *tasks_add(struct task_list *list, const struct thread *thread, uint64_t address)
{
    struct task *task = g_new(struct task, 1);

    *task = (struct task){.reader = list->reader, .process = thread->process};
    task->actor = (struct actor){
        .id = {thread->actor.pid, thread->actor.tid, address},
        .runtime = list->reader->runtime,
        .command = name_ref(thread->actor.command),
        .place = thread->actor.place,
        .is_target = true,
    };
    g_ptr_array_add(list->tasks, task);
    g_hash_table_insert(list->by_id, &task->actor.id, task);
    return task;
}

const struct task *tasks_find(const struct look *look, struct actor_id id)
{
    const GPtrArray *threads = look_threads_of(look, id.pid);
    const struct task *task = NULL;

    for (const struct runtime *const *at = look->runtimes; threads && !task && *at; at++) {
        const struct task_list *list = (*at)->tasks ? latest_list(threads, (*at)->tasks) : NULL;

        task = list ? g_hash_table_lookup(list->by_id, &id) : NULL;
    }
    return task;
}

static bool is_same_wait(const struct wait *a, const struct wait *b)
{
    if (!a->type || !b->type)
        return a->type == b->type;

    bool is_same = a->type == b->type && a->address == b->address &&
                   a->gone_holder == b->gone_holder && a->holders->len == b->holders->len;

    for (guint i = 0; is_same && i < a->holders->len; i++)
        is_same = actor_id_equal(&g_array_index(a->holders, struct holder, i).id,
                                 &g_array_index(b->holders, struct holder, i).id);
    return is_same;
}

/* `before` is the task as the previous reading had it, or NULL. */
static void date_wait(struct task *task, const struct task *before, uint64_t read_ns)
{
    bool has_slept_on = before && before->mark == task->mark &&
                        is_same_wait(&before->actor.wait, &task->actor.wait);

    uint64_t seen_ns = has_slept_on ? before->since_ns : read_ns;

    task->since_ns = MIN(task->since_ns ?: seen_ns, seen_ns);
    task->actor.progress = has_slept_on ? before->actor.progress : read_ns;
    task->actor.is_suspect = has_slept_on && before->actor.is_suspect;
}

static void name_if_nameless(struct actor *actor)
{
    if (!actor->name)
        actor->name = name_new(actor_label(actor->id, NULL).text);
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE((*(struct actor *const *)left)->task, (*(struct actor *const *)right)->task);
}

static struct task_list *read_list(struct look *look, const GPtrArray *threads,
                                   const struct task_reader *reader)
{
    const struct task_list *before = latest_list(threads, reader);
    uint64_t began_ns = thread_cpu_ns() + errands_cpu_ns();
    struct task_list *list = g_new0(struct task_list, 1);

    list->reader = reader;
    list->tasks = g_ptr_array_new_with_free_func(destroy_task);
    list->by_id = g_hash_table_new(actor_id_hash, actor_id_equal);
    list->linked = g_ptr_array_new();
    list->reading = reader->list(look, threads, list);

    uint64_t read_ns = now_ns();

    list->first_read_ns = before ? before->first_read_ns : read_ns;
    each_item (struct task, task, list->tasks) {
        const struct wait *wait = &task->actor.wait;

        date_wait(task, before ? g_hash_table_lookup(before->by_id, &task->actor.id) : NULL,
                  read_ns);
        name_if_nameless(&task->actor);
        if (wait->type && (wait->holders->len > 0 || wait->gone_holder))
            g_ptr_array_add(list->linked, task);
    }
    g_ptr_array_sort(list->linked, compare_addresses);
    list->cost_ns = thread_cpu_ns() + errands_cpu_ns() - began_ns;

    /* One costly reading has loaded a layout or searched stacks; two show the usual cost. */
    uint64_t usual_ns =
        MIN(list->cost_ns, before ? before->cost_ns : list->tasks->len * TASK_COST_NS);

    list->due_ns = look->now_ns + READ_PERIOD_NS +
                   usual_ns * (look->spares_idle ? AGENT_COST_FACTOR : READ_COST_FACTOR);
    return list;
}

static void check_suspects(const GPtrArray *suspects)
{
    guint rereadings = CLAMP(MAX_REREAD_TASKS / MAX(suspects->len, 1), 2, MAX_REREADINGS);

    while (rereadings-- > 0) {
        each_item (struct task, suspect, suspects) {
            if (suspect->actor.wait.type && !suspect->reader->still_waits(suspect))
                wait_clear(&suspect->actor.wait);
        }
    }
}

static uint64_t age_at(uint64_t time_ns, const struct task *task)
{
    return time_ns - MIN(task->since_ns, time_ns);
}

static void add_to_look(struct look *look, const GPtrArray *threads,
                        const struct task_reader *reader)
{
    struct process *process = ((struct thread *)threads->pdata[0])->process;
    struct task_list *list = latest_list(threads, reader);
    g_autoptr(GPtrArray) suspects = g_ptr_array_new();

    if (!list || look->now_ns >= list->due_ns) {
        list = read_list(look, threads, reader);
        g_datalist_set_data_full(&process->attachments, reader->runtime, list, destroy_list);
    }
    each_item (struct task, task, list->linked) {
        task->actor.wait.waited_ns = age_at(look->now_ns, task);
        g_ptr_array_add(look->actors, &task->actor);
        if (task->actor.is_suspect)
            g_ptr_array_add(suspects, task);
    }
    check_suspects(suspects);
}

static void add_group(uint64_t read_ns, struct task *task, GPtrArray *snapshot)
{
    struct snapshot_group *group = snapshot_add_group(snapshot);
    struct actor *actor = &task->actor;

    group->state = STATE_SLEEPING;
    group->stack = stack_ref(actor->detail.stack);
    group->blocked_ns = task->reader->marks_every_sleep ? age_at(read_ns, task) : 0;
    if (!actor->wait.type && task->reader->explain_stack)
        task->reader->explain_stack(group->stack, &actor->wait);
    snapshot_add_thread(group, &(struct snapshot_thread){.id = actor->id,
                                                         .name = actor->name,
                                                         .part = actor->part,
                                                         .blocked_ns = group->blocked_ns,
                                                         .fd = task->fd,
                                                         .fd_events = task->fd_events});
    if (!actor->wait.type)
        return;
    actor->wait.waited_ns = group->blocked_ns;
    wait_summarise(&actor->wait, &group->waits_for);
    group->doing = name_printf("waiting for %s", actor->wait.text);
    group->is_waiting_for_work = actor->wait.type->class == WAIT_IDLE || actor->wait.is_idle;
}

/*
 * Asks again and again until `end_ns`, and spoils the mark of each task that is seen to have woken.
 */
static void watch_tasks(const struct look *look, GPtrArray *watched, uint64_t end_ns)
{
    while (watched->len > 0 && time_until(end_ns) > 0) {
        for (guint i = watched->len; i-- > 0;) {
            struct task *task = watched->pdata[i];

            if (!task->reader->still_waits(task)) {
                task->mark = ~task->mark;
                g_ptr_array_remove_index_fast(watched, i);
            }
        }
        source_pause(look->source, g_random_int_range(0, 2 * WATCH_GAP_US) * NS_PER_US);
    }
}

/* Only two readings can tell that a wait is long, so the second must not come too soon. */
static void let_waits_ripen(const struct look *look, const struct task_list *latest)
{
    if (!latest || !latest->reader->marks_every_sleep || look->source->is_instant || look->is_hasty)
        return;

    g_autoptr(GPtrArray) watched = g_ptr_array_new();
    uint64_t time_ns = now_ns();
    uint64_t ripe_ns = 0;

    each_item (struct task, task, latest->tasks) {
        if (age_at(time_ns, task) < LONG_WAIT_NS)
            ripe_ns = latest->first_read_ns + LONG_WAIT_NS;
        if (task->needs_watching && watched->len < MAX_WATCHED)
            g_ptr_array_add(watched, task);
        else if (task->needs_watching)
            task->mark = ~task->mark;
    }
    watch_tasks(look, watched, MAX(ripe_ns, time_ns + MIN_WATCH_NS));
    if (time_until(ripe_ns) > 0)
        source_pause(look->source, time_until(ripe_ns) + NS_PER_US);
}

/* The look's reading may be old, and its actors are in use, so a snapshot takes its own. */
static void add_groups(struct look *look, const GPtrArray *threads,
                       const struct task_reader *reader, struct report *report)
{
    let_waits_ripen(look, latest_list(threads, reader));

    uint64_t read_ns = now_ns();
    struct task_list *list = read_list(look, threads, reader);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GPtrArray) lone = snapshot_create();
    /* Tasks are grouped as they come, since a group for each would take much memory. */
    struct grouper *grouper = grouper_create(report->snapshot);

    for (guint i = 0; i < MIN(list->tasks->len, reader->snapshot_limit); i++) {
        struct task *task = list->tasks->pdata[i];

        task->actor.detail.stack = reader->read_stack(look, task);
        if (!task->actor.detail.stack)
            continue; /* it has woken */
        add_group(read_ns, task, lone);
        grouper_take(grouper, lone);
        g_ptr_array_add(shown, task);
    }
    grouper_finish(grouper);
    if (list->tasks->len > reader->snapshot_limit)
        notes_add(report->notes, "Pid %d has %u blocked tasks; only the first %u are listed.",
                  ((struct actor *)threads->pdata[0])->pid, list->tasks->len,
                  reader->snapshot_limit);
    if (list->reading && reader->add_leads)
        reader->add_leads(list->reading, shown, report);
    destroy_list(list);
}

static bool has_tasks(const GPtrArray *threads, const struct runtime *runtime)
{
    const struct thread *first = threads->pdata[0];

    return runtime->tasks && first->actor.is_target && runtime->tasks->runs_in(first->process);
}

static void survey(struct look *look, const GPtrArray *threads)
{
    for (const struct runtime *const *runtime = look->runtimes; *runtime; runtime++) {
        if (has_tasks(threads, *runtime))
            add_to_look(look, threads, (*runtime)->tasks);
    }
}

static void add_to_snapshot(struct look *look, const GPtrArray *threads, struct report *report)
{
    for (const struct runtime *const *runtime = look->runtimes; *runtime; runtime++) {
        if (has_tasks(threads, *runtime))
            add_groups(look, threads, (*runtime)->tasks, report);
    }
}

const struct wait_family task_family = {.survey = survey, .add_to_snapshot = add_to_snapshot};
