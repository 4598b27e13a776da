#include "elf/missing_symbols.h"

#include "report/stacks.h"
#include "util/invoker.h"

#define OPENING         "No symbols for "
#define MAX_NAMED_FILES 4

/* The files for which the advice is the same. */
struct group {
    char *advice;
    GString *names;
    guint count;
};

struct survey {
    const struct downloads *downloads;
    GHashTable *seen;  /* of modules' names */
    GPtrArray *groups; /* of struct group */
};

bool frame_lacks_symbols(const struct frame *frame)
{
    return frame->flags & FRAME_STRIPPED && !(frame->flags & FRAME_SYSTEM) && frame->module;
}

static char *advice_for(const struct frame *frame, const struct downloads *downloads)
{
    const char *failure = NULL;
    struct invoker invoker;

    if (!frame->build_id)
        return g_strdup("Without a build id, only a debug file that .gnu_debuglink names can "
                        "give them; or run an unstripped build.");
    if (!downloads && invoker_find(&invoker))
        return g_strdup("Install the debug package, or set DEBUGINFOD_URLS and run sudo with "
                        "--preserve-env=DEBUGINFOD_URLS. `lockbpf report` can name a saved "
                        "report's frames later.");
    if (!downloads)
        return g_strdup("Install the debug package, or set DEBUGINFOD_URLS. `lockbpf report "
                        "--symbols PATH` can name a saved report's frames later.");
    if (downloads_state(downloads, frame->build_id, &failure) == DOWNLOAD_UNDER_WAY)
        return g_strdup("The download from debuginfod was still under way. Save the report with "
                        "-o, and `lockbpf report` will wait for it.");
    return g_strdup_printf("debuginfod gave none (%s). Install the debug package, or name a saved "
                           "report's frames with `lockbpf report --symbols PATH`.",
                           failure ?: "no usable file");
}

/* Takes `advice`. */
static struct group *group_for(struct survey *survey, char *advice)
{
    each_item (struct group, group, survey->groups) {
        if (strcmp(group->advice, advice) == 0) {
            g_free(advice);
            return group;
        }
    }

    struct group *added = g_new(struct group, 1);

    *added = (struct group){advice, g_string_new(NULL), 0};
    g_ptr_array_add(survey->groups, added);
    return added;
}

static void destroy_group(void *data)
{
    struct group *group = data;

    g_free(group->advice);
    g_string_free(group->names, true);
    g_free(group);
}

static void survey_stack(const struct stack **stack, bool is_summed G_GNUC_UNUSED, void *context)
{
    struct survey *survey = context;

    for (size_t i = 0; i < (*stack)->depth; i++) {
        const struct frame *frame = &(*stack)->frames[i];

        if (!frame_lacks_symbols(frame) || !g_hash_table_add(survey->seen, (void *)frame->module))
            continue;

        struct group *group = group_for(survey, advice_for(frame, survey->downloads));

        if (group->count++ < MAX_NAMED_FILES)
            g_string_append_printf(group->names, "%s%s", group->count > 1 ? ", " : "",
                                   frame->module);
    }
}

/* Beside a deadlock, the names in a shell or in make that waits for it are of no interest. */
static void survey_report(struct survey *survey, struct report *report)
{
    if (!report_is_fatal(report)) {
        /* Skip `blocked`: it has the stacks of every shell, and is shown only on request. */
        struct report shown = *report;

        shown.blocked = NULL;
        report_each_stack(&shown, survey_stack, survey);
        return;
    }
    each_item (struct finding, finding, report->findings) {
        each_item (struct finding_thread, thread, finding->threads) {
            if (thread->stack)
                survey_stack(&thread->stack, false, survey);
        }
    }
}

void missing_symbols_note(struct report *report, const struct downloads *downloads)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(destroy_group);

    for (guint i = report->notes->len; i-- > 0;) {
        if (g_str_has_prefix(report->notes->pdata[i], OPENING))
            g_ptr_array_remove_index(report->notes, i);
    }
    survey_report(&(struct survey){downloads, seen, groups}, report);
    each_item (struct group, group, groups) {
        if (group->count > MAX_NAMED_FILES)
            g_string_append_printf(group->names, " and %u more", group->count - MAX_NAMED_FILES);

        g_autofree char *note = g_strdup_printf(OPENING "%s. %s", group->names->str, group->advice);

        report_add_note(report, note);
    }
}
