#include "output/samples.h"

#include "output/label.h"

const char *const view_names[VIEWS] = {
    [VIEW_WAITERS] = "waiters",
    [VIEW_HOLDERS] = "holders",
    [VIEW_ALL] = "all",
};

bool view_parse(const char *text, enum view *view)
{
    for (enum view each = 0; each < VIEWS; each++) {
        if (strcmp(text, view_names[each]) == 0) {
            *view = each;
            return true;
        }
    }
    return false;
}

static void collect(GArray *samples, const GPtrArray *locks, enum view view, bool idle)
{
    each_item (const struct report_lock, lock, locks) {
        const GArray *blames = view == VIEW_HOLDERS ? lock->holders : lock->waiters;

        each_element (const struct blame, blame, blames)
            g_array_append_vals(samples, &(struct sample){lock, blame, idle}, 1);
    }
}

GArray *samples_collect(const struct report *report, enum view view)
{
    GArray *samples = g_array_new(false, false, sizeof(struct sample));

    collect(samples, report->locks, view, false);
    if (view == VIEW_ALL)
        collect(samples, report->idle, view, true);
    return samples;
}

char *sample_leaf(const struct sample *sample, bool with_address)
{
    const struct report_lock *lock = sample->lock;
    g_autofree char *name = label_lock("unnamed", lock->name, with_address ? lock->address : 0);

    return g_strdup_printf("%s [%s%s]", name, sample->idle ? "idle " : "", lock->type);
}

const char *sample_gap(const struct sample *sample)
{
    const struct stack *stack = sample->blame->stack;

    if (stack->depth == 0)
        return "[stack not sampled]";
    return stack->truncated ? "[truncated]" : NULL;
}
