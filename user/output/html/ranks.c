/*
 * A job's ranks as a grid of cells. Ranks are alike if their threads are at the same sites of the
 * program. The commonest kind is grey, so that the others stand out. A library's own threads are
 * not compared, as one may happen to run in this rank and to sleep in the next.
 */
#include "output/html/page.h"
#include "output/sites.h"
#include "report/roster.h"

#define RANKS_BYTES  600000
#define FEWEST_RANKS 2
#define MAX_NUMBERED 128 /* with more ranks, those of the commonest kind shrink to dots */
#define COLOURS      6   /* page.css has kind-0 to kind-6, and the rarest kinds share the last */
#define MAX_KINDS    12
#define MAX_SITES    3 /* that describe a kind */

struct kind {
    const struct rank *model; /* its first rank */
    GArray *numbers;          /* of int64_t: all its ranks */
    guint index;              /* 0 for the commonest */
};

struct rank {
    int64_t number;
    GHashTable *sites; /* from a site's label to the index of the view's group that is there */
    struct kind *kind;
    bool has_lead;
};

static void destroy_rank(void *rank)
{
    g_hash_table_unref(((struct rank *)rank)->sites);
    g_free(rank);
}

static void destroy_kind(void *kind)
{
    g_array_unref(((struct kind *)kind)->numbers);
    g_free(kind);
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE((*(struct rank *const *)left)->number, (*(struct rank *const *)right)->number);
}

static int compare_kinds(const void *left, const void *right)
{
    return COMPARE((*(struct kind *const *)right)->numbers->len,
                   (*(struct kind *const *)left)->numbers->len);
}

static void note_sites(const struct report_view *view, GHashTable *by_process)
{
    for (guint i = 0; i < view->groups->len; i++) {
        const struct snapshot_group *group = view->groups->pdata[i];
        bool is_in_program = stack_own_frame(group->stack, OWN_SURELY);

        if (group->is_idle || !group->stack)
            continue;

        g_autofree char *site = sites_label(group->stack);

        each_element (const struct snapshot_thread, thread, group->threads) {
            struct rank *rank = g_hash_table_lookup(
                by_process, roster_find(view->roster, thread->host, thread->pid));

            if (rank && (is_in_program || snapshot_thread_is_main(thread)) &&
                !g_hash_table_contains(rank->sites, site))
                g_hash_table_insert(rank->sites, g_strdup(site), GUINT_TO_POINTER(i));
        }
    }
}

static void note_leads(const struct report_view *view, GHashTable *by_process)
{
    each_item (const struct lead, lead, view->leads) {
        each_element (const struct actor_id, actor, lead->actors) {
            struct rank *rank =
                g_hash_table_lookup(by_process, roster_find(view->roster, lead->host, actor->pid));

            if (rank)
                rank->has_lead = true;
        }
    }
}

/* Returns a list of struct rank, by number. Processes that inherited a rank count as part of it. */
static GPtrArray *collect_ranks(const struct report_view *view)
{
    GPtrArray *ranks = g_ptr_array_new_with_free_func(destroy_rank);
    g_autoptr(GHashTable) by_number = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) by_process = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) launchers = roster_launchers(view->roster);

    each_element (const struct report_process, process, view->report->processes) {
        if (!process->rank || g_hash_table_contains(launchers, process))
            continue;

        struct rank *rank = g_hash_table_lookup(by_number, &(int64_t){rank_number(process)});

        if (!rank) {
            rank = g_new0(struct rank, 1);
            rank->number = rank_number(process);
            rank->sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
            g_hash_table_insert(by_number, &rank->number, rank);
            g_ptr_array_add(ranks, rank);
        }
        g_hash_table_insert(by_process, (void *)process, rank);
    }
    note_sites(view, by_process);
    note_leads(view, by_process);
    g_ptr_array_sort(ranks, compare_ranks);
    return ranks;
}

static guint hash_sites(const void *sites)
{
    g_autoptr(GList) labels = g_hash_table_get_keys((GHashTable *)sites);
    guint hash = 0;

    for (const GList *label = labels; label; label = label->next)
        hash += g_str_hash(label->data);
    return hash;
}

/* The labels of `sites` that `others` lacks. `others` may be NULL. */
static GList *sites_beyond(GHashTable *sites, GHashTable *others)
{
    g_autoptr(GList) labels = g_hash_table_get_keys(sites);
    GList *beyond = NULL;

    for (const GList *label = labels; label; label = label->next) {
        if (!others || !g_hash_table_contains(others, label->data))
            beyond = g_list_prepend(beyond, label->data);
    }
    return beyond;
}

static gboolean same_sites(const void *left, const void *right)
{
    g_autoptr(GList) beyond = sites_beyond((GHashTable *)left, (GHashTable *)right);

    return !beyond &&
           g_hash_table_size((GHashTable *)left) == g_hash_table_size((GHashTable *)right);
}

