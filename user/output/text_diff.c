#include <math.h>

#include "output/label.h"
#include "output/text.h"
#include "report/diff.h"
#include "util/duration.h"

#define MOST_LOCKS    15
#define MOST_SITES    3
#define NOISE         0.05 /* a smaller relative change is "same" */
#define NOTABLE_SHARE 0.02 /* of its lock's waiting, for a site's change to be shown */

static struct duration_text format_rate(double rate)
{
    return rate > 0 ? duration_format((uint64_t)MIN(rate, 0x1p63)) : (struct duration_text){"-"};
}

static void print_rates(struct pen *pen, const double rate[SIDES])
{
    double change = rate[BEFORE] > 0 ? rate[AFTER] / rate[BEFORE] - 1 : rate[AFTER] > 0;
    bool same = fabs(change) < NOISE;
    g_autofree char *amount = rate[BEFORE] == 0 && !same  ? g_strdup("new")
                              : rate[AFTER] == 0 && !same ? g_strdup("gone")
                              : change >= 9               ? g_strdup_printf("x%.0f", change + 1)
                                            : g_strdup_printf("%+.0f%%", change * 100);

    pen_print(pen, STYLE_PLAIN, "%9s %9s  ", format_rate(rate[BEFORE]).text,
              format_rate(rate[AFTER]).text);
    if (same)
        pen_print(pen, STYLE_FAINT, "%-6s %6s  ", "same", amount);
    else if (change > 0)
        pen_print(pen, STYLE_BAD, "%-6s %6s  ", "worse", amount);
    else
        pen_print(pen, STYLE_GOOD, "%-6s %6s  ", "better", amount);
}

static void print_sites(struct pen *pen, const char *role, const GPtrArray *sites,
                        const struct change *lock)
{
    double notable = NOTABLE_SHARE * MAX(lock->rate[BEFORE], lock->rate[AFTER]);

    for (guint i = 0; i < MIN(sites->len, MOST_SITES); i++) {
        const struct change *site = sites->pdata[i];

        if (fabs(site->rate[AFTER] - site->rate[BEFORE]) < notable)
            break;
        print_rates(pen, site->rate);
        pen_print(pen, STYLE_FAINT, "  %s ", role);
        pen_line(pen, STYLE_PLAIN, "%s", site->label);
    }
}

static void print_locks(struct pen *pen, const struct report *before, const struct report *after)
{
    g_autoptr(GPtrArray) locks = report_diff(before, after);

    pen_line(pen, STYLE_FAINT, "%9s %9s  %-13s  %s", "BEFORE", "AFTER", "CHANGE", "LOCK");
    print_rates(pen, (double[]){report_rate(before, total_wait(before->locks)),
                                report_rate(after, total_wait(after->locks))});
    pen_line(pen, STYLE_STRONG, "all locks");
    for (guint i = 0; i < MIN(locks->len, MOST_LOCKS); i++) {
        const struct change *lock = locks->pdata[i];

        print_rates(pen, lock->rate);
        pen_line(pen, STYLE_NAME, "%s", lock->label);
        print_sites(pen, "waiter", lock->waiters, lock);
        print_sites(pen, "holder", lock->holders, lock);
    }
    if (locks->len > MOST_LOCKS)
        pen_line(pen, STYLE_FAINT, "... and %u more that changed less", locks->len - MOST_LOCKS);
}

static void print_side(struct pen *pen, const char *side, const struct report *report)
{
    guint count = report->findings->len;

    pen_paragraph(pen);
    pen_line(pen, STYLE_STRONG, "%s: %u finding%s", side, count, plural(count));
    each_item (const struct finding, finding, report->findings)
        text_recap(pen, finding);
    text_caveats(pen, report);
}

void text_diff(struct pen *pen, const struct report *before, const struct report *after)
{
    pen_line(pen, STYLE_STRONG, "Time waited for locks, per second traced (%s before, %s after)",
             duration_format(before->duration_ns).text, duration_format(after->duration_ns).text);
    pen_paragraph(pen);
    print_locks(pen, before, after);
    print_side(pen, "Before", before);
    print_side(pen, "After", after);
}
