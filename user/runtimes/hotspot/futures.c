/*
 * Only a FutureTask names the thread that runs it, and no future names its queue. So this goes the
 * other way, from each task that is queued or running to everything that its end will complete.
 *
 * A ForkJoinTask is its own future. A CompletableFuture has a stack of completions. Each is either
 * a later stage, with a future of its own, or a signaller, on which a waiting thread is parked. A
 * task that begins to run forgets its CompletableFuture, and then only its frame refers to that.
 */
#include "runtimes/hotspot/futures.h"

#include "runtimes/hotspot/collections.h"

#define MAX_STEPS 1000000

struct tracing {
    struct heap *heap;
    GHashTable *sources;
    guint steps;
};

bool future_is_blocker(struct heap *heap, uint64_t blocker)
{
    /* A signaller is a ForkJoinTask too. */
    return heap_has_field(heap, blocker, JAVA_FUTURE_RUNNER) ||
           heap_has_field(heap, blocker, JAVA_FORK_TASK_STATUS);
}

static void destroy_source(void *source)
{
    g_ptr_array_unref(((struct future_source *)source)->runners);
    g_free(source);
}

/* The future or the task that the end of this task completes, or 0. */
static uint64_t outcome_of(struct heap *heap, uint64_t task)
{
    static const enum java_field links[] = {
        JAVA_SUPPLY_FUTURE, JAVA_RUN_FUTURE,      JAVA_COMPLETION_FUTURE, JAVA_COMPLETION_BASE,
        JAVA_ANY_OF_FUTURE, JAVA_QUEUEING_FUTURE, JAVA_FORK_ADAPTED,
    };
    uint64_t outcome = 0;

    for (size_t i = 0; !outcome && i < G_N_ELEMENTS(links); i++)
        outcome = heap_object_in(heap, task, links[i]);
    return outcome;
}

/* One of `runner` and `queue` is set. False if the object had that source already. */
static bool add_source(struct tracing *tracing, uint64_t object, struct java_actor *runner,
                       struct executor *queue)
{
    struct future_source *source = g_hash_table_lookup(tracing->sources, (void *)object);

    if (!source) {
        source = g_new(struct future_source, 1);
        *source = (struct future_source){.runners = g_ptr_array_new()};
        g_hash_table_insert(tracing->sources, (void *)object, source);
    }

    GPtrArray *runners = source->runners;

    if (queue ? source->queue != NULL
              : runners->len > 0 && runners->pdata[runners->len - 1] == runner)
        return false;
    if (queue)
        source->queue = queue;
    else
        g_ptr_array_add(runners, runner);
    return true;
}

static void trace_from(struct tracing *tracing, uint64_t task, struct java_actor *runner,
                       struct executor *queue)
{
    struct heap *heap = tracing->heap;
    g_autoptr(GArray) pending = objects_create();

    g_array_append_val(pending, task);
    for (guint i = 0; i < pending->len && tracing->steps < MAX_STEPS; i++) {
        uint64_t object = g_array_index(pending, uint64_t, i);

        tracing->steps++;
        if (!add_source(tracing, object, runner, queue))
            continue;

        /*
         * The first task has left any stack of completions, so its successor there is no outcome.
         */
        uint64_t following[] = {
            heap_object_in(heap, object, JAVA_COMPLETABLE_STACK) ?: outcome_of(heap, object),
            i > 0 ? heap_object_in(heap, object, JAVA_COMPLETION_NEXT) : 0,
        };

        for (size_t j = 0; j < G_N_ELEMENTS(following); j++) {
            if (following[j])
                g_array_append_val(pending, following[j]);
        }
    }
}

static bool runs_stage(const struct frame *frame)
{
    return g_str_has_prefix(frame->function, "java.util.concurrent.CompletableFuture$") &&
           (g_str_has_suffix(frame->function, ".run") ||
            g_str_has_suffix(frame->function, ".tryFire"));
}

static bool runs_fork_task(const struct frame *frame)
{
    return strcmp(frame->function, "java.util.concurrent.ForkJoinTask.doExec") == 0;
}

/*
 * A frame may also refer to a task that it has handed on. That one is not its own if it is queued.
 */
static void trace_unless_queued(struct tracing *tracing, uint64_t task, struct java_actor *runner)
{
    const struct future_source *source = g_hash_table_lookup(tracing->sources, (void *)task);

    if (task != runner->blocker && (!source || !source->queue))
        trace_from(tracing, task, runner, NULL);
}

static void trace_running(struct tracing *tracing, struct company *company,
                          struct java_actor *actor)
{
    struct heap *heap = tracing->heap;
    g_autoptr(GArray) in_stages = company_referents(company, actor, runs_stage);
    g_autoptr(GArray) in_tasks = company_referents(company, actor, runs_fork_task);

    each_element (const uint64_t, object, in_stages) {
        if (heap_object_in(heap, *object, JAVA_COMPLETABLE_STACK) &&
            !heap_object_in(heap, *object, JAVA_COMPLETABLE_RESULT))
            trace_unless_queued(tracing, *object, actor);
    }
    each_element (const uint64_t, object, in_tasks) {
        if (heap_has_field(heap, *object, JAVA_FORK_TASK_STATUS) &&
            !heap_has_field(heap, *object, JAVA_SIGNALLER_THREAD))
            trace_unless_queued(tracing, *object, actor);
    }
}

GHashTable *futures_trace(struct company *company, const GPtrArray *executors)
{
    struct tracing tracing = {&company->heap,
                              .sources = g_hash_table_new_full(NULL, NULL, NULL, destroy_source)};

    each_item (struct executor, executor, executors) {
        executor_read_queue(company, executor);
        each_element (const uint64_t, task, executor->queued)
            trace_from(&tracing, *task, NULL, executor);
    }
    each_item (struct java_actor, actor, company->actors)
        trace_running(&tracing, company, actor);
    if (tracing.steps == MAX_STEPS)
        hotspot_note_bound(
            company->heap.jvm,
            "has more than " G_STRINGIFY(
                MAX_STEPS) " pending futures and tasks, and the rest lead to no thread");
    return tracing.sources;
}
