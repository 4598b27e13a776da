/* Chooses where the threads come from. Nothing else in the session knows which source it has. */
#include "sources/procfs/source.h"
#include "session/internal.h"
#include "util/notes.h"

static void take_record(const struct record_header *record, size_t bytes, void *session)
{
    dispatch_take_record(((struct session *)session)->dispatch, record, bytes);
}

static struct source *open_capture(struct session *session, GError **error)
{
    const struct settings *settings = session->run.settings;
    struct capture_settings capture = {
        .target = TARGET_TREES,
        .cgroup_id = session->cgroup_id,
        .profiling = !settings->once,
        .spares_idle = settings->spares_idle,
        .samples_preemptions = settings->samples_preemptions,
        .deep = settings->deep,
        .has_budget = settings->budget > 0,
        .source = settings->source,
    };

    if (settings->all)
        capture.target = TARGET_ALL;
    if (settings->cgroup)
        capture.target = TARGET_CGROUP;
    session->run.capture = capture_create(&capture, take_record, session, error);
    return session->run.capture ? capture_source(session->run.capture) : NULL;
}

static struct source *open_procfs(const struct session *session, GError **error)
{
    const struct settings *settings = session->run.settings;
    struct procfs_target target = {settings->pids, session->launch.pid, settings->cgroup};

    return procfs_source_create(&target, error);
}

/* An error is the cause, a semicolon, and the remedy. */
static char *cause_of(const GError *error)
{
    return g_strndup(error->message, strcspn(error->message, ";"));
}

bool source_open(struct session *session, GError **error)
{
    const struct settings *settings = session->run.settings;
    g_autoptr(GError) refusal = NULL;

    if (settings->source == SOURCE_PROCFS) {
        if (settings->deep)
            return fail_usage(error, "--deep needs BPF, so it cannot go with --source procfs");
        session->source = open_procfs(session, error);
        return session->source != NULL;
    }
    session->source = open_capture(session, &refusal);
    if (session->source)
        return true;
    if (settings->deep)
        return fail(error, "--deep needs BPF, and %s", refusal->message);
    if (settings->source != SOURCE_AUTO || settings->needs_bpf)
        return fail(error, "%s", refusal->message);
    session->bpf_obstacle = cause_of(refusal);
    session->source = open_procfs(session, error);
    return session->source != NULL;
}

void source_note_limits(const struct session *session, struct report *report)
{
    g_autoptr(GString) how = g_string_new("Read from /proc");

    if (session->run.capture)
        return;
    if (session->bpf_obstacle)
        g_string_append_printf(how, ", since %s", session->bpf_obstacle);
    if (report->estimated) {
        g_string_append(how, ", so waiting is an estimate from the waits that looks caught");
        name_set(&report->source, "procfs");
    }
    notes_add(
        report->notes,
        "%s. Without BPF, lockbpf misses %s%sarmed timers and other users' "
        "processes.",
        how->str, session->source->catch_runner ? "" : "the native frames of running threads, ",
        report->profiled
            ? "idle time, the time in CUDA calls, short safepoints, errors that a runtime raises, "
            : "");
    if (session->source->lacks_clock)
        notes_add(report->notes,
                  "Some times count only from when lockbpf came. To read earlier ones it needs "
                  "/proc/PID/sched, and to be allowed on the thread's processor.");
}

bool source_find_targets(struct session *session, GError **error)
{
    const struct settings *settings = session->run.settings;
    g_autoptr(GArray) command_pid = g_array_new(false, false, sizeof(int));

    g_array_append_val(command_pid, session->launch.pid);
    return !session->run.capture ||
           capture_find_targets(session->run.capture,
                                settings->command ? command_pid : settings->pids, error);
}

void source_close(struct session *session)
{
    if (session->run.capture)
        capture_destroy(session->run.capture);
    else if (session->source)
        session->source->destroy(session->source);
    g_free(session->bpf_obstacle);
}
