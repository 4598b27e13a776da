#include "commands/top_view.h"

#include "output/label.h"

#define LONGEST_FILTER 64
#define FAR            (INT_MAX / 4)

static void destroy_row(void *data)
{
    struct top_row *row = data;

    g_free(row->label);
    g_free(row);
}

void top_view_init(struct top_view *view, const struct render_options *options)
{
    *view = (struct top_view){
        .options = *options,
        .rows = g_ptr_array_new_with_free_func(destroy_row),
        .filter = g_string_new(NULL),
    };
}

void top_view_deinit(struct top_view *view)
{
    g_ptr_array_unref(view->rows);
    g_clear_pointer(&view->classes, g_ptr_array_unref);
    report_destroy(view->report);
    report_destroy(view->previous);
    report_destroy(view->snapshot);
    finding_unref(view->banner);
    g_free(view->selected);
    g_string_free(view->filter, true);
}

static const GPtrArray *locks_of(const struct top_view *view, const struct report *report)
{
    const GPtrArray *lists[LISTS] = {
        [LIST_LOCKS] = report->locks, [LIST_IDLE] = report->idle, [LIST_BLOCKED] = report->blocked};

    return lists[view->list];
}

static char *identity_of(const struct report_lock *lock)
{
    return g_strdup_printf("%d %" PRIx64 " %s %s", lock->pid, lock->address, lock->type,
                           lock->name ?: "");
}

static const struct report_lock *member_of(const struct top_view *view, const struct top_row *row,
                                           guint index)
{
    return locks_of(view, view->report)->pdata[g_array_index(row->class->members, int, index)];
}

static bool has_part(const char *text, const char *part)
{
    return text && strcasestr(text, part);
}

static bool stacks_have(const GArray *blames, const char *part)
{
    each_element (const struct blame, blame, blames) {
        for (size_t i = 0; i < blame->stack->depth; i++) {
            const struct frame *frame = &blame->stack->frames[i];

            if (!(frame->flags & FRAME_SYSTEM) && has_part(frame->function, part))
                return true;
        }
    }
    return false;
}

static bool passes(const struct top_row *row, const char *filter)
{
    const struct report_lock *lock = &row->class->sum;

    return has_part(row->label, filter) || has_part(lock->type, filter) ||
           stacks_have(lock->waiters, filter) || stacks_have(lock->holders, filter);
}

/* Classes grow and join between reports, so the rates are taken lock by lock. */
static void add_rates(const struct top_view *view, struct top_row *row, GHashTable *earlier)
{
    static const struct report_lock none;
    uint64_t interval_ns =
        view->report->duration_ns - (view->previous ? view->previous->duration_ns : 0);
    double per_second = (double)NS_PER_S / (double)MAX(interval_ns, 1);

    for (guint i = 0; i < row->class->members->len; i++) {
        const struct report_lock *lock = member_of(view, row, i);
        g_autofree char *identity = identity_of(lock);
        const struct report_lock *before = g_hash_table_lookup(earlier, identity) ?: &none;

        row->figures[ORDER_RECENT] += (double)(lock->wait_ns - MIN(before->wait_ns, lock->wait_ns));
        row->figures[ORDER_WAITS] += (double)(lock->waits - MIN(before->waits, lock->waits));
    }
    row->figures[ORDER_RECENT] *= per_second;
    row->figures[ORDER_WAITS] *= per_second;
}

static struct top_row *create_row(const struct top_view *view, const struct lock_class *class)
{
    const struct report_lock *sum = &class->sum;
    struct top_row *row = g_new(struct top_row, 1);

    *row = (struct top_row){
        .class = class,
        .label = label_class_in(view->report, class),
        .figures[ORDER_TOTAL] = (double)sum->wait_ns,
        .figures[ORDER_P99] = (double)report_lock_percentile(sum, 0.99),
        .figures[ORDER_MAX] = (double)sum->max_whole_wait_ns,
        .figures[ORDER_WAITING] = sum->waiting,
    };
    return row;
}

static int compare_rows(const void *left, const void *right, void *view)
{
    enum top_order order = ((struct top_view *)view)->order;

    return COMPARE((*(struct top_row *const *)right)->figures[order],
                   (*(struct top_row *const *)left)->figures[order]);
}

static void rebuild_rows(struct top_view *view)
{
    g_autoptr(GHashTable) earlier = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    g_ptr_array_set_size(view->rows, 0);
    if (!view->report)
        return;
    if (view->previous) {
        each_item (struct report_lock, lock, locks_of(view, view->previous))
            g_hash_table_insert(earlier, identity_of(lock), lock);
    }
    g_clear_pointer(&view->classes, g_ptr_array_unref);
    view->classes = classes_create(locks_of(view, view->report));
    each_item (const struct lock_class, class, view->classes) {
        struct top_row *row = create_row(view, class);

        add_rates(view, row, earlier);
        if (passes(row, view->filter->str))
            g_ptr_array_add(view->rows, row);
        else
            destroy_row(row);
    }
    g_ptr_array_sort_with_data(view->rows, compare_rows, view);
}

