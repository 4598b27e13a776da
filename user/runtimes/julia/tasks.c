#include "runtimes/julia/tasks.h"

#include "process/jump_buffer.h"
#include "util/notes.h"

#define MAX_TASKS          32768
#define MAX_SEARCHES       1000 /* in one reading */
#define SEARCHES_PER_QUEUE 2    /* the first may have raced with the task's waking */
#define SEARCHED_BYTES     3072

/* Base's own structures, which no debug information describes. */
#define LOCK_OWNER      0
#define LOCK_QUEUE      16
#define CONDITION_QUEUE 0

#define TASK_DONE   1
#define TASK_FAILED 2

/* A queue does not point to its lock, so that is sought on a waiter's stack, and remembered. */
struct queue {
    uint64_t waiter; /* while this task is in the queue, its address has not been used again */
    uint64_t lock;
    guint searches;
    bool is_real; /* a task that is in no queue points to `nothing` */
};

struct julia_task *julia_task_at(const struct julia_tasks *tasks, uint64_t address)
{
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(tasks->indexes, (void *)address));

    return index ? &g_array_index(tasks->all, struct julia_task, index - 1) : NULL;
}

static uint64_t task_word(const struct julia *julia, uint64_t task, enum julia_field field)
{
    return peek_word(julia->process, julia_field(julia, task, field));
}

static void add_task(struct julia_tasks *tasks, uint64_t address, struct thread *thread,
                     bool is_current)
{
    struct julia_task task = {.address = address, .thread = thread, .is_current = is_current};

    if (!address || julia_task_at(tasks, address) || tasks->all->len >= MAX_TASKS)
        return;
    task.queue = task_word(&tasks->julia, address, JULIA_TASK_QUEUE);
    g_array_append_val(tasks->all, task);
    g_hash_table_insert(tasks->indexes, (void *)address, GUINT_TO_POINTER(tasks->all->len));
}

/* A thread lists the tasks to which it has given a stack. */
static void add_live_tasks(struct julia_tasks *tasks, const struct julia_thread *member,
                           struct thread *thread)
{
    const struct julia *julia = &tasks->julia;
    uint64_t list = julia_field(julia, member->address, JULIA_THREAD_LIVE_TASKS);
    uint64_t listed = peek_number(julia->process, list, 4);
    size_t count = MIN(listed, MAX_TASKS - tasks->all->len);
    uint64_t items = peek_word(julia->process, julia_field(julia, list, JULIA_LIST_ITEMS));
    g_autofree uint64_t *addresses = g_new(uint64_t, count);

    if (!process_read(julia->process, items, addresses, count * sizeof *addresses))
        return;
    for (size_t i = 0; i < count; i++)
        add_task(tasks, addresses[i], thread, false);
}

static void add_tasks(struct julia_tasks *tasks, struct look *look, const GPtrArray *threads)
{
    g_autoptr(GArray) members = julia_read_threads(look, threads, &tasks->julia);

    if (members->len > 0)
        tasks->main = g_array_index(members, struct julia_thread, 0).root_task;
    each_element (const struct julia_thread, member, members) {
        if (member->thread)
            add_task(tasks, member->current_task, member->thread, true);
    }
    each_element (const struct julia_thread, member, members) {
        if (member->thread)
            add_task(tasks, member->root_task, member->thread, false);
        add_live_tasks(tasks, member, member->thread ?: threads->pdata[0]);
    }
}

struct trace *julia_task_trace(const struct julia *julia, const struct julia_task *task,
                               GArray *registers)
{
    const struct thread_state *state = &task->thread->state;
    uint64_t context = julia_field(julia, task->address, JULIA_TASK_CONTEXT);
    struct registers saved = state->registers;

    if (julia->build->release->context_is_pointer)
        context = peek_word(julia->process, context);
    if (task->is_current ? state->run == RUN_STATE_RUNNING
                         : !jump_buffer_read(julia->process, context, state->pthread, &saved))
        return NULL;
    return trace_of_sleeper(julia->process, &saved, registers);
}

static bool is_lock_of(const struct julia *julia, uint64_t candidate, uint64_t queue)
{
    return candidate % sizeof candidate == 0 &&
           peek_word(julia->process, candidate + LOCK_QUEUE) == queue &&
           julia_is_a(julia, candidate, "ReentrantLock");
}

uint64_t julia_task_search(const struct julia *julia, const struct julia_task *task,
                           bool (*test)(uint64_t word, void *context), void *context)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct registers));
    g_autoptr(Trace) trace = julia_task_trace(julia, task, frames);
    size_t first = trace ? julia_first_frame(trace) : 0;

    if (first >= frames->len)
        return 0;

    const struct registers *registers = &g_array_index(frames, struct registers, first);
    uint64_t sp = registers->value[REGISTER_SP];
    uint64_t found = 0;
    struct stack_copy copy;
    uint64_t word;

    for (int i = 0; i < REGISTER_COUNT; i++) {
        if (test(registers->value[i], context))
            return registers->value[i];
    }
    stack_copy_of_sleeper(&copy, julia->process, registers);
    for (uint64_t at = sp; !found && at - sp < SEARCHED_BYTES && stack_copy_read(&copy, at, &word);
         at += sizeof word) {
        if (word - sp > SEARCHED_BYTES && test(word, context))
            found = word;
    }
    stack_copy_clear(&copy);
    return found;
}

struct lock_search {
    const struct julia *julia;
    uint64_t queue;
};

static bool is_sought_lock(uint64_t candidate, void *context)
{
    const struct lock_search *search = context;

    return is_lock_of(search->julia, candidate, search->queue);
}

