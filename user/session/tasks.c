/* Reads the tasks of each Julia process now and then, and reports the knots that last. */
#include "runtimes/julia/knots.h"
#include "session/internal.h"

/* Readings are spaced so as to take about a hundredth of a processor. */
#define READ_PERIOD_NS       (500 * NS_PER_MS)
#define PERIOD_PER_TASK_NS   (400 * NS_PER_US)
#define PERIOD_PER_SEARCH_NS (5 * NS_PER_MS)

struct suspect {
    uint64_t since_ns;
    uint64_t seen_ns;
    struct finding *finding; /* once it is confirmed */
};

struct watched {
    uint64_t seen_ns;
    uint64_t due_ns;
    bool is_doubtful;     /* it has a suspect that the next reading will confirm or dismiss */
    GHashTable *suspects; /* by identity */
};

struct task_watch {
    struct session *session;
    GHashTable *processes; /* of struct watched, by process_key() */
};

static void destroy_suspect(void *suspect)
{
    finding_unref(((struct suspect *)suspect)->finding);
    g_free(suspect);
}

static void destroy_watched(void *watched)
{
    g_hash_table_unref(((struct watched *)watched)->suspects);
    g_free(watched);
}

struct task_watch *task_watch_create(struct session *session)
{
    struct task_watch *watch = g_new(struct task_watch, 1);

    *watch = (struct task_watch){session, g_hash_table_new_full(NULL, NULL, NULL, destroy_watched)};
    return watch;
}

void task_watch_destroy(struct task_watch *watch)
{
    g_hash_table_unref(watch->processes);
    g_free(watch);
}

static void follow_knot(struct session *session, struct watched *watched,
                        const struct julia_tasks *tasks, const struct knot *knot)
{
    struct suspect *suspect = g_hash_table_lookup(watched->suspects, knot->identity);

    if (!suspect) {
        suspect = g_new0(struct suspect, 1);
        suspect->since_ns = now_ns();
        g_hash_table_insert(watched->suspects, g_strdup(knot->identity), suspect);
    }
    suspect->seen_ns = session->look.now_ns;
    if (suspect->seen_ns < suspect->since_ns + FATAL_AFTER_NS) {
        watched->is_doubtful = true;
        watched->due_ns = MIN(watched->due_ns, suspect->since_ns + FATAL_AFTER_NS);
        return;
    }
    suspect->finding = suspect->finding ?: julia_describe_knot(tasks, knot);

    struct finding *finding = finding_copy(suspect->finding);

    finding->duration_ns = suspect->seen_ns - suspect->since_ns;
    tracker_uphold(session->tracker, knot->identity, finding, suspect->since_ns);
}

static gboolean close_if_unseen(void *identity, void *value, void *context)
{
    const struct suspect *suspect = value;
    struct session *session = context;

    if (suspect->seen_ns != session->look.now_ns && suspect->finding)
        tracker_close(session->tracker, identity);
    return suspect->seen_ns != session->look.now_ns;
}

static void read_tasks(struct session *session, struct watched *watched, const GPtrArray *threads)
{
    struct julia_tasks tasks;

    watched->due_ns = session->look.now_ns + READ_PERIOD_NS;
    watched->is_doubtful = false;
    if (julia_tasks_read(&tasks, &session->look, threads)) {
        g_autoptr(GPtrArray) knots = julia_find_knots(&tasks);

        watched->due_ns +=
            tasks.all->len * PERIOD_PER_TASK_NS + tasks.searches * PERIOD_PER_SEARCH_NS;
        each_item (const struct knot, knot, knots)
            follow_knot(session, watched, &tasks, knot);
        julia_tasks_clear(&tasks);
    }
    g_hash_table_foreach_remove(watched->suspects, close_if_unseen, session);
}

static struct watched *watched_for(struct task_watch *watch, const struct process *process)
{
    struct watched *watched = g_hash_table_lookup(watch->processes, process_key(process->id));

    if (!watched) {
        watched = g_new0(struct watched, 1);
        watched->suspects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_suspect);
        g_hash_table_insert(watch->processes, process_key(process->id), watched);
    }
    return watched;
}

static gboolean close_if_gone(void *key G_GNUC_UNUSED, void *value, void *context)
{
    struct watched *watched = value;
    struct session *session = context;

    if (watched->seen_ns == session->look.now_ns)
        return false;
    g_hash_table_foreach_remove(watched->suspects, close_if_unseen, session);
    return true;
}

uint64_t task_watch_follow_look(struct task_watch *watch)
{
    const struct look *look = &watch->session->look;
    uint64_t again_in_ns = UINT64_MAX;

    each_value (const GPtrArray, threads, look->by_process) {
        const struct sighting *first = threads->pdata[0];

        if (!first->thread.is_target || !peek_module(first->process, JULIA_LIBRARY))
            continue;

        struct watched *watched = watched_for(watch, first->process);

        watched->seen_ns = look->now_ns;
        if (look->now_ns >= watched->due_ns)
            read_tasks(watch->session, watched, threads);
        if (watched->is_doubtful)
            again_in_ns = MIN(again_in_ns, watched->due_ns - MIN(now_ns(), watched->due_ns));
    }
    g_hash_table_foreach_remove(watch->processes, close_if_gone, watch->session);
    return again_in_ns;
}
