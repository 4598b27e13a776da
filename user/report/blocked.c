#include "report/blocked.h"

/* Less than this is no trouble, however short the report. */
#define MIN_TROUBLE_NS (100 * NS_PER_MS)
/* Parts of the report's duration. */
#define THROTTLED_SHARE 0.1
#define LACKING_SHARE   0.25
/* Where locks cost far more, they are the trouble. */
#define SHARE_OF_LOCKS 0.5

static void clear_kind(void *kind)
{
    g_ptr_array_unref(((struct blocked_kind *)kind)->rows);
}

static int compare_kinds(const void *left, const void *right)
{
    return COMPARE(((const struct blocked_kind *)right)->wait_ns,
                   ((const struct blocked_kind *)left)->wait_ns);
}

/* `places` has each kind's index + 1, by its name. `list` is NULL for a row of `blocked`. */
static void add_row(GArray *kinds, GHashTable *places, const char *list,
                    const struct report_lock *row)
{
    const char *name = list ?: row->type;
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, name));

    if (place == 0) {
        struct blocked_kind added = {name, !list, .rows = g_ptr_array_new()};

        place = g_array_append_val(kinds, added)->len;
        g_hash_table_insert(places, (void *)name, GUINT_TO_POINTER(place));
    }

    struct blocked_kind *kind = &g_array_index(kinds, struct blocked_kind, place - 1);

    kind->wait_ns += row->wait_ns;
    kind->run_queue_ns += MIN(row->run_queue_ns, row->wait_ns);
    g_ptr_array_add(kind->rows, (void *)row);
}

GArray *blocked_kinds(const struct report *report)
{
    GArray *kinds = g_array_new(false, false, sizeof(struct blocked_kind));
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);

    g_array_set_clear_func(kinds, clear_kind);
    each_item (const struct report_lock, row, report->locks)
        add_row(kinds, places, "locks", row);
    each_item (const struct report_lock, row, report->idle)
        add_row(kinds, places, "idle", row);
    each_item (const struct report_lock, row, report->blocked)
        add_row(kinds, places, NULL, row);
    g_array_sort(kinds, compare_kinds);
    return kinds;
}

bool blocked_is_kernel_lock(const struct report_lock *row)
{
    static const char *const types[] = {"inode-lock", "mmap-lock", "kernel-lock", NULL};

    return g_strv_contains(types, row->type);
}

bool blocked_lacks_processor(const struct report_lock *row)
{
    return strcmp(row->type, "cpu") == 0 || strcmp(row->type, "throttled") == 0;
}

static bool is_trouble(uint64_t time_ns, const struct report *report, double share)
{
    return time_ns >= MIN_TROUBLE_NS && (double)time_ns >= share * (double)report->duration_ns;
}

struct processor_verdict blocked_judge_processors(const struct report *report)
{
    g_autoptr(GArray) kinds = blocked_kinds(report);
    struct processor_verdict verdict = {PROCESSOR_ENOUGH, 0, 0, 0};
    uint64_t for_locks_ns = 0;

    each_element (const struct blocked_kind, kind, kinds) {
        verdict.run_queue_ns += kind->run_queue_ns;
        if (strcmp(kind->name, "throttled") == 0)
            verdict.throttled_ns = kind->wait_ns;
        if (strcmp(kind->name, "locks") == 0) {
            verdict.lock_waits_ns = kind->run_queue_ns;
            for_locks_ns = kind->wait_ns - kind->run_queue_ns;
        }
    }
    /* A throttled holder keeps many waiting, so here the locks' time proves nothing. */
    if (is_trouble(verdict.throttled_ns, report, THROTTLED_SHARE))
        verdict.trouble = PROCESSOR_THROTTLED;
    else if (is_trouble(verdict.run_queue_ns, report, LACKING_SHARE) &&
             (double)verdict.run_queue_ns >= SHARE_OF_LOCKS * (double)for_locks_ns)
        verdict.trouble = PROCESSOR_LACKING;
    return verdict;
}
