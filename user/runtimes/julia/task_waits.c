/* Lists Julia's blocked tasks for look/tasks.c, with the waits of those that have a holder. */
#include "runtimes/julia/tasks.h"

#define SNAPSHOT_LIMIT 2000

/* Neither type of wait is a stall, as a task that waits long costs no thread its time. */
static const struct wait_type lock_type = {"ReentrantLock", WAIT_DEPENDENCY};
static const struct wait_type join_type = {"task", WAIT_DEPENDENCY};

static bool runs_in(struct process *process)
{
    return peek_module(process, JULIA_LIBRARY);
}

static void describe_wait(const struct julia_tasks *tasks, const struct julia_task *task,
                          struct wait *wait)
{
    uint64_t scope = (uint64_t)process_key(tasks->julia.process->id);

    wait_begin(wait, task->lock ? &lock_type : &join_type, scope, task->lock ?: task->holder);
    wait_set_reason(
        wait, "each task names the queue that it sleeps in, and each lock the task that holds it");
    if (task->is_abandoned) {
        wait->gone_holder = task->holder;
        wait->text = name_printf("ReentrantLock 0x%" PRIx64 ", left locked by task 0x%" PRIx64,
                                 task->lock, task->holder);
        wait->hint = "the task finished or threw while it held the lock. Use `@lock` or "
                     "`lock(f, l)`, which release it on every way out.";
        return;
    }

    const struct actor *carrier = &julia_task_at(tasks, task->holder)->thread->actor;

    wait_add_actor(wait, (struct actor_id){carrier->pid, carrier->tid, task->holder}, 0);
    if (task->lock) {
        wait->text = name_printf("ReentrantLock 0x%" PRIx64 ", held by task 0x%" PRIx64, task->lock,
                                 task->holder);
        return;
    }
    wait->text = name_printf("task 0x%" PRIx64 " to finish", task->holder);
    wait->hint = "a task waits for another that cannot finish without it. Release any lock before "
                 "`wait`, `fetch` or the end of `@sync`.";
}

static void *list_tasks(struct look *look, const GPtrArray *threads, struct task_list *list)
{
    struct julia_tasks *tasks = julia_tasks_read(look, threads);

    if (!tasks)
        return NULL;
    each_element (const struct julia_task, record, tasks->all) {
        if (!record->is_blocked)
            continue;

        struct task *task = tasks_add(list, record->thread, record->address);

        task->record = record;
        task->mark = record->queue;
        if (record->holder)
            describe_wait(tasks, record, &task->actor.wait);
    }
    return tasks;
}

static bool still_waits(const struct task *task)
{
    struct julia julia;

    return !julia_find(task->process, &julia) || julia_task_still_waits(&julia, task->record);
}

static const struct stack *read_stack(struct look *look, const struct task *task)
{
    struct julia_task record = *(const struct julia_task *)task->record;
    struct julia julia;

    record.thread =
        look_thread(look, task->actor.tid) ?: look_threads_of(look, task->actor.pid)->pdata[0];

    g_autoptr(Trace) trace =
        julia_find(task->process, &julia) ? julia_task_trace(&julia, &record, NULL) : NULL;

    return trace ? trace_resolve(trace) : NULL;
}

const struct task_reader julia_task_reader = {
    .runtime = "Julia",
    .snapshot_limit = SNAPSHOT_LIMIT,
    .runs_in = runs_in,
    .list = list_tasks,
    .destroy_reading = julia_tasks_destroy,
    .still_waits = still_waits,
    .read_stack = read_stack,
    .explain_stack = julia_explain_stack,
    .add_leads = julia_add_leads,
};
