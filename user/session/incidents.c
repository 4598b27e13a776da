#include "session/incidents.h"

#include <signal.h>
#include <sys/wait.h>

#include "session/internal.h"

#define MAX_WATCHED  64 /* of a finding's processes */
#define MAX_FOLLOWED 64 /* processes that only waits lead to */

/* A set of the pids of its members, and of its chain. */
static GHashTable *pids_of(const struct finding *finding)
{
    GHashTable *pids = g_hash_table_new(NULL, NULL);

    each_item (const struct finding_thread, thread, finding->threads)
        g_hash_table_add(pids, GINT_TO_POINTER(thread->pid));
    each_item (const struct chain_step, step, finding->chain)
        g_hash_table_add(pids, GINT_TO_POINTER(step->pid));
    g_hash_table_remove(pids, NULL);
    return pids;
}

void session_watch_end(struct session *session, const struct finding *finding)
{
    g_autoptr(GHashTable) pids = pids_of(finding);
    struct source *source = session->source;
    guint count = 0;

    each_value (void, pid, pids) {
        if (source->watch_end && count++ < MAX_WATCHED)
            source->watch_end(source, GPOINTER_TO_INT(pid), GPOINTER_TO_INT(pid));
    }
}

static struct episode_end end_of_process(struct session *session, int pid)
{
    static const int stop_signals[] = {SIGKILL, SIGTERM, SIGINT};
    struct source *source = session->source;
    struct thread_end end = {0};

    if (source->read_end)
        end = source->read_end(source, pid, pid);
    if (end.has_exited && WIFSIGNALED(end.status))
        return (struct episode_end){EPISODE_KILLED, WTERMSIG(end.status)};
    /* A signal's handler may shut the process down in good order, and may still be at that. */
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        if (end.signals & SIGNAL_BIT(stop_signals[i]))
            return (struct episode_end){EPISODE_KILLED, stop_signals[i]};
    }
    /*
     * A process that goes on may well exit before the finding has cleared, but not with an error.
     */
    if (end.has_exited && end.status != 0)
        return (struct episode_end){.outcome = EPISODE_EXITED};
    return (struct episode_end){.outcome = EPISODE_CLEARED};
}

struct episode_end session_end_of(struct session *session, const struct finding *finding)
{
    g_autoptr(GHashTable) pids = pids_of(finding);
    struct episode_end gravest = {.outcome = EPISODE_CLEARED};

    each_value (void, pid, pids) {
        struct episode_end end = end_of_process(session, GPOINTER_TO_INT(pid));

        if (end.outcome == EPISODE_KILLED || gravest.outcome == EPISODE_CLEARED)
            gravest = end;
    }
    return gravest;
}

static void add_awaited(const struct look *look, GHashTable *pids)
{
    guint most = g_hash_table_size(pids) + MAX_FOLLOWED;

    for (guint known = 0; known != g_hash_table_size(pids);) {
        known = g_hash_table_size(pids);
        each_item (const struct actor, waiter, look->actors) {
            if (!waiter->wait.type || !g_hash_table_contains(pids, GINT_TO_POINTER(waiter->pid)))
                continue;
            each_element (const struct holder, holder, waiter->wait.holders) {
                const struct thread *thread = look_thread(look, holder->tid);

                if (thread && g_hash_table_size(pids) < most)
                    g_hash_table_add(pids, GINT_TO_POINTER(thread->actor.pid));
            }
        }
    }
}

struct report *session_scene_of(struct session *session, const GPtrArray *findings)
{
    struct look *look = &session->run.look;
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    bool was_hasty = look->is_hasty;

    each_item (const struct finding, finding, findings) {
        g_autoptr(GHashTable) own = pids_of(finding);

        each_value (void, pid, own)
            g_hash_table_add(pids, pid);
        each_item (const struct finding_thread, thread, finding->blocked_behind)
            g_hash_table_add(pids, GINT_TO_POINTER(thread->pid));
    }
    add_awaited(look, pids);
    look->is_hasty = true;

    struct report *report = session_snapshot_of(session, pids);

    look->is_hasty = was_hasty;
    /* The time up to now, and its cost, are in the window's own report. */
    report->started_unix_ns += report->duration_ns;
    report->duration_ns = report->cpu_ns = 0;
    each_item (struct finding, finding, report->findings)
        finding->start_ns = 0;
    return report;
}
