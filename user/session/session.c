#include <poll.h>
#include <sys/resource.h>

#include "output/escape.h"
#include "session/internal.h"
#include "util/notes.h"
#include "waits/deep.h"
#include "waits/peers.h"

#define LOOK_PERIOD_NS      (200 * NS_PER_MS)
#define FAST_LOOK_PERIOD_NS (40 * NS_PER_MS) /* while looks are measuring a wait */
#define MAX_LOOK_PERIOD_NS  (5 * NS_PER_S)
#define LOOK_COST_FACTOR    150 /* looks take this fraction of a processor, up to that period */
#define MIN_LOOK_GAP_NS     (2 * NS_PER_MS)
#define PATIENCE_NS         (50 * NS_PER_MS)
#define DRAIN_SLICE_NS      (50 * NS_PER_MS)
#define TIDY_PERIOD_NS      NS_PER_S
#define BUSY_TIDY_PERIOD_NS (5 * NS_PER_S) /* while records come faster than we take them */
#define ONCE_MIN_LOOKS      6
#define ONCE_LIMIT_NS       (2 * FATAL_AFTER_NS)

static void probe_process(struct session *session, struct process *process, bool was_running)
{
    if (session->settings->deep && process->is_target &&
        process->probed_version != process->modules_version)
        deep_note_if_blind(process, session->notes);
    probes_follow(session->probes, process, was_running);
}

static void take_process_record(struct session *session, const struct record_header *record)
{
    process_table_apply(&session->processes, record);

    struct process *process = process_table_find(&session->processes, record->process);

    if (process)
        probe_process(session, process, true);
    if (record->kind != RECORD_EXIT)
        return;
    probes_forget(session->probes, record->process.pid);
    /* Only a look can tell whether that was the last of the target. */
    if (!session->settings->cgroup && !session->settings->all)
        session->next_look_ns = MIN(session->next_look_ns, session->look.now_ns + PATIENCE_NS);
}

static void take_sample(struct session *session, const struct sample_record *sample)
{
    const struct record_header *header = &sample->header;

    if (sample->role == SAMPLE_ACQUISITION)
        sites_take_sample(process_table_get(&session->processes, header->process, header->tid),
                          sample);
    else if (sample->role == SAMPLE_CALL)
        calls_take_sample(session, sample);
    else
        contention_take_sample(session, sample);
}

static void take_record(const struct record_header *record, size_t bytes G_GNUC_UNUSED,
                        void *context)
{
    struct session *session = context;

    switch (record->kind) {
    case RECORD_SAMPLE:
        take_sample(session, (const struct sample_record *)record);
        break;
    case RECORD_LOCK_ORDER:
    case RECORD_ORDERS_RETRACTED:
        session->lost[LOSS_LOCK_ORDERS] += !orders_take_record(session->orders, record);
        break;
    case RECORD_SAFEPOINT:
    case RECORD_SAFEPOINT_STACK:
        safepoints_take_record(session->safepoints, record);
        break;
    case RECORD_RUNTIME_ERROR:
    case RECORD_ERROR_STACK:
        runtime_errors_take_record(session, record);
        break;
    default:
        take_process_record(session, record);
    }
}

static void probe_processes(struct session *session, bool were_running)
{
    each_value (struct process, process, session->processes.processes)
        probe_process(session, process, were_running);
}

/* What lost records would have told of living processes, /proc still shows. */
static void repair_mappings(struct session *session, const GArray *records)
{
    g_autoptr(GHashTable) repaired = g_hash_table_new(NULL, NULL);

    each_element (const struct thread_record, record, records) {
        struct process *process = process_table_find(&session->processes, record->process);

        if (process && !process->ended_ns && record->state != RUN_STATE_EXITED &&
            g_hash_table_add(repaired, process)) {
            process->live_tid = record->tid;
            process_read_maps(process);
        }
    }
}

/* Returns in how long another look could settle what this one left open, or UINT64_MAX. */
static uint64_t take_look(struct session *session)
{
    uint64_t interval_ns = now_ns() - MAX(session->look.now_ns, session->started_ns);
    uint64_t losses = capture_losses(session->capture, KERNEL_LOSS_PROCESS_EVENTS);
    g_autoptr(GArray) records = capture_look(session->capture, 0);
    uint64_t taken_ns = now_ns();

    /* The look's processes must be in the table, with the mappings that they had by then. */
    bool drained = capture_drain(session->capture, taken_ns + DRAIN_SLICE_NS);

    if (losses != session->repaired_losses)
        repair_mappings(session, records);
    if (drained) /* or else older records will yet undo the repair */
        session->repaired_losses = losses;
    look_update(&session->look, records, taken_ns);
    probe_processes(session, true);
    session->threads = session->look.target_threads ?: session->threads;

    uint64_t confirm_in_ns = tracker_update(session->tracker, session->look.threads, taken_ns);
    uint64_t safepoint_in_ns = safepoints_follow_look(session->safepoints);
    uint64_t tasks_in_ns = task_watch_follow_look(session->tasks);

    orders_announce(session->orders, false);
    if (!session->settings->once)
        contention_follow_look(session, interval_ns);
    if (confirm_in_ns != UINT64_MAX)
        peers_forget(session->look.peers);
    return session->look.expects_guests ? 0 : MIN(confirm_in_ns, MIN(safepoint_in_ns, tasks_in_ns));
}

