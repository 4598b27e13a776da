#include "output/text.h"

#include "output/label.h"

void text_caveats(struct pen *pen, const struct report *report)
{
    bool first = true;

    if (report->notes->len > 0)
        pen_paragraph(pen);
    each_item (const char, note, report->notes) {
        pen_print(pen, STYLE_WARNING, "Note");
        pen_line(pen, STYLE_PLAIN, ": %s", note);
    }
    for (size_t i = 0; i < LOSS_KINDS; i++) {
        if (report->lost[i] == 0)
            continue;
        if (first)
            pen_paragraph(pen);
        first = false;
        pen_print(pen, STYLE_WARNING, "Lost");
        pen_line(pen, STYLE_PLAIN, ": %" PRIu64 " %s.", report->lost[i], loss_kinds[i].meaning);
    }
}

/* Whether something may have hidden a finding. */
static bool has_blind_spots(const struct report *report)
{
    return report->notes->len > 0 || report->lost[LOSS_THREADS] > 0 ||
           report->lost[LOSS_FINDINGS] > 0;
}

static void print_no_findings(struct pen *pen, const struct report *report)
{
    g_autofree char *target = label_target(report);

    pen_paragraph(pen);
    if (has_blind_spots(report))
        pen_line(pen, STYLE_STRONG, "No findings in %s, as far as lockbpf could see:", target);
    else
        pen_line(pen, STYLE_GOOD,
                 "No findings in %s: no deadlock, abandoned lock or stall was seen.", target);
}

void text_summary(struct pen *pen, const struct report *report)
{
    text_contention(pen, report);
    if (report->findings->len == 0)
        print_no_findings(pen, report);
    text_caveats(pen, report);
}

void render_text(GString *out, const struct report *report, const struct render_options *options)
{
    struct pen pen = pen_on(out, options);

    if (options->baseline) {
        text_diff(&pen, options->baseline, report);
        return;
    }
    each_item (const struct finding, finding, report->findings)
        text_finding(&pen, finding);
    text_summary(&pen, report);
}
