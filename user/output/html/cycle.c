/* A finding's waits as boxes and arrows: each thread, what it waits for, and who holds that. */
#include "output/html/page.h"
#include "output/label.h"
#include "output/sites.h"

#define MAX_BOXES 12

/* The first of the finding's threads that `waiter` waits for, or NULL. */
static struct finding_thread *find_holder(GHashTable *members, const struct finding_thread *waiter)
{
    if (!waiter->waits_for.type)
        return NULL;
    each_element (const struct actor_id, id, waiter->waits_for.held_by) {
        struct finding_thread *holder = g_hash_table_lookup(members, id);

        if (holder)
            return holder;
    }
    return NULL;
}

/*
 * Follows holders from the first waiter. Returns whether the path comes back to its first thread.
 */
static bool follow_holders(const struct finding *finding, GPtrArray *path)
{
    g_autoptr(GHashTable) members = g_hash_table_new(actor_id_hash, actor_id_equal);
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    struct finding_thread *at = NULL;
    guint start;

    each_item (struct finding_thread, thread, finding->threads) {
        g_hash_table_insert(members, &thread->id, thread);
        if (!at && thread->waits_for.type)
            at = thread;
    }
    for (; at && g_hash_table_add(visited, at); at = find_holder(members, at))
        g_ptr_array_add(path, at);
    if (!at || !g_ptr_array_find(path, at, &start))
        return false;
    g_ptr_array_remove_range(path, 0, start);
    return true;
}

static void draw_thread(struct pen *pen, const struct finding *finding,
                        const struct finding_thread *thread)
{
    pen_begin(pen, "step");
    pen_print(pen, STYLE_STRONG, "%s", actor_label(thread->id, thread->name).text);
    if (thread->pid != finding->pid)
        pen_print(pen, STYLE_PLAIN, " of pid %d", thread->pid);
    if (thread->stack && thread->stack->depth > 0) {
        g_autofree char *site = sites_label(thread->stack);

        pen_print(pen, STYLE_PLAIN, ", in ");
        pen_print(pen, STYLE_NAME, "%s", site);
    }
    pen_newline(pen);
    if (!thread->waits_for.type && thread->doing)
        pen_line(pen, STYLE_PLAIN, "%s", thread->doing);
    pen_end(pen);
    if (!thread->waits_for.type)
        return;

    g_autofree char *awaited = label_awaited(&thread->waits_for);

    pen_begin(pen, "arrow");
    pen_line(pen, STYLE_PLAIN, "waits for %s", awaited);
    pen_end(pen);
}

void page_cycle(struct page *page, const struct finding *finding)
{
    struct pen *pen = &page->pen;
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    bool is_cycle = follow_holders(finding, path);

    /* The threads of a lock-order finding got their locks, and wait for nobody. */
    if (finding->kind == FINDING_LOCK_ORDER || (path->len < 2 && !is_cycle))
        return;
    pen_begin(pen, is_cycle ? "chain cycle" : "chain");
    for (guint i = 0; i < MIN(path->len, MAX_BOXES); i++)
        draw_thread(pen, finding, path->pdata[i]);
    if (path->len > MAX_BOXES) {
        pen_begin(pen, "arrow");
        pen_line(pen, STYLE_FAINT, "and so on, through %u more", path->len - MAX_BOXES);
        pen_end(pen);
    }
    pen_end(pen);
}
