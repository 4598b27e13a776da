/* The text's ranking of locks, with their waiters and holders. */
#include "output/figure.h"
#include "output/label.h"
#include "output/sites.h"
#include "output/text.h"
#include "output/text_parts.h"
#include "output/verdict.h"
#include "util/duration.h"

#define MAX_LOCKS     10
#define MAX_IDLE      3
#define MAX_OTHERS    8
#define MAX_SITES     3
#define NOTABLE_SHARE 10.0 /* per cent, for a site after the first */
#define MINOR_SHARE   1.0  /* per cent, below which a lock shows one site of each role */
#define QUEUED_SHARE  25.0 /* per cent in the run queue, from which a lock says so */
#define NARROWEST     20
#define WIDEST        44

static void print_sites(struct pen *pen, const char *role, const GArray *blames, uint64_t total_ns,
                        guint most)
{
    g_autoptr(GPtrArray) sites = sites_rank(blames);
    guint shown = 0;

    each_item (const struct site_time, site, sites) {
        double share = percent_of(site->wait_ns, total_ns);

        if (shown >= most || (shown > 0 && share < NOTABLE_SHARE))
            break;
        pen_print(pen, STYLE_FAINT, "    %s", role);
        pen_print(pen, STYLE_PLAIN, " %s  ",
                  figure_share(site->wait_ns, total_ns, site_bears_share(site)).text);
        pen_line(pen, site->sampled ? STYLE_PLAIN : STYLE_FAINT, "%s", site->label);
        shown += site->sampled;
    }
}

void text_run_queue(struct pen *pen, const struct report_lock *lock)
{
    double share = percent_of(lock->run_queue_ns, lock->wait_ns);

    if (share < QUEUED_SHARE)
        return;
    pen_print(pen, STYLE_WARNING, "    no CPU");
    pen_line(pen, STYLE_PLAIN, " %3.0f%%  woken, but still waiting for a processor", share);
}

struct columns {
    size_t type;
    size_t figures;
};

static struct columns measure(const struct report *report, const GPtrArray *classes, guint count)
{
    size_t title_width = NARROWEST;
    size_t type_width = strlen("TYPE");

    for (guint i = 0; i < count; i++) {
        const struct lock_class *class = classes->pdata[i];
        g_autofree char *title = label_class_in(report, class);

        title_width = MAX(title_width, MIN(pen_measure(title), WIDEST));
        type_width = MAX(type_width, MIN(pen_measure(class->sum.type), NARROWEST));
    }
    return (struct columns){.type = title_width + 2, .figures = title_width + 2 + type_width};
}

#define FIGURES " %9s %9s %9s"

static void print_class(struct pen *pen, const struct report *report,
                        const struct lock_class *class, struct columns columns)
{
    const struct report_lock *lock = &class->sum;
    g_autofree char *title = label_class_in(report, class);

    pen_print(pen, STYLE_NAME, "%s", title);
    if (pen->column + 2 > columns.type)
        pen_newline(pen);
    pen_tab(pen, columns.type);
    pen_print(pen, STYLE_PLAIN, "%s", lock->type);
    pen_tab(pen, columns.figures);
    pen_print(pen, STYLE_PLAIN, " %8s", figure_format(lock, FIGURE_WAITS).text);
    pen_print(pen, STYLE_STRONG, " %11s", figure_format(lock, FIGURE_TOTAL).text);
    pen_line(pen, STYLE_PLAIN, FIGURES, figure_format(lock, FIGURE_P50).text,
             figure_format(lock, FIGURE_P99).text, figure_format(lock, FIGURE_MAX).text);
}

