#include "report/diff.h"

#include <math.h>

#define SITE_FRAMES 3

struct comparison {
    GPtrArray *locks;
    GHashTable *known; /* from a list's address and a label to that list's change */
    const struct report *report;
    enum side side;
};

double report_rate(const struct report *report, uint64_t wait_ns)
{
    return (double)wait_ns * NS_PER_S / (double)MAX(report->duration_ns, 1);
}

static void destroy_change(void *data)
{
    struct change *change = data;

    g_free(change->label);
    g_ptr_array_unref(change->waiters);
    g_ptr_array_unref(change->holders);
    g_free(change);
}

static struct change *count(struct comparison *comparison, GPtrArray *list, const char *label,
                            uint64_t wait_ns)
{
    g_autofree char *key = g_strdup_printf("%p %s", list, label);
    struct change *change = g_hash_table_lookup(comparison->known, key);

    if (!change) {
        change = g_new0(struct change, 1);
        change->label = g_strdup(label);
        change->waiters = g_ptr_array_new_with_free_func(destroy_change);
        change->holders = g_ptr_array_new_with_free_func(destroy_change);
        g_ptr_array_add(list, change);
        g_hash_table_insert(comparison->known, g_steal_pointer(&key), change);
    }
    change->rate[comparison->side] += report_rate(comparison->report, wait_ns);
    return change;
}

static char *site_of(const struct stack *stack, size_t most_frames)
{
    GString *site = g_string_new(stack->depth > 0 ? "" : "(stack not sampled)");
    size_t shown = 0;

    for (size_t i = stack_first_own(stack); i < stack->depth && shown < most_frames; i++) {
        g_autofree char *label = frame_label(&stack->frames[i]);

        if (shown == 0 || !(stack->frames[i].flags & FRAME_SYSTEM))
            g_string_append_printf(site, "%s%s", shown++ > 0 ? " < " : "", label);
    }
    return g_string_free(site, false);
}

static char *title_of(const struct report_lock *lock)
{
    if (lock->name)
        return g_strdup_printf("%s %s", lock->type, lock->name);
    each_element (const struct blame, blame, lock->waiters) {
        if (blame->stack->depth > 0) {
            g_autofree char *site = site_of(blame->stack, 1);

            return g_strdup_printf("%s taken in %s", lock->type, site);
        }
    }
    return g_strdup_printf("%s without a name", lock->type);
}

static void count_sites(struct comparison *comparison, GPtrArray *list, const GArray *blames)
{
    each_element (const struct blame, blame, blames) {
        g_autofree char *site = site_of(blame->stack, SITE_FRAMES);

        count(comparison, list, site, blame->wait_ns);
    }
}

static void count_locks(struct comparison *comparison, const struct report *report, enum side side)
{
    comparison->report = report;
    comparison->side = side;
    each_item (const struct report_lock, lock, report->locks) {
        g_autofree char *title = title_of(lock);
        struct change *change = count(comparison, comparison->locks, title, lock->wait_ns);

        count_sites(comparison, change->waiters, lock->waiters);
        count_sites(comparison, change->holders, lock->holders);
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = *(struct change *const *)left;
    const struct change *b = *(struct change *const *)right;

    return COMPARE(fabs(b->rate[AFTER] - b->rate[BEFORE]), fabs(a->rate[AFTER] - a->rate[BEFORE]));
}

static void sort_changes(GPtrArray *changes)
{
    g_ptr_array_sort(changes, compare_changes);
    each_item (struct change, change, changes) {
        sort_changes(change->waiters);
        sort_changes(change->holders);
    }
}

GPtrArray *report_diff(const struct report *before, const struct report *after)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct comparison comparison = {
        .locks = g_ptr_array_new_with_free_func(destroy_change),
        .known = known,
    };

    count_locks(&comparison, before, BEFORE);
    count_locks(&comparison, after, AFTER);
    sort_changes(comparison.locks);
    return comparison.locks;
}
