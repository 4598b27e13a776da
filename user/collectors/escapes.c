/*
 * A program may wait on a mutex that it holds itself, until another thread unlocks it. BPF sees
 * that release. Without it, a look sees a thread that was stuck for good asleep somewhere else,
 * and the finding is taken back just the same.
 */
#include "collectors/collector.h"
#include "waits/family.h"

struct escapes {
    struct run *run;
    GHashTable *stuck; /* of struct release, by tid: the waits that were in a suspected cycle */
};

static void *create(struct run *run)
{
    struct escapes escapes = {run, g_hash_table_new_full(NULL, NULL, NULL, g_free)};

    return g_memdup2(&escapes, sizeof escapes);
}

static void destroy(void *self)
{
    g_hash_table_unref(((struct escapes *)self)->stuck);
    g_free(self);
}

/* A runtime's own waits end at a signal too, as Python's do at Ctrl-C. */
static bool waits_for_native_lock(const struct thread *thread)
{
    const struct wait *wait = &thread->actor.wait;

    return thread->object.kind && wait->type == &thread->object.kind->type &&
           wait->type->class == WAIT_LOCK && !wait->sampled_as;
}

/* A signal handler may sleep, with the wait still below it. */
static bool is_surely_outside_handler(const struct trace *trace)
{
    for (size_t i = 0; trace && i < trace->depth; i++) {
        if (trace_is_signal(trace, i))
            return false;
    }
    return trace && !trace->truncated;
}

static gboolean has_ended(void *tid, void *value, void *context)
{
    struct run *run = context;
    struct release *release = value;
    struct thread *thread = look_thread(&run->look, GPOINTER_TO_INT(tid));

    if (!thread)
        return true;
    if (thread->state.run != RUN_STATE_ASLEEP || thread->still_since_ns <= release->wait_end_ns)
        return false;
    look_explain(&run->look, thread);
    if (thread->actor.wait.address == release->address ||
        !is_surely_outside_handler(look_trace(thread)))
        return false;
    release->wait_end_ns = run->look.now_ns;
    tracker_note_release(run->tracker, release);
    return true;
}

static uint64_t follow_look(void *self, uint64_t interval_ns G_GNUC_UNUSED)
{
    struct escapes *escapes = self;
    struct run *run = escapes->run;

    if (run->capture)
        return NOT_DUE;
    g_hash_table_foreach_remove(escapes->stuck, has_ended, run);
    each_item (const struct thread, thread, run->look.threads) {
        const struct actor *actor = &thread->actor;
        struct release release = {.waiter = actor->tid,
                                  .address = actor->wait.address,
                                  .wait_start_ns = run->look.now_ns - actor->wait.waited_ns,
                                  .wait_end_ns = run->look.now_ns /* so far */};

        if (actor->is_suspect && waits_for_native_lock(thread))
            g_hash_table_insert(escapes->stuck, GINT_TO_POINTER(actor->tid),
                                g_memdup2(&release, sizeof release));
    }
    return NOT_DUE;
}

const struct collector escapes_collector = {
    .create = create,
    .destroy = destroy,
    .follow_look = follow_look,
};