/* Returns a list of struct kind, the commonest first. Sets each rank's. */
static GPtrArray *sort_into_kinds(const GPtrArray *ranks)
{
    GPtrArray *kinds = g_ptr_array_new_with_free_func(destroy_kind);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_sites, same_sites);

    each_item (struct rank, rank, ranks) {
        rank->kind = g_hash_table_lookup(known, rank->sites);
        if (!rank->kind) {
            rank->kind = g_new0(struct kind, 1);
            rank->kind->model = rank;
            rank->kind->numbers = g_array_new(false, false, sizeof(int64_t));
            g_hash_table_insert(known, rank->sites, rank->kind);
            g_ptr_array_add(kinds, rank->kind);
        }
        g_array_append_val(rank->kind->numbers, rank->number);
    }
    g_ptr_array_sort(kinds, compare_kinds);
    for (guint i = 0; i < kinds->len; i++)
        ((struct kind *)kinds->pdata[i])->index = i;
    return kinds;
}

static int compare_groups(const void *left, const void *right, void *sites)
{
    return COMPARE(GPOINTER_TO_UINT(g_hash_table_lookup(sites, left)),
                   GPOINTER_TO_UINT(g_hash_table_lookup(sites, right)));
}

/*
 * The labels that set a rank apart from the commonest kind, or one of that kind from the next; or
 * else all of its own. They are in the order of the view's groups.
 */
static GList *telling_sites(const GPtrArray *kinds, const struct rank *rank)
{
    const struct kind *other = kinds->pdata[rank->kind->index == 0 && kinds->len > 1];
    GList *sites =
        sites_beyond(rank->sites, other->model->sites) ?: sites_beyond(rank->sites, NULL);

    return g_list_sort_with_data(sites, compare_groups, rank->sites);
}

static void draw_cell(GString *out, const GPtrArray *kinds, const struct rank *rank)
{
    g_autoptr(GList) sites = telling_sites(kinds, rank);

    markup(out, "<a class=\"kind-%u%s\"", MIN(rank->kind->index, COLOURS),
           rank->has_lead ? " pointed" : "");
    if (sites)
        markup(out, " href=\"#" GROUP_ID "\"",
               GPOINTER_TO_UINT(g_hash_table_lookup(rank->sites, sites->data)));
    /* The Tab key would take a thousand presses to cross the ranks that are like the rest. */
    markup(out, "%s>%" PRId64 "</a>", rank->kind->index == 0 ? " tabindex=-1" : "", rank->number);
}

static void describe_kind(struct page *page, const GPtrArray *kinds, const struct kind *kind)
{
    struct pen *pen = &page->pen;
    g_autoptr(GList) sites = telling_sites(kinds, kind->model);
    guint shown = 0;
    g_autofree char *class = g_strdup_printf("kind kind-%u", MIN(kind->index, COLOURS));
    guint count;
    g_autofree char *ranges = format_ranges(kind->numbers, &count);

    pen_begin(pen, class);
    if (count == 1)
        pen_line(pen, STYLE_STRONG, "Rank %s", ranges);
    else
        pen_line(pen, STYLE_STRONG, "%u ranks: %s", count, ranges);
    for (const GList *site = sites; site && shown++ < MAX_SITES; site = site->next) {
        pen_print(pen, STYLE_PLAIN, "in ");
        pen_line(pen, STYLE_NAME, "%s", (const char *)site->data);
    }
    if (!sites)
        pen_line(pen, STYLE_PLAIN, "No thread was seen in the program's code.");
    pen_end(pen);
}

void page_ranks(struct page *page)
{
    GString *out = page->pen.out;
    g_autoptr(GPtrArray) ranks = collect_ranks(page->view);
    g_autoptr(GPtrArray) kinds = sort_into_kinds(ranks);

    if (ranks->len < FEWEST_RANKS || page->view->groups->len == 0)
        return;
    page_begin_section(page, "ranks", "Ranks", RANKS_BYTES);
    pen_line(&page->pen, STYLE_FAINT,
             "Ranks of one colour are at the same lines, and one that a lead points "
             "to has a ring. Click a rank for its stack.");
    markup(out, "<div class=\"grid%s\">", ranks->len > MAX_NUMBERED ? " dense" : "");
    each_item (const struct rank, rank, ranks) {
        if (pen_is_full(&page->pen))
            page->sheet.dropped_lines++;
        else
            draw_cell(out, kinds, rank);
    }
    g_string_append(out, "</div>\n");
    for (guint i = 0; i < MIN(kinds->len, MAX_KINDS); i++)
        describe_kind(page, kinds, kinds->pdata[i]);
    if (kinds->len > MAX_KINDS)
        pen_line(&page->pen, STYLE_FAINT, "The other ranks differ in %u more way%s.",
                 kinds->len - MAX_KINDS, plural(kinds->len - MAX_KINDS));
    page_end_section(page);
}
