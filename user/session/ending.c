/* When a run ends, what then becomes of its COMMAND, and which exit status tells of that. */
#include <unistd.h>

#include "session/internal.h"
#include "util/duration.h"
#include "util/say.h"

#define GRACE_NS       (3 * NS_PER_S)
#define ROUND_GAP_US   10000
#define MAX_TREE_DEPTH (1 << 22) /* as many pids as the kernel has */

/* One that is younger than the last look is in no table. */
static bool is_our_descendant(const struct session *session, int pid)
{
    struct system *system = session->source->system;

    for (int i = 0; i < MAX_TREE_DEPTH && pid > 0; i++) {
        pid = system->status_of(system, pid).parent;
        if (pid == getpid())
            return true;
    }
    return false;
}

static bool is_part_of_command(struct session *session, int pid)
{
    if (!session->launch.pid)
        return false;
    /* The record of the sender's fork may still be in the ring. */
    run_drain(&session->run, RING_SLICE_NS);
    if (!session->run.capture && is_our_descendant(session, pid))
        return true;
    each_value (const struct process, process, session->run.look.processes.processes) {
        if ((int)process->id.pid == pid && process->is_target)
            return true;
    }
    return false;
}

/* A script that cleans up with `kill 0` hits us too, as we share its process group. */
static void take_signals(struct session *session)
{
    struct stop_request request;

    while (!session->stop.signal && signals_next(&session->signals, &request)) {
        if (!is_part_of_command(session, request.sender))
            session->stop = request;
    }
}

static bool timeout_comes_first(const struct settings *settings)
{
    return settings->timeout_ns &&
           (!settings->duration_ns || settings->timeout_ns <= settings->duration_ns);
}

uint64_t ending_deadline(const struct session *session)
{
    const struct settings *settings = session->run.settings;
    uint64_t limit_ns = settings->duration_ns;

    if (timeout_comes_first(settings))
        limit_ns = settings->timeout_ns;
    return limit_ns ? session->run.started_ns + limit_ns : UINT64_MAX;
}

/* A COMMAND that ended by itself in the last moment has not timed out. */
static bool has_timed_out(const struct session *session)
{
    return session->is_out_of_time && timeout_comes_first(session->run.settings) &&
           (!session->launch.pid || session->launch.was_signalled);
}

static bool exits_on_hang(const struct session *session)
{
    return session->run.settings->exit_on_hang && session->hangs &&
           hangs_are_raised(session->hangs);
}

bool session_was_terminated(const struct session *session)
{
    const struct launch *launch = &session->launch;
    bool died_of_it =
        launch->has_ended && !launch->was_signalled && launch->status == STATUS_OF_SIGNAL(SIGTERM);

    return session->standby.next_ns && (session->stop.signal == SIGTERM || died_of_it);
}

bool session_was_forced(const struct session *session)
{
    return session_was_terminated(session) || exits_on_hang(session) ||
           (session->is_out_of_time && timeout_comes_first(session->run.settings));
}

static bool target_is_out_of_sight(const struct session *session)
{
    const struct settings *settings = session->run.settings;

    /* Our own trouble is no reason to end a COMMAND. */
    if (session->launch.pid && !session->launch.has_ended)
        return false;
    if (session->looks.error)
        return looks_are_hopeless(session);
    return !settings->cgroup && !settings->all && session->run.look.target_threads == 0;
}

bool ending_is_due(struct session *session)
{
    bool had_ended = session->launch.has_ended;

    /* In this order, so that a signal to the group is not missed for having ended the COMMAND. */
    launch_poll(&session->launch);
    session->run.command.pid = session->launch.pid;
    session->run.command.has_ended = session->launch.has_ended;
    session->run.command.status = session->launch.status;
    if (session->launch.has_ended && !had_ended && !session->run.capture)
        session->run.next_look_ns = 0; /* no record tells of that */
    take_signals(session);
    session->is_out_of_time = now_ns() >= ending_deadline(session);
    return session->looks.are_enough || session->stop.signal || session->is_out_of_time ||
           target_is_out_of_sight(session) || exits_on_hang(session) ||
           (session->run.settings->exit_on_deadlock && tracker_has_fatal(session->run.tracker));
}

