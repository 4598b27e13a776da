#include "output/verdict.h"

#include "output/label.h"
#include "output/pen.h"
#include "output/sites.h"
#include "report/roster.h"
#include "util/duration.h"

#define MAX_OTHER_BOTTLENECKS 2
#define MINOR_PART            100

/* How to say a type of span: what threads spend time on, and what a cause does. */
static const struct wording {
    const char *type;
    const char *waiting;
    const char *does;
} wordings[] = {
    {SPAN_RUNNING, "computing", "computes"},
    {"spin", "spinning", "spins"},
    {"sleep", "sleeping", "sleeps"},
    {"Thread.sleep", "sleeping", "sleeps"},
    {"disk", "waiting for the disk", "waits for the disk"},
    {"network", "waiting for the network", "waits for the network"},
    {"pipe", "waiting for a pipe", "waits for a pipe"},
    {"poll", "waiting for input or output", "waits for input or output"},
    {"child", "waiting for child processes", "waits for a child process"},
    {"memory", "waiting for memory", "waits for memory"},
    {"barrier", "waiting at a barrier", "waits at a barrier"},
    {NULL, NULL, "waits"},
};

static const struct wording *wording_of(name_t type)
{
    const struct wording *wording = wordings;

    while (wording->type && g_strcmp0(wording->type, type) != 0)
        wording++;
    return wording;
}

char *verdict_site(const struct stack *stack)
{
    const struct frame *site = stack_work_site(stack);
    size_t inner = site ? site - stack->frames : 0;
    const struct stack *outer =
        stack_create(stack->frames + inner, stack->depth - inner, stack->truncated);
    char *label = sites_label(outer);

    stack_unref(outer);
    return label;
}

/* "waiting for mutex table", to follow "spent 86% of their working time". */
static char *describe_wait(const struct bottleneck *bottleneck)
{
    const char *waiting = wording_of(bottleneck->type)->waiting;

    if (bottleneck->cause.kind == CAUSE_SLOW_PEER)
        return g_strdup("waiting for a slow peer");
    if (bottleneck->cause.kind == CAUSE_STAGE)
        return g_strdup("waiting for a slow stage");
    if (waiting && bottleneck->library && !g_str_has_suffix(bottleneck->library, bottleneck->type))
        return g_strdup_printf("%s in %s", waiting, bottleneck->library);
    if (waiting)
        return g_strdup(waiting);
    /* A name with a dot or a space is of a class or a call, and the library says that better. */
    if (bottleneck->library && (!bottleneck->name || strpbrk(bottleneck->name, ". ")))
        return g_strdup_printf("waiting in %s", bottleneck->library);
    if (!bottleneck->name)
        return g_strdup_printf("waiting for %s %s",
                               strspn(bottleneck->type, "aeio") > 0 ? "an" : "a", bottleneck->type);
    if (g_ascii_strcasecmp(bottleneck->type, bottleneck->name) == 0)
        return g_strdup_printf("waiting for the %s", bottleneck->name);
    return g_strdup_printf("waiting for %s %s", bottleneck->type, bottleneck->name);
}

static char *describe_waiters(const struct bottleneck *bottleneck)
{
    g_autofree char *wait = describe_wait(bottleneck);

    return g_strdup_printf("%u thread%s spent %.0f%% of %s working time %s", bottleneck->threads,
                           plural(bottleneck->threads), 100 * bottleneck->share,
                           bottleneck->threads == 1 ? "its" : "their", wait);
}

static char *name_causer(const struct report *report, const struct bottleneck *bottleneck)
{
    const struct cause *cause = &bottleneck->cause;
    g_autoptr(GHashTable) roster = roster_create(report);
    const struct report_process *process = roster_find(roster, cause->host, cause->pid);

    if (cause->pid == bottleneck->pid && cause->host == bottleneck->host)
        return cause->thread && cause->thread != cause->command
                   ? g_strdup_printf("thread %s", cause->thread)
                   : g_strdup("another loop of the process");
    return process ? roster_name_process(process, cause->host, cause->pid)
                   : label_process(cause->command, cause->pid, cause->host);
}

