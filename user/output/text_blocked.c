/* Blocked time by kind, and the verdict on whether threads lacked processors. */
#include "output/figure.h"
#include "output/label.h"
#include "output/sites.h"
#include "output/text.h"
#include "report/blocked.h"
#include "util/duration.h"

#define MAX_SITES     3
#define MAX_MENTIONED 4
#define NOTABLE_SHARE 5.0 /* per cent of a kind, for a site after the first */
#define MINOR_SHARE   0.5 /* per cent of the duration, below which a kind shows no site */

void text_processors(struct pen *pen, const struct report *report)
{
    struct processor_verdict verdict = blocked_judge_processors(report);

    if (verdict.trouble == PROCESSOR_ENOUGH)
        return;
    if (verdict.trouble == PROCESSOR_THROTTLED) {
        pen_print(pen, STYLE_WARNING, "THROTTLED");
        pen_line(pen, STYLE_PLAIN,
                 ": their cgroup's CPU limit (cpu.max) kept threads waiting for %s.",
                 duration_format(verdict.throttled_ns).text);
        return;
    }
    pen_print(pen, STYLE_WARNING, "LACK OF CPU");
    pen_print(pen, STYLE_PLAIN, ": threads waited %s for a processor",
              duration_format(verdict.run_queue_ns).text);
    if (report->locks->len > 0)
        pen_print(pen, STYLE_PLAIN, ", %s of it within lock waits",
                  duration_format(verdict.lock_waits_ns).text);
    pen_line(pen, STYLE_PLAIN, ".");
}

static int compare_sites(const void *left, const void *right)
{
    return COMPARE((*(struct site_time *const *)right)->wait_ns,
                   (*(struct site_time *const *)left)->wait_ns);
}

static void destroy_site(void *site)
{
    g_free(((struct site_time *)site)->label);
    g_free(site);
}

/*
 * Returns a list of struct site_time, largest first: each system call or lock, with where it was
 * waited in.
 */
static GPtrArray *rank_sites(const struct blocked_kind *kind)
{
    GPtrArray *sites = g_ptr_array_new_with_free_func(destroy_site);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);

    each_item (const struct report_lock, row, kind->rows) {
        bool bear_shares = blames_bear_shares(row->waiters);

        each_element (const struct blame, blame, row->waiters) {
            g_autofree char *place = sites_label(blame->stack);
            g_autofree char *label =
                g_strjoin(": ", row->name ?: place, row->name ? place : NULL, NULL);
            struct site_time *site = g_hash_table_lookup(known, label);

            if (!site) {
                site = g_new0(struct site_time, 1);
                site->label = g_steal_pointer(&label);
                g_hash_table_insert(known, site->label, site);
                g_ptr_array_add(sites, site);
            }
            site->wait_ns += blame->wait_ns;
            site->doubtful_ns += bear_shares ? 0 : blame->wait_ns;
        }
    }
    g_ptr_array_sort(sites, compare_sites);
    return sites;
}

static void print_sites(struct pen *pen, const struct blocked_kind *kind)
{
    g_autoptr(GPtrArray) sites = rank_sites(kind);

    for (guint i = 0; i < MIN(sites->len, MAX_SITES); i++) {
        const struct site_time *site = sites->pdata[i];
        double share = percent_of(site->wait_ns, kind->wait_ns);

        if (i == 0 || share >= NOTABLE_SHARE)
            pen_line(pen, STYLE_PLAIN, "    %s  %s",
                     figure_share(site->wait_ns, kind->wait_ns, site_bears_share(site)).text,
                     site->label);
    }
}

static bool is_minor(const struct blocked_kind *kind, const struct report *report)
{
    return percent_of(kind->wait_ns, report->duration_ns) < MINOR_SHARE;
}

static void print_kinds(struct pen *pen, const struct report *report, const GArray *kinds)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();

    each_element (const struct blocked_kind, kind, kinds)
        g_ptr_array_extend(rows, kind->rows, NULL, NULL);

    g_autofree char *total = figure_total_in_words(rows);
    uint64_t total_ns = total_wait(rows);

    pen_paragraph(pen);
    pen_line(pen, STYLE_STRONG, "All blocked time, summed over threads: %s", total);
    pen_line(pen, STYLE_FAINT, "%-12s %11s %6s %11s", "KIND", "TOTAL", "SHARE", "RUN QUEUE");
    each_element (const struct blocked_kind, kind, kinds) {
        pen_cell(pen, STYLE_NAME, kind->name, 12);
        pen_print(pen, STYLE_STRONG, " %11s",
                  figure_mark(total_trust(kind->rows), duration_format(kind->wait_ns).text).text);
        pen_line(pen, STYLE_PLAIN, " %5.0f%% %11s", percent_of(kind->wait_ns, total_ns),
                 duration_format(kind->run_queue_ns).text);
        if (!is_minor(kind, report))
            print_sites(pen, kind);
    }
}

/* One line, for whoever came for the locks and should look elsewhere. */
static void mention_kinds(struct pen *pen, const struct report *report, const GArray *kinds)
{
    guint mentioned = 0;

    each_element (const struct blocked_kind, kind, kinds) {
        if (!kind->is_other || is_minor(kind, report) || mentioned == MAX_MENTIONED)
            continue;
        if (mentioned++ == 0) {
            pen_paragraph(pen);
            pen_print(pen, STYLE_PLAIN, "Other blocked time:");
        } else {
            pen_print(pen, STYLE_PLAIN, ",");
        }
        pen_print(pen, STYLE_PLAIN, " %s %s", kind->name, duration_format(kind->wait_ns).text);
    }
    if (mentioned > 0)
        pen_line(pen, STYLE_PLAIN, ". See --view all.");
}

void text_blocked(struct pen *pen, const struct report *report)
{
    g_autoptr(GArray) kinds = blocked_kinds(report);

    if (pen->options->view != VIEW_ALL) {
        mention_kinds(pen, report, kinds);
        return;
    }
    if (kinds->len > 0)
        print_kinds(pen, report, kinds);
    if (g_strcmp0(report->source, "futex") == 0) {
        pen_paragraph(pen);
        pen_line(pen, STYLE_PLAIN,
                 "Not measured: disk, network, sleeps, kernel locks and preemption. The futex "
                 "source sees only futex waits; --source sched, on Linux 6.16 or later, sees all.");
    }
}