/* --once looks again for as long as it takes to confirm a deadlock, and no longer. */
static void plan_once(struct session *session, uint64_t again_in_ns)
{
    uint64_t elapsed_ns = session->look.now_ns - session->started_ns;
    /* A lock wait that is still young may be part of a deadlock that formed just now. */
    uint64_t ripe_in_ns =
        elapsed_ns < FATAL_AFTER_NS ? look_time_to_ripen(&session->look, FATAL_AFTER_NS) : 0;

    session->looks++;
    if (again_in_ns == UINT64_MAX) {
        session->over = ripe_in_ns == 0;
        session->next_look_ns = now_ns() + MIN(ripe_in_ns, FAST_LOOK_PERIOD_NS);
    } else if (elapsed_ns > ONCE_LIMIT_NS && session->looks >= ONCE_MIN_LOOKS) {
        session->over = true;
        notes_add(session->notes, "Threads seemed to wait in a cycle but kept waking. Watch for a "
                                  "few seconds, without --once, to tell whether they are stuck.");
    }
}

static void look_and_plan(struct session *session)
{
    uint64_t began_ns = thread_cpu_ns();
    uint64_t again_in_ns = take_look(session);
    uint64_t cost_ns = thread_cpu_ns() - began_ns;
    /* One costly look has loaded symbols; two show the size of the target. */
    uint64_t usual_ns = MIN(cost_ns, session->look_cost_ns);
    uint64_t period_ns =
        g_hash_table_size(session->looked_waits) > 0 ? FAST_LOOK_PERIOD_NS : LOOK_PERIOD_NS;

    period_ns = CLAMP(usual_ns * LOOK_COST_FACTOR, period_ns, MAX_LOOK_PERIOD_NS);
    session->look_cost_ns = cost_ns;
    session->next_look_ns = now_ns() + MAX(MIN(period_ns, again_in_ns), MIN_LOOK_GAP_NS);
    if (session->settings->once)
        plan_once(session, again_in_ns);
}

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

static uint64_t deadline_of(const struct session *session)
{
    return session->settings->duration_ns ? session->started_ns + session->settings->duration_ns
                                          : UINT64_MAX;
}

static bool should_stop(const struct session *session)
{
    const struct settings *settings = session->settings;
    bool target_has_gone = !settings->cgroup && !settings->all && session->look.now_ns &&
                           session->look.target_threads == 0 &&
                           (!session->launch.pid || session->launch.has_ended);

    return session->over || session->interrupted || target_has_gone ||
           now_ns() >= deadline_of(session) ||
           (settings->exit_on_deadlock && tracker_has_fatal(session->tracker));
}

bool session_step(struct session *session, int timeout_ms, int wake_fd)
{
    bool drained = capture_drain(session->capture, now_ns() + DRAIN_SLICE_NS);

    session->interrupted |= signals_take(&session->signals);
    launch_poll(&session->launch);
    capture_adapt(session->capture);
    probes_keep_budget(session->probes);
    if (now_ns() >= session->next_look_ns)
        look_and_plan(session);
    if (now_ns() >= session->tidied_ns + (drained ? TIDY_PERIOD_NS : BUSY_TIDY_PERIOD_NS) ||
        (drained && capture_words_crowded(session->capture)))
        tidy(session);
    if (should_stop(session))
        return false;

    uint64_t drain_in_ns = safepoints_plan(session->safepoints);
    uint64_t now = now_ns();
    uint64_t until_ns = MIN(session->next_look_ns, deadline_of(session));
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
    session->look.capture = session->capture =
        capture_create(&capture, take_record, session, error);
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
        probe_processes(session, false);
    announce(session);
    return !settings->command || launch_release(&session->launch, error);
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
    process_table_init(&session->processes, session->notes);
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
    g_ptr_array_unref(session->notes);
    g_free(session);
}

static struct report *report_now(struct session *session, bool reset, bool last)
{
    uint64_t at_ns = now_ns();

    if (!session->settings->once) {
        contention_read_totals(session, at_ns);
        calls_read_totals(session);
        look_and_plan(session);
        capture_drain(session->capture, now_ns() + NS_PER_S);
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

static void end_command(struct session *session)
{
    g_autoptr(GArray) records = capture_look(session->capture, 0);
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(int));

    each_element (const struct thread_record, record, records) {
        if (record->flags & THREAD_TARGET && record->tid == record->process.pid)
            g_array_append_val(pids, record->tid);
    }
    launch_end(&session->launch, pids);
}

struct report *session_finish(struct session *session)
{
    capture_freeze(session->capture);

    struct report *report = report_now(session, false, true);

    if (session->launch.pid)
        end_command(session);
    return report;
}

int session_command_status(const struct session *session)
{
    return session->interrupted ? 0 : session->launch.status;
}