static void add_cause(GArray *lines, const struct report *report,
                      const struct bottleneck *bottleneck)
{
    const struct cause *cause = &bottleneck->cause;
    g_autofree char *site = cause->stack && cause->stack->depth ? verdict_site(cause->stack) : NULL;
    const char *does = wording_of(cause->type)->does;
    double percent = 100 * cause->share;

    if (cause->kind == CAUSE_HOLDER && site)
        verdict_add_line(lines,
                         "Because of:", "%s, which %s for %.0f%% of the time that it is held", site,
                         does, percent);
    if (cause->kind == CAUSE_OTHERS && site)
        verdict_add_line(lines,
                         "Meanwhile:", "%s %s for %.0f%% of the work that they may be waiting for",
                         site, does, percent);
    if (cause->kind != CAUSE_SLOW_PEER && cause->kind != CAUSE_STAGE)
        return;

    g_autofree char *causer = name_causer(report, bottleneck);

    if (!cause->type)
        verdict_add_line(lines, "Because of:", "%s", causer);
    else
        verdict_add_line(lines, "Because of:", "%s, which %s for %.0f%% of its %s time%s%s", causer,
                         does, percent, cause->kind == CAUSE_SLOW_PEER ? "extra" : "working",
                         site ? " in " : "", site ?: "");
}

static void add_bottlenecks(GArray *lines, const struct report *report, const char *over)
{
    const struct bottleneck *first = report->bottlenecks->pdata[0];
    g_autofree char *process = label_process(first->command, first->pid, first->host);
    g_autofree char *many =
        first->processes > 1 ? g_strdup_printf(" (%u processes)", first->processes) : NULL;
    g_autofree char *waiters = describe_waiters(first);
    g_autofree char *site = verdict_site(first->waiter);
    bool has_library = first->library && !strstr(waiters, first->library);

    verdict_add_line(lines, "BOTTLENECK", "in %s%s over %s: %s", process, many ?: "", over,
                     waiters);
    verdict_add_line(lines, "Waiting in:", "%s%s%s", site, has_library ? ", which calls " : "",
                     has_library ? first->library : "");
    add_cause(lines, report, first);
    if (first->gain_at_most > 0)
        verdict_add_line(lines, "Without it:", "at most %.1f times the work",
                         first->gain_at_most + 0.049);
    for (guint i = 1; i < MIN(report->bottlenecks->len, 1 + MAX_OTHER_BOTTLENECKS); i++) {
        const struct bottleneck *other = report->bottlenecks->pdata[i];
        g_autofree char *others = describe_waiters(other);
        g_autofree char *other_site = verdict_site(other->waiter);

        verdict_add_line(lines, "Also:", "%s, at %s", others, other_site);
    }
}

static bool has_event_loop(const struct report *report)
{
    each_item (const struct team, team, report->teams) {
        each_element (const struct span, span, team->spans) {
            if (span_is(span, "poll"))
                return true;
        }
    }
    return false;
}

GArray *verdict_words(const struct report *report)
{
    GArray *lines = verdict_lines_create();
    g_autofree char *target = label_target(report);
    g_autofree char *over = g_strdup(duration_format(report->duration_ns).text);
    struct duration_text worked = duration_format(report->working_ns);
    const char *caveat =
        has_event_loop(report) ? " What an event loop's tasks await is not counted." : "";

    if (report->bottlenecks->len > 0)
        add_bottlenecks(lines, report, over);
    else if (report->workload == WORKLOAD_BUSY)
        verdict_add_line(
            lines, "BUSY",
            "in %s over %s: threads spent %.0f%% of their working time computing, or ready to. "
            "--view wall shows where.",
            target, over, percent_of(report->running_ns, report->working_ns));
    else if (report->workload == WORKLOAD_LIGHT)
        verdict_add_line(
            lines, "LIGHT LOAD",
            "in %s over %s: threads worked for %s in all, and waited for %.0f%% of "
            "that. Their other waits look like waits for work; --view wall shows them.%s",
            target, over, worked.text, 100 - percent_of(report->running_ns, report->working_ns),
            caveat);
    else if (report->workload == WORKLOAD_IDLE)
        verdict_add_line(lines, "IDLE",
                         "in %s over %s: threads worked for %s in all, and else waited for work.%s",
                         target, over, worked.text, caveat);
    return lines;
}

bool verdict_locks_are_minor(const struct report *report)
{
    return report->workload != WORKLOAD_UNKNOWN && report->locks->len > 0 &&
           total_wait(report->locks) < report->working_ns / MINOR_PART;
}
