#include "runtimes/hotspot/executors.h"

#include "runtimes/hotspot/collections.h"

#define MAX_FORK_QUEUES 65536 /* a pool has no more */

static void destroy_executor(void *data)
{
    struct executor *executor = data;

    g_ptr_array_unref(executor->workers);
    g_ptr_array_unref(executor->busy);
    g_clear_pointer(&executor->queued, g_array_unref);
    g_free(executor);
}

/* What awaitTermination() waits on: a condition or a latch, by the class and the version. */
static uint64_t find_termination(struct heap *heap, uint64_t pool)
{
    uint64_t signal = heap_object_in(heap, pool, JAVA_POOL_TERMINATION)
        ?: heap_object_in(heap, pool, JAVA_FORK_TERMINATION) ?: heap_object_in(heap, pool, JAVA_PER_TASK_TERMINATION);

    return heap_object_in(heap, signal, JAVA_LATCH_SYNC) ?: signal;
}

/* Returns the executor's object, or 0. */
static uint64_t find_employer(struct heap *heap, const struct java_actor *actor, bool *is_busy)
{
    uint64_t holder = heap_object_in(heap, actor->running, JAVA_THREAD_HOLDER);
    uint64_t task = holder ? heap_object_in(heap, holder, JAVA_HOLDER_TASK)
                           : heap_object_in(heap, actor->running, JAVA_THREAD_TASK);
    uint64_t pool = heap_object_in(heap, task, JAVA_WORKER_POOL);

    /* A ThreadPoolExecutor's worker is itself a lock, which it holds through each task. */
    if (pool) {
        *is_busy = heap_object_in(heap, task, JAVA_SYNC_OWNER);
        return pool;
    }
    pool = heap_object_in(heap, actor->running, JAVA_THREAD_CONTAINER);
    *is_busy = true;
    if (heap_has_field(heap, pool, JAVA_PER_TASK_THREADS))
        return pool;
    pool = heap_object_in(heap, actor->object, JAVA_FORK_THREAD_POOL);
    *is_busy = actor->blocker != pool;
    return pool;
}

GPtrArray *executors_find(struct company *company)
{
    GPtrArray *executors = g_ptr_array_new_with_free_func(destroy_executor);
    g_autoptr(GHashTable) by_object = g_hash_table_new(NULL, NULL);

    each_item (struct java_actor, actor, company->actors) {
        bool is_busy;
        uint64_t pool = find_employer(&company->heap, actor, &is_busy);

        if (!pool)
            continue;
        actor->executor = g_hash_table_lookup(by_object, (void *)pool);
        if (!actor->executor) {
            actor->executor = g_new(struct executor, 1);
            *actor->executor = (struct executor){pool, find_termination(&company->heap, pool),
                                                 g_ptr_array_new(), .busy = g_ptr_array_new()};
            g_ptr_array_add(executors, actor->executor);
            g_hash_table_insert(by_object, (void *)pool, actor->executor);
        }
        g_ptr_array_add(actor->executor->workers, actor);
        if (is_busy)
            g_ptr_array_add(actor->executor->busy, actor);
    }
    return executors;
}

void executor_read_queue(struct company *company, struct executor *executor)
{
    struct heap *heap = &company->heap;
    uint64_t own = heap_object_in(heap, executor->object, JAVA_POOL_QUEUE);

    if (executor->queued)
        return;

    g_autoptr(GArray) queues = objects_create();

    if (own)
        g_array_append_val(queues, own);
    heap_add_elements(heap,
                      heap_object_in(heap, executor->object, JAVA_FORK_QUEUES)
                          ?: heap_object_in(heap, executor->object, JAVA_FORK_OLDER_QUEUES),
                      MAX_FORK_QUEUES, queues);
    executor->queued = objects_create();
    executor->is_queue_known = true;
    each_element (const uint64_t, queue, queues)
        executor->is_queue_known &= collection_add_queued(heap, *queue, executor->queued);
}

bool executor_is_full(const struct executor *executor)
{
    return executor->busy->len == executor->workers->len;
}

char *executor_label(const struct executor *executor)
{
    const struct java_actor *first = executor->workers->pdata[0];

    return g_strconcat("the executor of ", first->name ?: "a thread", NULL);
}
