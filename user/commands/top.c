/* `lockbpf top TARGET`: a live view of the bottleneck and the locks. */
#include "commands/command.h"
#include "commands/outputs.h"
#include "commands/screen.h"
#include "commands/tracing.h"
#include "session/session.h"

#define STEP_MS 100

struct top {
    struct settings settings;
    struct outputs outputs;
    uint64_t interval_ns;
    struct top_view view;
    bool stale; /* the screen no longer shows the view */
};

static void on_finding(const struct finding *finding, void *context)
{
    struct top *top = context;

    top_view_alert(&top->view, finding);
    top->stale = true;
}

/* False to quit. */
static bool take_keys(struct top *top, struct screen *screen)
{
    for (gunichar key; (key = screen_key(screen));) {
        if (!top_view_press(&top->view, key))
            return false;
        top->stale = true;
    }
    return true;
}

static void show(struct top *top, struct screen *screen, struct session *session)
{
    uint64_t due_ns = 0;

    do {
        if (now_ns() >= due_ns && !top->view.paused) {
            top_view_update(&top->view, session_report(session));
            due_ns = now_ns() + top->interval_ns;
            top->stale = true;
        }
        if (top->view.page == PAGE_THREADS && !top->view.snapshot) {
            top->view.snapshot = session_report(session);
            session_add_snapshot(session, top->view.snapshot);
        }
        if (top->stale)
            screen_draw(screen, &top->view);
        top->stale = false;
    } while (session_step(session, STEP_MS, screen_input(screen)) && take_keys(top, screen));
}

/* Closes `screen`. Returns the last report, or NULL. */
static struct report *trace(struct top *top, struct screen *screen, int *status, GError **error)
{
    top->settings.reads_arguments = !top->outputs.omits_arguments;

    struct session *session = session_start(&top->settings, on_finding, top, error);
    struct report *report = NULL;

    if (session && screen_start(screen, error)) {
        show(top, screen, session);
        report = tracing_finish(session, status, error);
    } else if (session) {
        report_destroy(session_finish(session)); /* a COMMAND is running already */
    }
    screen_close(screen);
    if (session)
        session_destroy(session);
    return report;
}

static int run_top(void *arguments, const struct operands *operands, GError **error)
{
    struct top *top = arguments;
    int status = STATUS_ERROR;

    if (!tracing_choose_target(&top->settings, operands, error) ||
        !outputs_open(&top->outputs, error))
        return status;

    top->settings.ends_with_snapshot = top->outputs.options.threads;

    struct screen *screen = screen_open(error);

    if (!screen)
        return status;
    /* Always ask for colour codes: screen.c maps them to attributes and applies NO_COLOR. */
    top_view_init(&top->view,
                  &(struct render_options){.colour = true,
                                           .threads = true,
                                           .full_stacks = top->outputs.options.full_stacks});

    g_autoptr(Report) report = trace(top, screen, &status, error);

    top_view_deinit(&top->view);
    if (!report)
        return status;
    outputs_write_with_text(&top->outputs, report, error);
    return outputs_status(status, error);
}

static const struct option_spec top_specs[] = {
    {0, "refresh", "T", option_duration, offsetof(struct top, interval_ns),
     .help = "update the screen every T", .initial = "1s"},
    {0},
};

static const struct option_group top_options = {.options = top_specs};

static const struct option_use top_uses[] = {
    {&target_options, offsetof(struct top, settings)},
    {&tracing_options, offsetof(struct top, settings)},
    {&top_options, 0},
    {&output_options, offsetof(struct top, outputs)},
    {0},
};

const struct command top_command = {
    .name = "top",
    .usage = "TARGET",
    .summary = "a live view of the bottleneck and locks",
    .epilogue =
        "Examples:\n"
        "  sudo lockbpf top -p 4242\n"
        "  sudo lockbpf top --flamegraph locks.svg -- ./server\n"
        "\n"
        "Press ? for the keys. Outputs are written, and a COMMAND is ended, when you quit.\n"
        "The exit status is then 143, as the COMMAND was cut short.\n",
    .options = top_uses,
    .size = sizeof(struct top),
    .run = run_top,
};