static void print_classes(struct pen *pen, const struct report *report, const GPtrArray *classes,
                          bool idle)
{
    guint count = MIN(classes->len, idle ? MAX_IDLE : MAX_LOCKS);
    struct columns columns = measure(report, classes, count);
    uint64_t total_ns = total_wait(idle ? report->idle : report->locks);
    g_autoptr(GPtrArray) rest = g_ptr_array_new();

    pen_print(pen, STYLE_FAINT, "%-*s%-*s", (int)columns.type, idle ? "WAITED ON" : "LOCK",
              (int)(columns.figures - columns.type), "TYPE");
    pen_line(pen, STYLE_FAINT, " %8s %11s" FIGURES, "WAITS", "TOTAL", "P50", "P99", "MAX");
    for (guint i = 0; i < count; i++) {
        const struct lock_class *class = classes->pdata[i];
        const struct report_lock *lock = &class->sum;
        guint sites = idle || percent_of(lock->wait_ns, total_ns) < MINOR_SHARE ? 1 : MAX_SITES;

        print_class(pen, report, class, columns);
        print_sites(pen, "waiter", lock->waiters, lock->wait_ns, sites);
        print_sites(pen, "holder", lock->holders, lock->wait_ns, sites);
        if (!idle)
            text_run_queue(pen, lock);
    }
    for (guint i = count; i < classes->len; i++)
        g_ptr_array_add(rest, &((struct lock_class *)classes->pdata[i])->sum);

    g_autofree char *rest_time = figure_total_in_words(rest);

    if (rest->len > 0)
        pen_line(pen, STYLE_FAINT, "... and %u more, with %s in all", rest->len, rest_time);
}

static void print_leader(struct pen *pen, const GPtrArray *classes, bool holders, uint64_t total_ns)
{
    struct leader leader = sites_leader(classes, holders);
    g_autofree char *site = leader.site;

    /* Where nearly all the time has no stack, the few stacks that there are lead nothing. */
    if (!site || percent_of(leader.function_ns, total_ns) < MINOR_SHARE)
        return;
    pen_print(pen, STYLE_PLAIN, "%-11s%s  ", holders ? "To blame:" : "Lost most:",
              figure_share(leader.site_ns, total_ns, leader.bears_share).text);
    pen_print(pen, STYLE_STRONG, "%s", site);
    if (leader.bears_share &&
        percent_of(leader.function_ns - leader.site_ns, total_ns) >= NOTABLE_SHARE)
        pen_print(pen, STYLE_PLAIN, "; %.0f%% with the function's other sites",
                  percent_of(leader.function_ns, total_ns));
    pen_newline(pen);
}

/* If there is a verdict, the line on processors stands under that instead. */
static void print_processors(struct pen *pen, const struct report *report)
{
    if (report->workload == WORKLOAD_UNKNOWN)
        text_processors(pen, report);
}

/* Returns whether the classes deserve a table. */
static bool print_headline(struct pen *pen, const struct report *report, const GPtrArray *classes)
{
    g_autofree char *target = label_target(report);
    uint64_t total_ns = total_wait(report->locks);

    pen_paragraph(pen);
    if (classes->len == 0) {
        pen_line(pen, STYLE_STRONG, "No thread %s on a contended lock in %s over %s.",
                 report->estimated ? "was seen asleep" : "slept", target,
                 duration_format(report->duration_ns).text);
        print_processors(pen, report);
        pen_line(pen, STYLE_PLAIN,
                 "Not measured: spinning, and locks that do not sleep on a futex%s.",
                 report->blocked->len > 0 ? " or in the kernel" : "");
        return false;
    }

    g_autofree char *locks = label_lock_count(classes);
    g_autofree char *total = figure_total_in_words(report->locks);

    if (verdict_locks_are_minor(report) && pen->options->view == VIEW_WAITERS) {
        pen_line(pen, STYLE_PLAIN,
                 "LITTLE CONTENTION in %s: locks cost %s, under 1%% of the working time. "
                 "--view all ranks them.",
                 target, total);
        return false;
    }
    pen_line(pen, STYLE_STRONG, "CONTENTION in %s over %s: threads waited %s for %s", target,
             duration_format(report->duration_ns).text, total, locks);
    print_leader(pen, classes, false, total_ns);
    print_leader(pen, classes, true, total_ns);
    print_processors(pen, report);
    return true;
}

void text_contention_headline(struct pen *pen, const struct report *report)
{
    g_autoptr(GPtrArray) classes = classes_create(report->locks);

    print_headline(pen, report, classes);
}

