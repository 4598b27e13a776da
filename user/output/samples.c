#include "output/samples.h"

#include "output/escape.h"
#include "output/label.h"

const char *const view_names[VIEWS] = {
    [VIEW_WAITERS] = "waiters",
    [VIEW_HOLDERS] = "holders",
    [VIEW_ALL] = "all",
};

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

char *sample_leaf(const struct sample *sample)
{
    const struct report_lock *lock = sample->lock;
    g_autofree char *name = label_lock(lock->type, lock->name, lock->address);
    g_autofree char *leaf =
        g_strdup_printf("%s [%s%s]", name, sample->idle ? "idle " : "", lock->type);

    return escape_plain(leaf);
}

GPtrArray *sample_path(const struct sample *sample)
{
    const struct stack *stack = sample->blame->stack;
    GPtrArray *path = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(path, escape_plain(sample->lock->command ?: "[process]"));
    if (stack->depth == 0)
        g_ptr_array_add(path, g_strdup(LABEL_UNKNOWN_STACK));
    else if (stack->truncated)
        g_ptr_array_add(path, g_strdup(LABEL_TRUNCATED_STACK));
    for (size_t i = stack->depth; i-- > 0;) {
        g_autofree char *label = frame_label(&stack->frames[i]);

        g_ptr_array_add(path, escape_plain(label));
    }
    g_ptr_array_add(path, sample_leaf(sample));
    return path;
}
