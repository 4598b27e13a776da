/* How each rank or process spent its working time, so that the one that differs can be seen. */
#include "output/label.h"
#include "output/text.h"
#include "report/roster.h"
#include "util/duration.h"

#define MAX_ROWS 8
/* A process that works for less than this part of the time that it was watched has no row. */
#define LEAST_WORK 0.05

struct row {
    const struct team *team; /* one of its process's */
    const struct report_process *process;
    uint64_t working_ns;
    uint64_t running_ns;
    uint64_t duration_ns;
    bool is_cause; /* of the first bottleneck, which may be by a wait of its own */
};

static double waiting_percent(const struct row *row)
{
    return percent_of(row->working_ns - MIN(row->running_ns, row->working_ns), row->working_ns);
}

static bool has_rank(const struct row *row)
{
    return row->process && row->process->rank;
}

static bool holds_others_up(const struct report *report, const struct team *team)
{
    const struct bottleneck *first =
        report->bottlenecks->len ? report->bottlenecks->pdata[0] : NULL;

    return first && (first->cause.kind == CAUSE_SLOW_PEER || first->cause.kind == CAUSE_STAGE) &&
           first->cause.pid == team->id.pid && first->cause.host == team->host;
}

/* Ranks come before their launcher, which works too. */
static int compare_rows(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left;
    const struct row *b = *(struct row *const *)right;

    return COMPARE(b->is_cause, a->is_cause) ?: COMPARE(has_rank(b), has_rank(a)) ?: COMPARE(waiting_percent(a), waiting_percent(b));
}

static GPtrArray *gather_rows(const struct report *report)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) roster = roster_create(report);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    each_item (const struct team, team, report->teams) {
        g_autofree char *key = g_strdup_printf("%p %d", team->host, team->id.pid);
        struct row *row = g_hash_table_lookup(known, key);

        if (!row) {
            row = g_new(struct row, 1);
            *row = (struct row){team, .process = roster_find(roster, team->host, team->id.pid),
                                .is_cause = holds_others_up(report, team)};
            g_hash_table_insert(known, g_steal_pointer(&key), row);
            g_ptr_array_add(rows, row);
        }
        row->working_ns += team->working_ns;
        row->running_ns += team->running_ns;
        row->duration_ns = MAX(row->duration_ns, team->duration_ns);
    }
    for (guint i = rows->len; i-- > 0;) {
        const struct row *row = rows->pdata[i];

        if ((double)row->working_ns <= LEAST_WORK * (double)row->duration_ns)
            g_ptr_array_remove_index_fast(rows, i);
    }
    g_ptr_array_sort(rows, compare_rows);
    return rows;
}

static void print_row(struct pen *pen, const struct row *row)
{
    const struct team *team = row->team;
    g_autofree char *name = row->process
                                ? roster_name_process(row->process, team->host, team->id.pid)
                                : label_process(team->command, team->id.pid, team->host);

    pen_print(pen, STYLE_PLAIN, "%9s %9.0f%% %7.0f%%  ", duration_format(row->working_ns).text,
              100 - waiting_percent(row), waiting_percent(row));
    pen_print(pen, STYLE_NAME, "%s", name);
    pen_line(pen, STYLE_PLAIN, "%s", row->is_cause ? ", which holds the others up" : "");
}

void text_processes(struct pen *pen, const struct report *report)
{
    g_autoptr(GPtrArray) rows = gather_rows(report);
    bool shows_all = rows->len <= MAX_ROWS || pen->options->view == VIEW_ALL;

    if (rows->len < 2)
        return;
    pen_paragraph(pen);
    pen_begin(pen, "table");
    pen_line(pen, STYLE_FAINT, "%9s %10s %8s  %s", "WORKING", "COMPUTING", "WAITING", "PROCESS");
    for (guint i = 0; i < rows->len; i++) {
        if (shows_all || i < MAX_ROWS / 2 || i >= rows->len - MAX_ROWS / 2)
            print_row(pen, rows->pdata[i]);
        else if (i == MAX_ROWS / 2)
            pen_line(pen, STYLE_FAINT, "... and %u between these. --view all lists them.",
                     rows->len - MAX_ROWS);
    }
    pen_end(pen);
}
