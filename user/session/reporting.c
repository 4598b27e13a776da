/* Gathers a report from the session's parts. */
#include "session/internal.h"
#include "util/notes.h"

static const enum loss kernel_losses[KERNEL_LOSS_KINDS] = {
    [KERNEL_LOSS_SAMPLES] = LOSS_SAMPLES,
    [KERNEL_LOSS_LOCKS] = LOSS_LOCKS,
    [KERNEL_LOSS_THREADS] = LOSS_THREADS,
    [KERNEL_LOSS_PROCESS_EVENTS] = LOSS_PROCESS_EVENTS,
    [KERNEL_LOSS_HELD_LOCKS] = LOSS_HELD_LOCKS,
    [KERNEL_LOSS_LOCK_ORDERS] = LOSS_LOCK_ORDERS,
    [KERNEL_LOSS_SKIPPED_PROBES] = LOSS_SKIPPED_PROBES,
    [KERNEL_LOSS_DAMAGED_RECORDS] = LOSS_DAMAGED_RECORDS,
};

static void destroy_departed(void *process)
{
    report_process_clear(process);
    g_free(process);
}

void reporting_init(struct session *session)
{
    session->departed = g_hash_table_new_full(NULL, NULL, NULL, destroy_departed);
}

void reporting_open_window(struct session *session, uint64_t at_ns)
{
    session->window_ns = at_ns;
    memset(session->lost, 0, sizeof session->lost);
    g_hash_table_remove_all(session->departed);
}

/* It borrows the process's names. */
static struct report_process entry_for(const struct process *process)
{
    return (struct report_process){
        .pid = process->id.pid,
        .command = process->command,
        .cgroup = process->place.cgroup,
        .container = process->place.container,
        .pod = process->place.pod,
    };
}

void reporting_remember(struct session *session, const struct process *process)
{
    if (!process->ended_ns || process->was_replaced)
        return;

    struct report_process entry = report_process_copy(entry_for(process));

    g_hash_table_insert(session->departed, GINT_TO_POINTER(entry.pid),
                        g_memdup2(&entry, sizeof entry));
}

void reporting_locate(struct finding *finding, void *session)
{
    const struct process *latest = NULL;

    each_value (const struct process, process, ((struct session *)session)->processes.processes) {
        if ((int)process->id.pid == finding->pid && (!latest || process->seen_ns > latest->seen_ns))
            latest = process;
    }
    if (!latest)
        return;
    name_set(&finding->cgroup, latest->place.cgroup);
    name_set(&finding->container, latest->place.container);
    name_set(&finding->pod, latest->place.pod);
}

static void add_process(struct report *report, GHashTable *listed, struct report_process entry)
{
    if (g_hash_table_add(listed, GINT_TO_POINTER(entry.pid))) {
        entry = report_process_copy(entry);
        g_array_append_val(report->processes, entry);
    }
}

/* A pid that was used again is in the table twice, and its latest process goes first. */
static int compare_processes(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left;
    const struct process *b = *(struct process *const *)right;

    return COMPARE(a->id.pid, b->id.pid)
               ?: COMPARE(b->ended_ns ?: UINT64_MAX, a->ended_ns ?: UINT64_MAX);
}

static void add_processes(const struct session *session, struct report *report)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) targets = g_ptr_array_new();

    each_value (struct process, process, session->processes.processes) {
        if (process->is_target && !process->was_replaced)
            g_ptr_array_add(targets, process);
    }
    g_ptr_array_sort(targets, compare_processes);
    each_item (const struct process, process, targets)
        add_process(report, listed, entry_for(process));
    each_value (const struct report_process, entry, session->departed)
        add_process(report, listed, *entry);
}

static void add_notes(const struct session *session, struct report *report)
{
    each_item (const char, note, session->notes)
        notes_add(report->notes, "%s", note);
    blind_spots_note(&session->look, report);
}

struct report *reporting_make(struct session *session, uint64_t at_ns, bool reset)
{
    struct report *report = report_create();
    uint64_t cpu_ns = process_cpu_ns();

    report->host = name_new(g_get_host_name());
    report->started_unix_ns = g_get_real_time() * NS_PER_US - (now_ns() - session->window_ns);
    report->duration_ns = at_ns - session->window_ns;
    report->profiled = !session->settings->once;
    report->threads = session->threads;
    report->cpu_ns = cpu_ns - session->window_cpu_ns;
    memcpy(report->lost, session->lost, sizeof report->lost);
    for (int i = 0; i < KERNEL_LOSS_KINDS; i++) {
        uint64_t count = capture_losses(session->capture, i);

        report->lost[kernel_losses[i]] += count - session->window_losses[i];
        session->window_losses[i] = reset ? count : session->window_losses[i];
    }
    tracker_report(session->tracker, session->window_ns, reset, report);
    profile_report(session->profile, session->window_ns, reset, report);
    holds_report(session->holds, session->window_ns, at_ns, reset, report);
    calls_report(session, reset, report);
    add_processes(session, report);
    add_notes(session, report);
    report_sort(report);
    if (reset) {
        session->window_cpu_ns = cpu_ns;
        g_ptr_array_set_size(session->notes, 0);
        reporting_open_window(session, at_ns);
    }
    return report;
}
