/* `lockbpf TARGET`: findings as they happen, then the summary. */
#include "commands/command.h"
#include "commands/outputs.h"
#include "commands/terminal.h"
#include "commands/tracing.h"
#include "output/text.h"
#include "session/session.h"

#define STEP_MS 200

struct watch {
    struct settings settings;
    struct outputs outputs;
    struct progress progress;
    GPtrArray *printed; /* of struct finding: those that were printed in full */
    GError *text_error; /* the first failure to print */
};

static void print(struct watch *watch, GString *text)
{
    progress_hide(&watch->progress);
    if (!watch->text_error)
        destination_write(watch->outputs.text, text, &watch->text_error);
}

static gboolean is_same_finding(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;

    return a->threads == b->threads ||
           (a->kind == b->kind && a->pid == b->pid && a->summary == b->summary);
}

static bool was_printed(const struct watch *watch, const struct finding *finding)
{
    return g_ptr_array_find_with_equal_func(watch->printed, finding, is_same_finding, NULL);
}

/* In full the first time, and in brief after that. */
static void describe(struct watch *watch, struct pen *pen, const struct finding *finding)
{
    if (was_printed(watch, finding)) {
        text_recap(pen, finding);
        return;
    }
    text_finding(pen, finding);
    pen_paragraph(pen);
    g_ptr_array_add(watch->printed, finding_ref(finding));
}

static void on_finding(const struct finding *finding, void *context)
{
    struct watch *watch = context;
    g_autoptr(GString) text = g_string_new(watch->printed->len == 0 ? "\n" : "");
    struct pen pen = pen_on(text, &watch->outputs.options);

    describe(watch, &pen, finding);
    print(watch, text);
}

static void print_ending(struct watch *watch, const struct report *report)
{
    bool brief = watch->outputs.stdout_taken;
    g_autoptr(GString) text = g_string_new(NULL);
    struct pen pen = pen_on(text, &watch->outputs.options);

    each_item (const struct finding, finding, report->findings) {
        if (!brief || (!watch->settings.once && !was_printed(watch, finding)))
            describe(watch, &pen, finding);
    }
    if (brief)
        text_caveats(&pen, report);
    else
        text_summary(&pen, report);
    if (g_str_has_suffix(text->str, "\n\n"))
        g_string_truncate(text, text->len - 1);
    if (text->len > 0 && watch->printed->len == 0 && !watch->settings.once)
        g_string_prepend_c(text, '\n');
    print(watch, text);
}

static int trace(struct watch *watch, GError **error)
{
    const struct settings *settings = &watch->settings;
    struct session *session =
        session_start(settings, settings->once ? NULL : on_finding, watch, error);
    uint64_t started_ns = now_ns();

    if (!session)
        return STATUS_ERROR;
    while (session_step(session, STEP_MS, -1)) {
        /* A COMMAND shares the terminal, and the line would garble what it prints. */
        if (settings->duration_ns && !settings->command)
            progress_show(&watch->progress, now_ns() - started_ns, settings->duration_ns);
    }
    progress_hide(&watch->progress);

    g_autoptr(Report) report = session_finish(session);
    int status = report_is_fatal(report) ? STATUS_HUNG : session_command_status(session);

    print_ending(watch, report);
    if (outputs_write(&watch->outputs, report, error) && watch->text_error)
        g_propagate_error(error, g_steal_pointer(&watch->text_error));
    session_destroy(session);
    return status;
}

static bool check_once(const struct settings *settings, GError **error)
{
    const char *conflict = settings->command       ? "a COMMAND, which has not begun to wait"
                           : settings->duration_ns ? "--duration"
                           : settings->deep        ? "--deep, which must watch locks being taken"
                                                   : NULL;

    if (settings->once && conflict)
        return fail_usage(error, "--once takes one look, so it cannot go with %s; drop one",
                          conflict);
    return true;
}

static int run_watch(void *arguments, const struct operands *operands, GError **error)
{
    struct watch *watch = arguments;
    g_autoptr(GPtrArray) printed = g_ptr_array_new_with_free_func((GDestroyNotify)finding_unref);

    if (!tracing_choose_target(&watch->settings, operands, error) ||
        !check_once(&watch->settings, error) || !outputs_open(&watch->outputs, error))
        return STATUS_ERROR;
    watch->printed = printed;

    int status = trace(watch, error);

    g_clear_error(&watch->text_error);
    return status;
}

static const struct option_spec watch_specs[] = {
    {0, "once", NULL, option_flag, offsetof(struct settings, once),
     .help = "look at what is blocked now, report and exit"},
    {0, "exit-on-deadlock", NULL, option_flag, offsetof(struct settings, exit_on_deadlock),
     .help = "stop at the first deadlock or abandoned lock"},
    {0},
};

static const struct option_group watch_options = {.options = watch_specs};

static const struct option_use watch_uses[] = {
    {&target_options, offsetof(struct watch, settings)},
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
                "  sudo lockbpf -p 4242 -d 10                   which locks cost it time?\n"
                "  sudo lockbpf --exit-on-deadlock -- ./tests   fail at once instead of hanging\n"
                "\n"
                "Exit status: 0 fine, 1 error, 2 usage, 3 a deadlock or an abandoned lock.\n"
                "A COMMAND that ends by itself with no such finding passes on its own status.\n",
    .options = watch_uses,
    .size = sizeof(struct watch),
    .run = run_watch,
};
