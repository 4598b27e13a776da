#include <poll.h>
#include <sys/resource.h>

#include "runtimes/hotspot/hotspot.h"
#include "runtimes/julia/build.h"
#include "session/internal.h"
#include "util/escape.h"
#include "util/notes.h"

static const struct code_reader *const code_readers[] = {&julia_code_reader, &hotspot_code_reader,
                                                         NULL};

#define TIDY_PERIOD_NS      NS_PER_S
#define BUSY_TIDY_PERIOD_NS (5 * NS_PER_S) /* while records come faster than we take them */
/* A record left after this is lost, and one stack can take seconds of loading debug information. */
#define LAST_DRAIN_NS (10 * NS_PER_S)

static gboolean has_ended_before(void *key G_GNUC_UNUSED, void *value, void *time_ns)
{
    const struct process *process = value;

    return process->ended_ns && process->ended_ns < *(uint64_t *)time_ns;
}

/* It has left the target, or the record of its exit or exec was lost. */
static void end_unannounced(struct session *session, struct process *process)
{
    process->ended_ns = session->tidied_ns;
    if (!look_threads_of(&session->look, process->id.pid))
        probes_forget(session->probes, process->id.pid);
}

/* Frees what belongs to processes that have gone, once their last samples have come in. */
static void tidy(struct session *session)
{
    uint64_t before_ns = MIN(session->tidied_ns, session->look.now_ns);
    bool any_ended = false;

    session->tidied_ns = now_ns();
    each_value (struct process, process, session->processes.processes) {
        if (!process->ended_ns && process->seen_ns < session->look.now_ns)
            end_unannounced(session, process);
        if (process->seen_ns >= session->look.now_ns && process->ended_ns)
            process->ended_ns = session->tidied_ns; /* a sighting still points to it */
        any_ended |= has_ended_before(NULL, process, &before_ns);
    }
    holds_collect(session->holds);
    if (any_ended || capture_words_crowded(session->capture))
        contention_settle(session, before_ns);
    if (any_ended)
        calls_settle(session, before_ns);
    g_hash_table_foreach_remove(session->processes.processes, has_ended_before, &before_ns);
    image_cache_sweep(session->processes.images);
}

bool session_step(struct session *session, int timeout_ms, int wake_fd)
{
    bool drained = capture_drain(session->capture, now_ns() + RING_SLICE_NS);

    target_follow_cgroup(session);
    capture_adapt(session->capture);
    probes_keep_budget(session->probes);
    if (now_ns() >= session->next_look_ns)
        looks_take_and_plan(session);
    if (now_ns() >= session->tidied_ns + (drained ? TIDY_PERIOD_NS : BUSY_TIDY_PERIOD_NS) ||
        (drained && capture_words_crowded(session->capture)))
        tidy(session);
    if (ending_is_due(session))
        return false;

    uint64_t drain_in_ns = safepoints_plan(session->safepoints);
    uint64_t now = now_ns();
    uint64_t until_ns = MIN(session->next_look_ns, ending_deadline(session));
    uint64_t sleep_ns = MIN(until_ns - MIN(now, until_ns), MIN(drain_in_ns, SAMPLER_PERIOD_NS));
    struct pollfd sources[] = {
        {.fd = capture_fd(session->capture), .events = POLLIN},
        {.fd = session->signals.fd, .events = POLLIN},
        {.fd = wake_fd, .events = POLLIN},
    };

    poll(sources, G_N_ELEMENTS(sources),
         drained ? MIN(timeout_ms, (int)((sleep_ns + NS_PER_MS - 1) / NS_PER_MS)) : 0);
    return true;
}

/* Each mapped file of each target takes a descriptor. */
static void allow_more_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void announce(const struct session *session)
{
    g_autofree char *target = target_describe(session->settings, session->launch.pid);
    g_autoptr(GString) line = g_string_new("lockbpf: watching ");

    escape_append(line, target);
    if (!session->settings->once && !session->settings->duration_ns && !session->launch.pid)
        g_string_append(line, "; Ctrl-C to stop");
    fprintf(stderr, "%s\n", line->str);
}