static void print_contention(struct pen *pen, const struct report *report)
{
    g_autoptr(GPtrArray) classes = classes_create(report->locks);

    if (!print_headline(pen, report, classes))
        return;
    pen_paragraph(pen);
    print_classes(pen, report, classes, false);
}

static void print_idle(struct pen *pen, const struct report *report)
{
    g_autoptr(GPtrArray) classes = classes_create(report->idle);
    g_autofree char *total = figure_total_in_words(report->idle);

    pen_paragraph(pen);
    pen_line(pen, STYLE_STRONG, "%s: %s",
             report->bottlenecks->len > 0 ? "Waits that are for no known lock"
                                          : "Idle waits, which are not contention",
             total);
    print_classes(pen, report, classes, true);
}

static void print_rest(struct pen *pen, guint count)
{
    if (count > MAX_OTHERS)
        pen_line(pen, STYLE_FAINT, "... and %u more", count - MAX_OTHERS);
}

static void print_holds(struct pen *pen, const GArray *holds)
{
    pen_paragraph(pen);
    pen_line(pen, STYLE_STRONG, "Hold times, by where the lock was taken");
    pen_line(pen, STYLE_FAINT, "%9s" FIGURES "  %s", "HOLDS", "TOTAL", "MEAN", "MAX", "LOCK");
    for (guint i = 0; i < MIN(holds->len, MAX_OTHERS); i++) {
        const struct report_hold *hold = &g_array_index(holds, struct report_hold, i);
        g_autofree char *lock = label_lock(hold->type, hold->name, hold->address);
        g_autofree char *site = sites_label(hold->stack);

        pen_print(pen, STYLE_PLAIN, "%9" PRIu64 FIGURES "  ", hold->holds,
                  duration_format(hold->hold_ns).text,
                  duration_format(hold->hold_ns / MAX(hold->holds, 1)).text,
                  duration_format(hold->max_hold_ns).text);
        pen_print(pen, STYLE_NAME, "%s", lock);
        pen_line(pen, STYLE_PLAIN, " in %s", site);
    }
    print_rest(pen, holds->len);
}

static void print_calls(struct pen *pen, const struct report *report)
{
    pen_paragraph(pen);
    pen_line(pen, STYLE_STRONG, "Time in probed calls");
    pen_line(pen, STYLE_FAINT, "%9s %9s %9s  %s", "CALLS", "TOTAL", "MEAN", "FUNCTION");
    for (guint i = 0; i < MIN(report->calls->len, MAX_OTHERS); i++) {
        const struct report_call *call = &g_array_index(report->calls, struct report_call, i);

        pen_print(pen, STYLE_PLAIN, "%9" PRIu64 " %9s %9s  ", call->count,
                  duration_format(call->time_ns).text,
                  duration_format(call->time_ns / MAX(call->count, 1)).text);
        pen_print(pen, STYLE_NAME, "%s", call->function);
        if (report->processes->len > 1 && call->pid)
            pen_print(pen, STYLE_PLAIN, " in pid %d", call->pid);
        pen_newline(pen);
    }
    print_rest(pen, report->calls->len);
}

void text_workload(struct pen *pen, const struct report *report)
{
    g_autoptr(GArray) lines = verdict_words(report);

    text_verdict_lines(pen, lines, STYLE_STRONG);
    if (report->workload != WORKLOAD_UNKNOWN)
        text_processors(pen, report);
    text_processes(pen, report);
}

void text_rankings(struct pen *pen, const struct report *report)
{
    text_wall(pen, report);
    if (report->profiled || report->locks->len > 0)
        print_contention(pen, report);
    text_unknown_waits(pen, report);
    if (report->idle->len > 0)
        print_idle(pen, report);
    text_blocked(pen, report);
    if (report->locks->len > 0 || report->idle->len > 0 || report->blocked->len > 0) {
        pen_paragraph(pen);
        pen_line(pen, STYLE_FAINT, "Stacks' shares are estimated from samples. " FIGURE_LEGEND);
    }
    if (report->holds->len > 0)
        print_holds(pen, report->holds);
    if (report->calls->len > 0)
        print_calls(pen, report);
}

void text_contention(struct pen *pen, const struct report *report)
{
    text_workload(pen, report);
    text_rankings(pen, report);
}
