/* The pages of `lockbpf top`. */
#include "commands/top_view.h"

#include "commands/top_table.h"
#include "output/figure.h"
#include "output/label.h"
#include "output/text.h"
#include "output/verdict.h"
#include "report/blocked.h"
#include "util/duration.h"

#define MAX_STACKS 8
#define BAR        "########################################"

static const char *const help[][2] = {
    {"Up Down j k", "select a lock, or scroll; also PgUp, PgDn, Home and End"},
    {"Enter", "the lock's histogram, and its waiter and holder stacks"},
    {"Esc", "go back, or clear the filter"},
    {"s", "sort by the next column, and show it if it had no room"},
    {"/", "filter by a lock's name or type, or a function in its stacks"},
    {"i", "switch between locks, idle waits and other blocked time"},
    {"f", "findings, and what lockbpf could not see"},
    {"t", "a snapshot of what every thread is doing, and leads"},
    {"p", "pause the display; tracing goes on"},
    {"q", "quit and print the report"},
    {"", ""},
    {"TOTAL", "time that threads have waited for the lock since the start"},
    {"LOST/s WAITS/s", "waiting time and waits per second, since the last refresh"},
    {"P50 P99 MAX", "the length of a wait, since the start"},
    {"NOW", "threads that are waiting at this moment"},
    {"% ~ ?", "a share, estimated from samples; another estimate; too few samples"},
};

/* The key stays in sight however long the headline is. */
static void draw_banner(const struct finding *finding, struct pen *pen, int width)
{
    static const char key[] = " (press f) ";
    g_autoptr(GString) headline = g_string_new(" ");
    struct render_options plain = {0};
    struct pen inner = pen_on(headline, &plain);
    size_t room = MAX(width - (int)strlen(key), 1);

    text_headline(&inner, finding);
    g_strchomp(headline->str);
    pen_cell(pen, STYLE_ALARM, headline->str, MIN(pen_measure(headline->str), room));
    pen_print(pen, STYLE_ALARM, "%s", key);
}

static void draw_header(const struct top_view *view, struct pen *pen, int width)
{
    const struct report *report = view->report;
    g_autofree char *target = label_target(report);
    g_autofree char *total = figure_total_in_words(report->locks);
    bool lossy = false;

    for (size_t i = 0; i < LOSS_KINDS; i++)
        lossy |= report->lost[i] > 0 && i != LOSS_EVENTS;
    pen_print(pen, STYLE_STRONG, "lockbpf top");
    pen_print(pen, STYLE_WARNING, "%s", view->paused ? "  PAUSED" : "");
    pen_line(pen, STYLE_PLAIN, "  %s, %u thread%s, traced for %s", target, report->threads,
             plural(report->threads), duration_format(report->duration_ns).text);
    pen_print(pen, STYLE_PLAIN, "%s lost on %u lock%s; %u finding%s", total, report->locks->len,
              plural(report->locks->len), report->findings->len, plural(report->findings->len));
    pen_line(pen, STYLE_WARNING, "%s", lossy || report->notes->len > 0 ? "; see f for notes" : "");
    if (view->banner)
        draw_banner(view->banner, pen, width);
    else
        text_processors(pen, report);
    /* That takes a line or none, and the header always has three. */
    if (view->banner || blocked_judge_processors(report).trouble == PROCESSOR_ENOUGH)
        pen_newline(pen);
}

static void draw_histogram(struct pen *pen, const struct report_lock *lock)
{
    enum trust trust = figure_trust(lock, FIGURE_P50);
    uint64_t tallest = 0;

    if (trust == TRUST_NONE)
        return;
    pen_paragraph(pen);
    pen_line(pen, STYLE_STRONG, "Waits by length%s", trust == TRUST_EXACT ? "" : ", estimated");
    for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        tallest = MAX(tallest, lock->whole_histogram[i]);
    for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        int length =
            (int)(percent_of(lock->whole_histogram[i], tallest) * (double)strlen(BAR) / 100);

        if (lock->whole_histogram[i] == 0)
            continue;
        pen_print(pen, STYLE_PLAIN, "  up to %9s %9" PRIu64 " ",
                  duration_format(histogram_bound(i)).text, lock->whole_histogram[i]);
        pen_line(pen, STYLE_NAME, "%.*s", length, BAR);
    }
}

static void draw_blames(struct pen *pen, const char *role, const GArray *blames, uint64_t total_ns)
{
    bool bear_shares = blames_bear_shares(blames);

    pen_paragraph(pen);
    for (guint i = 0; i < MIN(blames->len, MAX_STACKS); i++) {
        const struct blame *blame = &g_array_index(blames, struct blame, i);
        struct duration_text share = figure_share(blame->wait_ns, total_ns, bear_shares);

        if (bear_shares)
            pen_line(pen, STYLE_STRONG, "%s: %s, ~%s", role, g_strchug(share.text),
                     duration_format(blame->wait_ns).text);
        else
            pen_line(pen, STYLE_STRONG, "%s, with too few samples for a share", role);
        text_stack(pen, blame->stack, 2);
    }
    if (blames->len > MAX_STACKS)
        pen_line(pen, STYLE_FAINT, "... and %u more", blames->len - MAX_STACKS);
}

