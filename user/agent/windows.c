/*
 * Cuts the session's reports into windows, on the clock and whenever a request needs fresh figures.
 */
#include "agent/internal.h"
#include "report/classes.h"
#include "session/pauses.h"

#define MAX_QUERIES 16

/* A window stays fresh for this many times its cost, so frequent requests cost little. */
#define WINDOW_COST_FACTOR   200
#define MIN_FRESH_NS         (500 * NS_PER_MS)
#define MAX_FRESH_NS         (10 * NS_PER_S)
#define SNAPSHOT_COST_FACTOR 20 /* likewise for a snapshot */

void agent_take_window(struct agent *agent, struct report *window)
{
    metrics_add_window(agent->metrics, window, now_ns());
    journal_refresh(agent->journal, window);
    journal_add_episodes(agent->journal, window, true);
    window_trim(window);
    each_element (struct query, query, agent->queries)
        windows_add(&query->recorded, window);
    history_add(&agent->history, window);
}

void agent_end_window(struct agent *agent)
{
    uint64_t began_ns = now_ns();

    agent_take_window(agent, session_report_and_reset(agent->session));

    uint64_t cost_ns = now_ns() - began_ns;

    agent->fresh_until_ns =
        began_ns + CLAMP(cost_ns * WINDOW_COST_FACTOR, MIN_FRESH_NS, MAX_FRESH_NS);
    agent->window_due_ns = began_ns + MAX_WINDOW_NS;
}

void agent_refresh(struct agent *agent)
{
    if (now_ns() >= agent->fresh_until_ns)
        agent_end_window(agent);
}

static void keep_serving(void *server)
{
    server_run(server);
}

const struct report *agent_snapshot(struct agent *agent)
{
    uint64_t began_ns = now_ns();

    if (began_ns < agent->snapshot_fresh_until_ns)
        return agent->snapshot;
    report_destroy(agent->snapshot);
    agent->snapshot = session_snapshot_while_tracing(agent->session, keep_serving, agent->server);
    classes_fold_idle(agent->snapshot->idle);

    uint64_t cost_ns = now_ns() - began_ns;

    agent->snapshot_fresh_until_ns =
        now_ns() + CLAMP(cost_ns * SNAPSHOT_COST_FACTOR, MIN_FRESH_NS, MAX_FRESH_NS);
    return agent->snapshot;
}

void agent_record(struct agent *agent, struct query query, uint64_t duration_ns)
{
    if (agent->queries->len == MAX_QUERIES) {
        request_refuse(query.request, HTTP_TOO_MANY_REQUESTS,
                       "too many recordings are under way; try again when one has ended");
        return;
    }
    query.due_ns = now_ns() + duration_ns;
    agent_end_window(agent);
    g_array_append_val(agent->queries, query);
}