/* A waiter needs its lock again when it wakes, so it has it in a register or a recent frame. */
static void search_stack(struct julia_tasks *tasks, const struct julia_task *task,
                         struct queue *queue)
{
    tasks->searches++;
    if (task->is_current && task->thread->state.run == RUN_STATE_RUNNING)
        return; /* its stack cannot be read, so this try does not count */
    queue->searches++;
    queue->lock = julia_task_search(&tasks->julia, task, is_sought_lock,
                                    &(struct lock_search){&tasks->julia, task->queue});
}

static gboolean has_lost_its_waiter(void *address, void *queue, void *tasks)
{
    const struct julia_task *waiter = julia_task_at(tasks, ((struct queue *)queue)->waiter);

    return !waiter || waiter->queue != (uint64_t)address;
}

static GHashTable *known_queues(struct julia_tasks *tasks)
{
    GHashTable *queues = attached_table(&tasks->julia.process->attachments, "julia queues", g_free);

    g_hash_table_foreach_remove(queues, has_lost_its_waiter, tasks);
    return queues;
}

static uint64_t find_lock(struct julia_tasks *tasks, GHashTable *queues, struct julia_task *task)
{
    struct queue *queue = g_hash_table_lookup(queues, (void *)task->queue);

    if (!queue) {
        queue = g_new0(struct queue, 1);
        queue->waiter = task->address;
        queue->is_real = julia_is_a(&tasks->julia, task->queue, "IntrusiveLinkedList");
        g_hash_table_insert(queues, (void *)task->queue, queue);
    }
    task->is_blocked = queue->is_real;
    if (queue->is_real && !queue->lock && queue->searches < SEARCHES_PER_QUEUE &&
        tasks->searches < MAX_SEARCHES)
        search_stack(tasks, task, queue);
    return queue->lock;
}

/* Where other tasks wait for this one to finish. */
static uint64_t queue_of_joiners(const struct julia *julia, uint64_t task)
{
    return peek_word(julia->process, task_word(julia, task, JULIA_TASK_WAITERS) + CONDITION_QUEUE);
}

/* Only the task that took a ReentrantLock may release it. */
static bool has_finished(const struct julia *julia, uint64_t task)
{
    uint8_t state = task_word(julia, task, JULIA_TASK_STATE);

    return (state == TASK_DONE || state == TASK_FAILED) && julia_is_a(julia, task, "Task");
}

bool julia_task_has_failed(const struct julia *julia, uint64_t address)
{
    return (uint8_t)task_word(julia, address, JULIA_TASK_STATE) == TASK_FAILED &&
           julia_is_a(julia, address, "Task");
}

static void find_holders(struct julia_tasks *tasks)
{
    g_autoptr(GHashTable) joined = g_hash_table_new(NULL, NULL);
    GHashTable *queues = known_queues(tasks);

    each_element (const struct julia_task, task, tasks->all)
        g_hash_table_insert(joined, (void *)queue_of_joiners(&tasks->julia, task->address),
                            (void *)task->address);
    each_element (struct julia_task, task, tasks->all) {
        if (!task->queue)
            continue;
        task->holder = (uint64_t)g_hash_table_lookup(joined, (void *)task->queue);
        task->is_blocked = task->holder != 0;
        task->lock = task->holder ? 0 : find_lock(tasks, queues, task);
        if (task->lock)
            task->holder = peek_word(tasks->julia.process, task->lock + LOCK_OWNER);
        task->is_abandoned = task->lock && has_finished(&tasks->julia, task->holder);

        /* The task has taken the lock since it was seen waiting, or the lock is free. */
        if (task->holder == task->address ||
            !(task->is_abandoned || julia_task_at(tasks, task->holder)))
            task->holder = 0;
    }
}

bool julia_task_still_waits(const struct julia *julia, const struct julia_task *task)
{
    if (task_word(julia, task->address, JULIA_TASK_QUEUE) != task->queue)
        return false;
    if (!task->lock)
        return queue_of_joiners(julia, task->holder) == task->queue;
    return is_lock_of(julia, task->lock, task->queue) &&
           peek_word(julia->process, task->lock + LOCK_OWNER) == task->holder &&
           task->is_abandoned == has_finished(julia, task->holder);
}

static const char *find_obstacle(const struct julia_tasks *tasks)
{
    const struct julia *julia = &tasks->julia;

    if (peek_number(julia->process, julia_variable(julia, JULIA_COPIES_STACKS), 4))
        return "runs with JULIA_COPY_STACKS";
    if (tasks->all->len >= MAX_TASKS)
        return "has more than " G_STRINGIFY(MAX_TASKS) " tasks";
    if (tasks->searches >= MAX_SEARCHES)
        return "had more new waits than lockbpf reads at once";
    return NULL;
}

struct julia_tasks *julia_tasks_read(struct look *look, const GPtrArray *threads)
{
    struct julia julia;

    if (!julia_open(look, threads, &julia))
        return NULL;

    struct julia_tasks *tasks = g_new0(struct julia_tasks, 1);

    tasks->julia = julia;
    tasks->all = g_array_new(false, false, sizeof(struct julia_task));
    tasks->indexes = g_hash_table_new(NULL, NULL);
    add_tasks(tasks, look, threads);
    find_holders(tasks);

    const struct process *process = tasks->julia.process;
    const char *obstacle = find_obstacle(tasks);

    if (obstacle)
        notes_add(look->notes,
                  "%s (pid %u) %s, so the waits of some of its tasks were not read, and a deadlock "
                  "among them could be missed.",
                  process->command, process->id.pid, obstacle);
    return tasks;
}

void julia_tasks_destroy(void *reading)
{
    struct julia_tasks *tasks = reading;

    g_array_unref(tasks->all);
    g_hash_table_unref(tasks->indexes);
    g_free(tasks);
}
