#include "analysis/order.h"

#define MAX_ACQUISITIONS          200000
#define MAX_ACQUISITIONS_PER_PAIR 12
#define MAX_SEARCH_STEPS          20000

/* A step, with every lock that its thread had then. */
struct acquisition {
    struct order_step step;
    guint retractions; /* of its thread, at that time */
    guint guard_count;
    struct guard {
        uint64_t address;
        bool is_shared;
    } guards[];
};

struct order_graph {
    GHashTable *after;       /* a held lock's lifetime to a GPtrArray of struct acquisition */
    GHashTable *pairs;       /* two lifetimes to a GPtrArray of the same, which owns them */
    GHashTable *retractions; /* a tid to their number */
    GHashTable *reported;    /* hashes of the inversions' call sites */
    guint acquisitions;
};

struct search {
    const struct order_graph *graph;
    const struct acquisition *path[MAX_INVERSION_LOCKS];
    guint length;
    int steps_left;
};

struct order_graph *order_graph_create(void)
{
    struct order_graph *graph = g_new0(struct order_graph, 1);

    graph->after = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    graph->pairs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    graph->retractions = g_hash_table_new(NULL, NULL);
    graph->reported = g_hash_table_new(NULL, NULL);
    return graph;
}

void order_graph_destroy(struct order_graph *graph)
{
    g_hash_table_unref(graph->after);
    g_hash_table_unref(graph->pairs);
    g_hash_table_unref(graph->retractions);
    g_hash_table_unref(graph->reported);
    g_free(graph);
}

static guint retractions_of(const struct order_graph *graph, int tid)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(graph->retractions, GINT_TO_POINTER(tid)));
}

void order_graph_retract(struct order_graph *graph, int tid)
{
    g_hash_table_insert(graph->retractions, GINT_TO_POINTER(tid),
                        GUINT_TO_POINTER(retractions_of(graph, tid) + 1));
}

static bool stands(const struct order_graph *graph, const struct acquisition *acquisition)
{
    return acquisition->retractions == retractions_of(graph, acquisition->step.tid);
}

/* Not if they are one thread's, or were both under a lock that only one of them can have. */
static bool can_coincide(const struct acquisition *a, const struct acquisition *b)
{
    for (guint i = 0; i < a->guard_count; i++) {
        for (guint j = 0; j < b->guard_count; j++) {
            if (a->guards[i].address == b->guards[j].address &&
                !(a->guards[i].is_shared && b->guards[j].is_shared))
                return false;
        }
    }
    return a->step.tid != b->step.tid;
}

static bool is_blocked_by(const struct acquisition *waiter, const struct acquisition *holder)
{
    return waiter->step.wanted.lifetime.id == holder->step.held.lifetime.id &&
           !(waiter->step.wanted.mode == HOLD_READ && holder->step.held.mode == HOLD_READ);
}

static bool can_join(const struct search *search, const struct acquisition *next)
{
    for (guint i = 0; i < search->length; i++) {
        if (!can_coincide(search->path[i], next))
            return false;
    }
    return is_blocked_by(search->path[search->length - 1], next) && stands(search->graph, next);
}

/* Extends the path to a cycle of exactly `length` steps. */
static bool close_cycle(struct search *search, guint length)
{
    const struct acquisition *last = search->path[search->length - 1];
    const GPtrArray *candidates =
        g_hash_table_lookup(search->graph->after, GUINT_TO_POINTER(last->step.wanted.lifetime.id));

    if (search->length == length)
        return is_blocked_by(last, search->path[0]);
    for (guint i = 0; candidates && i < candidates->len && search->steps_left-- > 0; i++) {
        if (!can_join(search, candidates->pdata[i]))
            continue;
        search->path[search->length++] = candidates->pdata[i];
        if (close_cycle(search, length))
            return true;
        search->length--;
    }
    return false;
}