static void draw_stacks(const struct top_view *view, struct pen *pen)
{
    if (view->rows->len == 0)
        return;

    const struct top_row *row = view->rows->pdata[top_view_selection(view)];
    const struct report_lock *lock = &row->class->sum;

    if (lock->name || lock->address)
        pen_print(pen, STYLE_NAME, "%s %s", lock->type, row->label);
    else
        pen_print(pen, STYLE_NAME, "%s [%s]", row->label, lock->type);
    pen_line(pen, STYLE_PLAIN, ": %s in %s wait%s, %u waiting now",
             figure_format(lock, FIGURE_TOTAL).text, figure_format(lock, FIGURE_WAITS).text,
             plural(lock->waits), lock->waiting);
    text_run_queue(pen, lock);
    draw_blames(pen, "Holder", lock->holders, lock->wait_ns);
    draw_blames(pen, "Waiter", lock->waiters, lock->wait_ns);
    draw_histogram(pen, lock);
}

static void draw_findings(const struct top_view *view, struct pen *pen)
{
    /* During a pause the banner's finding may be newer than the report. */
    if (view->banner)
        text_finding(pen, view->banner, NULL);
    each_item (const struct finding, finding, view->report->findings) {
        if (!view->banner || !finding_is_same(finding, view->banner))
            text_finding(pen, finding, NULL);
    }
    if (pen->out->len == 0)
        pen_line(pen, STYLE_PLAIN,
                 "No deadlock, abandoned lock or stall so far. Other waits are not checked; t "
                 "shows them.");

    g_auto(ReportView) shown = report_view_of(view->report, pen->options);

    text_leads(pen, &shown);
    text_caveats(pen, view->report);
}

static void draw_threads(const struct top_view *view, struct pen *pen)
{
    if (!view->snapshot)
        return;

    g_auto(ReportView) shown = report_view_of(view->snapshot, pen->options);

    pen_line(pen, STYLE_STRONG, "Threads as they were %s into the run",
             duration_format(view->snapshot->duration_ns).text);
    text_unread(pen, view->snapshot);
    text_leads(pen, &shown);
    text_snapshot(pen, &shown);
}

static void draw_help(struct pen *pen)
{
    for (size_t i = 0; i < G_N_ELEMENTS(help); i++) {
        pen_print(pen, STYLE_STRONG, "  %-16s", help[i][0]);
        pen_line(pen, STYLE_PLAIN, "%s", help[i][1]);
    }
}

static void draw_footer(const struct top_view *view, struct pen *pen, bool more)
{
    if (view->typing || (view->filter->len > 0 && view->page == PAGE_LOCKS))
        pen_print(pen, STYLE_WARNING, "Filter: %s%s  ", view->filter->str, view->typing ? "_" : "");
    if (view->typing)
        pen_line(pen, STYLE_FAINT, "Enter keep  Esc clear");
    else if (view->page == PAGE_LOCKS)
        pen_line(pen, STYLE_FAINT,
                 "Enter stacks  s sort  / filter  i idle  f findings  t threads  ? help  q quit");
    else
        pen_line(pen, STYLE_FAINT, "Esc back  p pause  q quit%s", more ? "  Down more" : "");
}

static GPtrArray *split_lines(GString *text)
{
    GPtrArray *lines = g_ptr_array_new();

    for (char *line = text->str, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        g_ptr_array_add(lines, line);
    }
    return lines;
}

/* The verdict stands below the locks, so that they keep their places as it comes and goes. */
static GPtrArray *draw_verdict(const struct top_view *view, GString *text, int width, int most)
{
    g_autoptr(GArray) words = verdict_words(view->report);
    struct pen pen = pen_on(text, &view->options);

    pen.width = width;
    if (view->page == PAGE_LOCKS)
        text_verdict_lines(&pen, words, STYLE_STRONG);

    GPtrArray *lines = split_lines(text);

    g_ptr_array_set_size(lines, MIN((int)lines->len, most));
    return lines;
}

void top_view_draw(struct top_view *view, GString *out, int width, int height)
{
    const int frame_lines = 4; /* the header and the footer */
    g_autoptr(GString) page = g_string_new(NULL);
    struct pen page_pen = pen_on(page, &view->options);
    struct pen pen = pen_on(out, &view->options);
    int room = MAX(height - frame_lines, 0);
    g_autoptr(GString) verdict_text = g_string_new(NULL);
    g_autoptr(GPtrArray) verdict = draw_verdict(view, verdict_text, width, room * 2 / 5);

    view->page_size = room - (int)verdict->len;
    page_pen.width = view->page == PAGE_LOCKS ? 0 : width;
    if (view->page == PAGE_LOCKS)
        top_table_draw(view, &page_pen, width);
    else if (view->page == PAGE_STACKS)
        draw_stacks(view, &page_pen);
    else if (view->page == PAGE_FINDINGS)
        draw_findings(view, &page_pen);
    else if (view->page == PAGE_THREADS)
        draw_threads(view, &page_pen);
    else
        draw_help(&page_pen);

    g_autoptr(GPtrArray) lines = split_lines(page);
    int last_scroll = view->page == PAGE_LOCKS ? 0 : MAX((int)lines->len - view->page_size, 0);

    view->scroll = MIN(view->scroll, last_scroll);
    draw_header(view, &pen, width);
    for (int i = view->scroll; i < view->scroll + view->page_size; i++)
        g_string_append_printf(out, "%s\n", i < (int)lines->len ? (char *)lines->pdata[i] : "");
    each_item (const char, line, verdict)
        g_string_append_printf(out, "%s\n", line);
    draw_footer(view, &pen, view->scroll < last_scroll);
}
