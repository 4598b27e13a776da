/* Chooses where the threads come from. Nothing else in the session knows which source it has. */
#include "session/internal.h"

static void take_record(const struct record_header *record, size_t bytes, void *session)
{
    collectors_take_record(((struct session *)session)->collectors, record, bytes);
}

static struct source *open_capture(struct session *session, GError **error)
{
    const struct settings *settings = session->run.settings;
    struct capture_settings capture = {
        .target = TARGET_TREES,
        .cgroup_id = session->cgroup_id,
        .profiling = !settings->once,
        .spares_idle = settings->spares_idle,
        .deep = settings->deep,
    };

    if (settings->all)
        capture.target = TARGET_ALL;
    if (settings->cgroup)
        capture.target = TARGET_CGROUP;
    session->run.capture = capture_create(&capture, take_record, session, error);
    return session->run.capture ? capture_source(session->run.capture) : NULL;
}

bool source_open(struct session *session, GError **error)
{
    session->source = open_capture(session, error);
    return session->source != NULL;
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
}
