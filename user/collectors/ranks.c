#include "collectors/ranks.h"

#include "look/command_lines.h"

#define RANK_AFTER_NS (5 * NS_PER_MS) /* of processor time, by when a launcher has set it */
/* The agent meets many processes that hardly run, and a rank soon has computed for this long. */
#define AGENT_RANK_AFTER_NS (200 * NS_PER_MS)

struct known_rank {
    name_t rank;     /* NULL if the process has none */
    uint64_t cpu_ns; /* of the thread that had it read, at that time */
};

void ranks_init(struct ranks *ranks)
{
    ranks->by_pid = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)name_unref);
}

void ranks_deinit(struct ranks *ranks)
{
    g_hash_table_unref(ranks->by_pid);
}

static void destroy_known_rank(void *known)
{
    name_unref(((struct known_rank *)known)->rank);
    g_free(known);
}

/* A process that sets its own rank does so early, so it is read again as its work doubles. */
bool ranks_learn(struct ranks *ranks, const struct look *look, const struct thread *thread)
{
    int pid = thread->actor.pid;
    uint64_t cpu_ns = thread->state.cpu_ns;

    if (cpu_ns <= (look->spares_idle ? AGENT_RANK_AFTER_NS : RANK_AFTER_NS) ||
        g_hash_table_contains(ranks->by_pid, GINT_TO_POINTER(pid)))
        return false;

    struct known_rank *known = attached_struct(&thread->process->attachments, "known rank",
                                               sizeof *known, destroy_known_rank);

    if (cpu_ns > 2 * known->cpu_ns) {
        name_unref(known->rank);
        *known = (struct known_rank){command_line_rank(look, pid), cpu_ns};
    }
    g_hash_table_insert(ranks->by_pid, GINT_TO_POINTER(pid), (void *)name_ref(known->rank));
    return known->rank;
}

void ranks_report(const struct ranks *ranks, struct report *report)
{
    each_element (struct report_process, process, report->processes) {
        if (!process->rank)
            process->rank =
                name_ref(g_hash_table_lookup(ranks->by_pid, GINT_TO_POINTER(process->pid)));
    }
}

void ranks_reset(struct ranks *ranks)
{
    g_hash_table_remove_all(ranks->by_pid);
}