static bool start(struct session *session, GError **error)
{
    const struct settings *settings = session->settings;
    g_autoptr(GArray) command_pid = g_array_new(false, false, sizeof(int));
    struct capture_settings capture;

    if (!target_check(settings, &capture, error) || !signals_init(&session->signals, error))
        return false;
    if (settings->command &&
        !launch_hold(&session->launch, settings->command, &session->signals.original_mask, error))
        return false;
    allow_more_files();
    session->cgroup_id = capture.cgroup_id;
    session->look.capture = session->capture =
        capture_create(&capture, records_take, session, error);
    if (!session->capture)
        return false;
    session->started_ns = session->tidied_ns = now_ns();
    reporting_open_window(session, session->started_ns);
    g_array_append_val(command_pid, session->launch.pid);
    if (!capture_find_targets(session->capture, settings->command ? command_pid : settings->pids,
                              error))
        return false;

    /* The files of a running target are opened before anybody is told that it may go on. */
    g_autoptr(GArray) records = capture_look(session->capture, 0);

    each_element (const struct thread_record, record, records) {
        if (record->state != RUN_STATE_EXITED)
            process_see(process_table_get(&session->processes, record->process, record->tid),
                        record, now_ns());
    }
    session->probes =
        probes_create(settings, session->capture, &session->processes, session->notes);
    if (settings->command)
        probes_prepare(session->probes, session->launch.pid, settings->command[0]);
    else
        records_probe_processes(session, false);
    announce(session);
    if (!settings->command)
        return true;
    /* The time that it was held for its probes is not the COMMAND's. */
    session->started_ns = now_ns();
    reporting_open_window(session, session->started_ns);
    return launch_release(&session->launch, error);
}

struct session *session_start(const struct settings *settings, finding_listener *listener,
                              void *context, GError **error)
{
    struct session *session = g_new0(struct session, 1);
    struct tracker_settings tracking = {settings->stall_ns, portraitist_of(session), listener,
                                        context, reporting_locate};

    session->settings = settings;
    session->notes = notes_create();
    session->signals.fd = session->launch.socket = -1;
    session->tracker = tracker_create(&tracking);
    process_table_init(&session->processes, code_readers, session->notes);
    image_cache_limit_lines(session->processes.images, settings->max_debug_bytes);
    look_init(&session->look, NULL, &session->processes, session->notes,
              settings->once ? 0 : MIN(settings->stall_ns, PATIENCE_NS));
    session->look.spares_idle = settings->spares_idle;
    session->holds = holds_create(&session->look);
    session->orders = orders_create(&session->look, session->tracker);
    session->safepoints = safepoints_create(session);
    session->tasks = task_watch_create(session);
    contention_init(session);
    session->calls = calls_create();
    reporting_init(session);
    if (start(session, error))
        return session;
    session_destroy(session);
    return NULL;
}

void session_destroy(struct session *session)
{
    g_clear_pointer(&session->probes, probes_destroy);
    capture_destroy(session->capture);
    launch_deinit(&session->launch);
    signals_deinit(&session->signals);
    g_hash_table_unref(session->departed);
    g_hash_table_unref(session->looked_waits);
    g_hash_table_unref(session->calls);
    task_watch_destroy(session->tasks);
    safepoints_destroy(session->safepoints);
    orders_destroy(session->orders);
    holds_destroy(session->holds);
    profile_destroy(session->profile);
    tracker_destroy(session->tracker);
    look_deinit(&session->look);
    process_table_deinit(&session->processes);
    g_clear_error(&session->look_error);
    g_ptr_array_unref(session->notes);
    g_free(session);
}

static struct report *report_now(struct session *session, bool reset, bool last)
{
    uint64_t at_ns = now_ns();

    if (!session->settings->once) {
        contention_read_totals(session, at_ns);
        calls_read_totals(session);
        looks_take_and_plan(session);
        capture_drain(session->capture, now_ns() + (last ? LAST_DRAIN_NS : NS_PER_S));
        contention_read_open_waits(session, at_ns);
        calls_read_open(session, at_ns);
        safepoints_read_open_waits(session->safepoints, at_ns);
    }
    orders_announce(session->orders, last);
    return reporting_make(session, at_ns, reset);
}

struct report *session_report(struct session *session)
{
    return report_now(session, false, false);
}

struct report *session_report_and_reset(struct session *session)
{
    return report_now(session, true, false);
}

struct report *session_finish(struct session *session)
{
    capture_freeze(session->capture);

    struct report *report = report_now(session, false, true);

    if (session->launch.pid)
        ending_stop_command(session);
    return report;
}