void top_view_update(struct top_view *view, struct report *report)
{
    report_destroy(view->previous);
    view->previous = view->report;
    view->report = report;
    g_clear_pointer(&view->banner, finding_unref);
    each_item (const struct finding, finding, report->findings)
        top_view_alert(view, finding);
    rebuild_rows(view);
}

void top_view_alert(struct top_view *view, const struct finding *finding)
{
    if (view->banner && !finding->active && finding_is_same(view->banner, finding))
        g_clear_pointer(&view->banner, finding_unref);
    if (finding->active && (!view->banner || finding->kind < view->banner->kind)) {
        finding_unref(view->banner);
        view->banner = finding_ref(finding);
    }
}

static bool is_selected(const struct top_view *view, const struct top_row *row)
{
    for (guint i = 0; i < row->class->members->len; i++) {
        g_autofree char *identity = identity_of(member_of(view, row, i));

        if (strcmp(identity, view->selected) == 0)
            return true;
    }
    return false;
}

guint top_view_selection(const struct top_view *view)
{
    for (guint i = 0; view->selected && i < view->rows->len; i++) {
        if (is_selected(view, view->rows->pdata[i]))
            return i;
    }
    return 0;
}

/* Moves the selection, or scrolls. Drawing keeps `scroll` within the page. */
static void step(struct top_view *view, int lines)
{
    if (view->page != PAGE_LOCKS) {
        view->scroll = MAX(view->scroll + lines, 0);
    } else if (view->rows->len > 0) {
        int index = CLAMP((int)top_view_selection(view) + lines, 0, (int)view->rows->len - 1);

        g_free(view->selected);
        view->selected = identity_of(member_of(view, view->rows->pdata[index], 0));
    }
    view->scroll = MIN(view->scroll, FAR);
}

static bool navigate(struct top_view *view, gunichar key)
{
    const struct {
        gunichar key;
        gunichar letter;
        int lines;
    } moves[] = {
        {TOP_UP, 'k', -1},
        {TOP_DOWN, 'j', 1},
        {TOP_PAGE_UP, 'b', -view->page_size},
        {TOP_PAGE_DOWN, ' ', view->page_size},
        {TOP_HOME, 'g', -FAR},
        {TOP_END, 'G', FAR},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
        if (key == moves[i].key || key == moves[i].letter) {
            step(view, moves[i].lines);
            return true;
        }
    }
    return false;
}

static void type_filter(struct top_view *view, gunichar key)
{
    GString *filter = view->filter;

    view->typing = key != TOP_ENTER && key != TOP_BACK;
    if (key == TOP_BACK)
        g_string_truncate(filter, 0);
    else if (key == TOP_ERASE && filter->len > 0)
        g_string_truncate(filter, g_utf8_prev_char(filter->str + filter->len) - filter->str);
    else if (g_unichar_isprint(key) && filter->len < LONGEST_FILTER)
        g_string_append_unichar(filter, key);
}

static void toggle_page(struct top_view *view, enum top_page page)
{
    view->page = view->page == page ? PAGE_LOCKS : page;
    view->scroll = 0;
}

/* Not every source measures blocked time. */
static void next_list(struct top_view *view)
{
    bool has_blocked = view->report && view->report->blocked->len > 0;

    view->list++;
    if (view->list >= (has_blocked ? LISTS : LIST_BLOCKED))
        view->list = LIST_LOCKS;
}

static void handle_key(struct top_view *view, gunichar key)
{
    switch (key) {
    case TOP_ENTER:
        step(view, 0); /* pins the selection, so that a change of rank cannot swap the lock */
        if (view->page == PAGE_LOCKS && view->rows->len > 0)
            toggle_page(view, PAGE_STACKS);
        else
            toggle_page(view, PAGE_LOCKS);
        break;
    case TOP_BACK:
    case TOP_ERASE:
        if (view->page == PAGE_LOCKS)
            g_string_truncate(view->filter, 0);
        view->page = PAGE_LOCKS;
        break;
    case 'f':
        toggle_page(view, PAGE_FINDINGS);
        break;
    case 't':
        g_clear_pointer(&view->snapshot, report_destroy);
        toggle_page(view, PAGE_THREADS);
        break;
    case '?':
    case 'h':
        toggle_page(view, PAGE_HELP);
        break;
    case '/':
        view->typing = true;
        view->page = PAGE_LOCKS;
        break;
    case 'i':
        next_list(view);
        view->page = PAGE_LOCKS;
        break;
    case 's':
        view->order = (view->order + 1) % ORDERS;
        break;
    case 'p':
        view->paused = !view->paused;
        break;
    default:
        break;
    }
}

bool top_view_press(struct top_view *view, gunichar key)
{
    if (key == TOP_HANG_UP || (key == 'q' && !view->typing))
        return false;
    if (view->typing)
        type_filter(view, key);
    else if (navigate(view, key))
        return true;
    else
        handle_key(view, key);
    rebuild_rows(view);
    return true;
}