static void add_if_new(struct order_graph *graph, const struct search *search, GArray *inversions)
{
    struct inversion inversion = {.count = search->length};
    uint64_t sites = 0;

    for (guint i = 0; i < search->length; i++) {
        inversion.steps[i] = search->path[i]->step;
        sites += (uint64_t)inversion.steps[i].held.site << 32 | inversion.steps[i].wanted.site;
    }
    if (g_hash_table_add(graph->reported, (void *)sites))
        g_array_append_val(inversions, inversion);
}

static bool find_inversion(struct order_graph *graph, const struct acquisition *acquisition,
                           GArray *inversions)
{
    struct search search = {graph, {acquisition}, 1, MAX_SEARCH_STEPS};

    for (guint length = 2; length <= MAX_INVERSION_LOCKS; length++) {
        if (close_cycle(&search, length)) {
            add_if_new(graph, &search, inversions);
            return true;
        }
    }
    return search.steps_left > 0;
}

static struct acquisition *create_acquisition(const struct order_graph *graph, int tid,
                                              const struct lock_order *order, guint index)
{
    struct acquisition *acquisition =
        g_malloc(sizeof *acquisition + order->count * sizeof(struct guard));

    acquisition->step = (struct order_step){tid, "", order->held[index], order->wanted};
    memcpy(acquisition->step.thread, order->name, sizeof order->name);
    acquisition->retractions = retractions_of(graph, tid);
    acquisition->guard_count = order->count;
    for (guint i = 0; i < order->count; i++)
        acquisition->guards[i] =
            (struct guard){order->held[i].address, order->held[i].mode == HOLD_READ};
    return acquisition;
}

static GPtrArray *list_at(GHashTable *table, uint64_t key, GDestroyNotify destroy)
{
    GPtrArray *list = g_hash_table_lookup(table, (void *)key);

    if (!list) {
        list = g_ptr_array_new_with_free_func(destroy);
        g_hash_table_insert(table, (void *)key, list);
    }
    return list;
}

/* Whether `known` can be in every cycle that `acquisition` can, given a thread to spare. */
static bool is_as_free(const struct acquisition *known, const struct acquisition *acquisition)
{
    return known->guard_count == 1 && known->step.held.mode == acquisition->step.held.mode &&
           known->step.wanted.mode == acquisition->step.wanted.mode;
}

/* Takes the acquisition. Returns false if it was of use and there was no room. */
static bool keep(struct order_graph *graph, struct acquisition *acquisition)
{
    uint64_t held = acquisition->step.held.lifetime.id;
    g_autofree struct acquisition *owned = acquisition;
    guint standing = 0;
    guint as_free = 0;

    if (graph->acquisitions >= MAX_ACQUISITIONS)
        return false;

    GPtrArray *pair =
        list_at(graph->pairs, held << 32 | acquisition->step.wanted.lifetime.id, g_free);

    each_item (const struct acquisition, known, pair) {
        standing += stands(graph, known);
        as_free += stands(graph, known) && is_as_free(known, acquisition);
    }
    if (as_free >= MAX_INVERSION_LOCKS / 2 || standing >= MAX_ACQUISITIONS_PER_PAIR)
        return as_free > 0;
    g_ptr_array_add(list_at(graph->after, held, NULL), acquisition);
    g_ptr_array_add(pair, g_steal_pointer(&owned));
    graph->acquisitions++;
    return true;
}

bool order_graph_add(struct order_graph *graph, int tid, const struct lock_order *order,
                     GArray *inversions)
{
    bool complete = true;

    for (guint i = 0; i < order->count; i++) {
        const struct ordered_lock *held = &order->held[i];

        /* The other kinds of hold only guard. */
        if (held->mode > HOLD_WRITE || held->address == order->wanted.address ||
            !held->lifetime.id || !order->wanted.lifetime.id)
            continue;

        struct acquisition *acquisition = create_acquisition(graph, tid, order, i);

        complete &= find_inversion(graph, acquisition, inversions);
        complete &= keep(graph, acquisition);
    }
    return complete;
}