/* Fills `pids` with what still runs of the COMMAND. Returns whether that is sure to be all. */
static bool list_survivors(struct session *session, GArray *pids)
{
    g_autoptr(GArray) states = session->source->read_threads(session->source, NULL);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    struct launch *launch = &session->launch;

    launch_poll(launch);
    if (!launch->has_ended) {
        g_hash_table_add(listed, GINT_TO_POINTER(launch->pid));
        g_array_append_val(pids, launch->pid);
    }
    if (!states)
        return false;
    each_element (const struct thread_state, state, states) {
        int pid = state->process.pid;

        if (state->flags & THREAD_TARGET && state->run != RUN_STATE_EXITED &&
            g_hash_table_add(listed, GINT_TO_POINTER(pid)))
            g_array_append_val(pids, pid);
    }
    return true;
}

/*
 * A process may fork as it is being ended, so this goes round until a look finds nobody. A round
 * lasts until those that it signalled have gone, which lets a handler's helpers do their work.
 * Returns whether nobody is left.
 */
static bool signal_until_gone(struct session *session, int signal, bool *found_any)
{
    uint64_t deadline_ns = now_ns() + GRACE_NS;

    while (now_ns() < deadline_ns) {
        g_autoptr(GArray) pids = g_array_new(false, false, sizeof(int));

        if (list_survivors(session, pids) && pids->len == 0)
            return true;
        *found_any |= pids->len > 0;
        launch_signal(&session->launch, pids, signal, deadline_ns);
        g_usleep(ROUND_GAP_US);
    }
    return false;
}

void ending_stop_command(struct session *session)
{
    struct launch *launch = &session->launch;
    g_autofree char *name = target_describe(session->run.settings, launch->pid);
    bool is_quiet = session->run.settings->is_quiet;
    bool found_any = false;

    /* The COMMAND has had the Ctrl-C too, and a SIGTERM would break into its handling of that. */
    if (session->stop.is_from_terminal)
        launch_await(launch, now_ns() + GRACE_NS);

    bool are_gone = signal_until_gone(session, SIGTERM, &found_any) ||
                    signal_until_gone(session, SIGKILL, &found_any);

    if (has_timed_out(session))
        say("timed out after %s, and ended the COMMAND, %s",
            duration_format(session->run.settings->timeout_ns).text, name);
    else if (launch->was_signalled && exits_on_hang(session))
        say("ended the COMMAND, %s, which hung", name);
    else if (launch->was_signalled && (!is_quiet || session_status(session) != 0))
        say("ended the COMMAND, %s, which was still running", name);
    else if (found_any && !is_quiet)
        say("ended what the COMMAND, %s, had left running", name);
    if (!are_gone)
        say("some processes of the COMMAND may still be running");
}

bool session_check_sight(const struct session *session, GError **error)
{
    bool has_seen_enough = !session->run.settings->once && session->run.look.now_ns;

    if (!session->looks.error || (has_seen_enough && !looks_are_hopeless(session)))
        return true;
    return fail(error, "%s; try `lockbpf doctor`", session->looks.error->message);
}

int session_stop_signal(const struct session *session)
{
    return session->stop.signal;
}

int session_status(const struct session *session)
{
    const struct settings *settings = session->run.settings;
    const struct launch *launch = &session->launch;
    int signal = session->stop.signal;
    bool owes_verdict =
        settings->exit_on_deadlock || (settings->once && !session->looks.are_enough);

    if (signal && owes_verdict)
        return STATUS_OF_SIGNAL(signal);
    if (!signal && (has_timed_out(session) || exits_on_hang(session)))
        return STATUS_TIMED_OUT;
    if (!launch->pid)
        return 0;
    if (!launch->was_signalled && launch->status != 0)
        return launch->status;
    if (signal)
        return STATUS_OF_SIGNAL(signal);
    if (launch->was_signalled && !session->is_out_of_time)
        return STATUS_OF_SIGNAL(SIGTERM);
    return 0;
}
