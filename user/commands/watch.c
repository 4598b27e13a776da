/* `lockbpf TARGET`: findings as they happen, then the summary. */
#include "commands/command.h"
#include "commands/outputs.h"
#include "commands/terminal.h"
#include "commands/tracing.h"
#include "output/commentary.h"
#include "session/core.h"
#include "session/session.h"

#define STEP_MS 200

struct watch {
    struct settings settings;
    struct outputs outputs;
    struct progress progress;
    struct commentary commentary;
    GError *text_error; /* the first failure to print */
};

static void print(struct watch *watch, GString *text)
{
    progress_hide(&watch->progress);
    if (!watch->text_error)
        destination_write(watch->outputs.text, text, &watch->text_error);
    g_string_free(text, true);
}

static void on_finding(const struct finding *finding, void *context)
{
    struct watch *watch = context;

    print(watch, commentary_on(&watch->commentary, finding));
}

static struct summary_form form_for(const struct watch *watch, const struct session *session)
{
    bool is_quiet = watch->settings.is_quiet;

    return (struct summary_form){
        .is_brief = watch->outputs.stdout_taken || is_quiet,
        .omits_caveats = is_quiet && !session_was_forced(session),
        .ends_with_threads =
            is_quiet ? session_was_forced(session) : session_was_terminated(session),
    };
}

static void conclude(struct watch *watch, struct report *report, struct summary_form form,
                     GError **error)
{
    if (watch->settings.once) {
        outputs_write_with_text(&watch->outputs, report, error);
        return;
    }
    print(watch, commentary_finish(&watch->commentary, report, form));
    if (outputs_write(&watch->outputs, report, error) && watch->text_error)
        g_propagate_error(error, g_steal_pointer(&watch->text_error));
}

static int trace(struct watch *watch, GError **error)
{
    const struct settings *settings = &watch->settings;
    struct session *session =
        session_start(settings, settings->once ? NULL : on_finding, watch, error);
    uint64_t started_ns = now_ns();

    if (!session)
        return STATUS_ERROR;
    session_keep_standby(session);
    while (session_step(session, STEP_MS, -1)) {
        /* A COMMAND shares the terminal, and the line would garble what it prints. */
        if (settings->duration_ns && !settings->command && !settings->is_quiet)
            progress_show(&watch->progress, now_ns() - started_ns, settings->duration_ns);
    }
    progress_hide(&watch->progress);

    int status = STATUS_ERROR;
    g_autoptr(Report) report = tracing_finish(session, &status, error);

    if (report) {
        conclude(watch, report, form_for(watch, session), error);
        status = outputs_status(status, error);
    }
    session_destroy(session);
    return status;
}

static int examine(struct watch *watch, GError **error)
{
    g_autoptr(Report) report = core_examine(&watch->settings, error);

    if (!report)
        return STATUS_ERROR;
    outputs_write_with_text(&watch->outputs, report, error);
    return outputs_status(report_is_fatal(report) ? STATUS_HUNG : STATUS_FINE, error);
}

static bool check_once(const struct settings *settings, GError **error)
{
    const char *conflict = NULL;

    if (settings->command)
        conflict = "a COMMAND, which has not begun to wait";
    else if (settings->duration_ns)
        conflict = "--duration";
    else if (settings->timeout_ns)
        conflict = "--timeout";
    else if (settings->deep)
        conflict = "--deep, which must watch locks being taken";
    else if (settings->core && settings->source != SOURCE_AUTO)
        conflict = "--source";
    else if (settings->exit_on_hang)
        conflict = "--exit-on-hang";
    else if (settings->is_quiet)
        conflict = "--quiet, which would hide the answer";
    if (settings->exit_on_hang && !settings->hang_ns)
        return fail_usage(error, "--hang 0 finds no hang, so it cannot go with --exit-on-hang");
    if (settings->core && conflict)
        return fail_usage(error, "a core is one instant, so --core cannot go with %s", conflict);
    if (settings->once && conflict)
        return fail_usage(error, "--once takes one look, so it cannot go with %s; drop one",
                          conflict);
    return true;
}

static int run_watch(void *arguments, const struct operands *operands, GError **error)
{
    struct watch *watch = arguments;

    if (!tracing_choose_target(&watch->settings, operands, error) ||
        !check_once(&watch->settings, error) || !outputs_open(&watch->outputs, error))
        return STATUS_ERROR;
    watch->settings.reads_arguments = !watch->outputs.omits_arguments;
    if (watch->settings.core)
        return examine(watch, error);
    watch->settings.ends_with_snapshot =
        watch->settings.once || watch->settings.timeout_ns || watch->outputs.options.threads;
    watch->settings.exit_on_deadlock |= watch->settings.exit_on_hang;
    watch->settings.samples_preemptions = watch->outputs.options.view == VIEW_ALL;
    watch->settings.samples_running = watch->outputs.options.view == VIEW_WALL;
    commentary_init(&watch->commentary, &watch->outputs.options);

    int status = trace(watch, error);

    commentary_deinit(&watch->commentary);
    g_clear_error(&watch->text_error);
    return status;
}

static const struct option_spec watch_specs[] = {
    {0, "once", NULL, option_flag, offsetof(struct settings, once),
     .help = "look at what every thread is doing now, and exit"},
    {0, "timeout", "T", option_duration, offsetof(struct settings, timeout_ns),
     .help = "after T, show the threads, end a COMMAND and exit 124"},
    {0, "exit-on-deadlock", NULL, option_flag, offsetof(struct settings, exit_on_deadlock),
     .help = "stop at the first deadlock or abandoned lock"},
    {0, "exit-on-hang", NULL, option_flag, offsetof(struct settings, exit_on_hang),
     .help = "stop at those or at a hang, which exits 124"},
    {0, "quiet", NULL, option_flag, offsetof(struct settings, is_quiet),
     .help = "print only findings, errors and a forced end"},
    {0},
};

static const struct option_group watch_options = {.options = watch_specs};

static const struct option_use watch_uses[] = {
    {&target_options, offsetof(struct watch, settings)},
    {&core_options, offsetof(struct watch, settings)},
    {&tracing_options, offsetof(struct watch, settings)},
    {&watch_options, offsetof(struct watch, settings)},
    {&output_options, offsetof(struct watch, outputs)},
    {0},
};

const struct command watch_command = {
    .usage = "TARGET [OPTIONS]",
    .summary = "findings as they happen, then a summary",
    .epilogue = "Examples:\n"
                "  sudo lockbpf -p 4242 --once                  why is it stuck?\n"
                "  sudo lockbpf -p 4242 -d 10                   why is it slow?\n"
                "  sudo lockbpf --exit-on-hang -- ./tests       fail with the cause if it hangs\n"
                "  sudo lockbpf --timeout 10m -- make check     if it hangs, show where\n"
                "  lockbpf --core core.4242                     why was it stuck?\n"
                "\n"
                "Without sudo it reads /proc: your own processes, with contention estimated.\n"
                "\n"
                "Exit status: 0 fine, 1 error, 2 usage, 3 a deadlock or an abandoned lock.\n"
                "Otherwise --timeout and --exit-on-hang give 124, and a COMMAND passes on its\n"
                "own status. One that is cut short gives 128 + the signal (130 for Ctrl-C), or 0\n"
                "if -d ended it.\n",
    .options = watch_uses,
    .size = sizeof(struct watch),
    .run = run_watch,
};
