#include "analysis/problems.h"

#include "analysis/graph.h"

struct problem_search {
    const GPtrArray *actors;
    GHashTable *indexes; /* by identity, plus one */
    GHashTable *queues;  /* a resource's waiters as a GPtrArray, longest wait first, by any wait */
    struct graph *graph; /* its last node stands for every actor that the look lacks */
    bool *taken;
    bool *passed; /* by find_root_stall() */
    GHashTable *taken_queues;
};

static struct actor *actor_at(const struct problem_search *search, guint index)
{
    return index < search->actors->len ? search->actors->pdata[index] : NULL;
}

static guint index_of(const struct problem_search *search, const struct actor_id *actor)
{
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(search->indexes, actor));

    return found ? found - 1 : search->actors->len;
}

static bool can_stall(const struct wait *wait)
{
    return wait->type && !wait->is_idle &&
           (wait->type->class == WAIT_LOCK || wait->type->class == WAIT_RENDEZVOUS);
}

/* Whether the waiters of this lock are kept together, to be one stall or one abandoned lock. */
static bool has_queue(const struct wait *wait)
{
    return can_stall(wait) || wait->gone_holder;
}

static guint hash_resource(const void *data)
{
    const struct wait *wait = data;

    return g_int64_hash(&wait->address) * 31 + g_int64_hash(&wait->scope);
}

static gboolean is_same_resource(const void *left, const void *right)
{
    const struct wait *a = left;
    const struct wait *b = right;

    return a->scope == b->scope && a->address == b->address && a->type == b->type;
}

static GPtrArray *queue_of(const struct problem_search *search, const struct actor *actor)
{
    return has_queue(&actor->wait) ? g_hash_table_lookup(search->queues, &actor->wait) : NULL;
}

static int compare_longest_first(const void *left, const void *right)
{
    return COMPARE((*(struct actor *const *)right)->wait.waited_ns,
                   (*(struct actor *const *)left)->wait.waited_ns);
}

static void add_groups(struct problem_search *search, guint waiter, const struct wait *wait)
{
    g_autoptr(GArray) group = g_array_new(false, false, sizeof(guint));
    const struct holder *end = (const struct holder *)wait->holders->data + wait->holders->len;

    each_element (const struct holder, holder, wait->holders) {
        guint index = index_of(search, &holder->id);

        g_array_append_val(group, index);
        if (holder + 1 == end || holder[1].group != holder->group) {
            graph_add_group(search->graph, waiter, (guint *)group->data, group->len,
                            wait->timed || wait->doubt || wait->type->class == WAIT_RENDEZVOUS);
            g_array_set_size(group, 0);
        }
    }
}

struct problem_search *problem_search_create(const GPtrArray *actors)
{
    struct problem_search *search = g_new0(struct problem_search, 1);

    search->actors = actors;
    search->indexes = g_hash_table_new(actor_id_hash, actor_id_equal);
    search->queues = g_hash_table_new_full(hash_resource, is_same_resource, NULL,
                                           (GDestroyNotify)g_ptr_array_unref);
    search->graph = graph_create(actors->len + 1);
    search->taken = g_new0(bool, actors->len + 1);
    search->passed = g_new0(bool, actors->len + 1);
    search->taken_queues = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < actors->len; i++)
        g_hash_table_insert(search->indexes, &actor_at(search, i)->id, GUINT_TO_POINTER(i + 1));
    for (guint i = 0; i < actors->len; i++) {
        struct actor *actor = actors->pdata[i];

        if (actor->wait.type && actor->wait.holders->len > 0)
            add_groups(search, i, &actor->wait);
        if (!has_queue(&actor->wait))
            continue;
        if (!queue_of(search, actor))
            g_hash_table_insert(search->queues, &actor->wait, g_ptr_array_new());
        g_ptr_array_add(queue_of(search, actor), actor);
    }
    each_value (GPtrArray, queue, search->queues)
        g_ptr_array_sort(queue, compare_longest_first);
    return search;
}

void problem_search_destroy(struct problem_search *search)
{
    g_hash_table_unref(search->indexes);
    g_hash_table_unref(search->queues);
    graph_destroy(search->graph);
    g_free(search->taken);
    g_free(search->passed);
    g_hash_table_unref(search->taken_queues);
    g_free(search);
}

static struct problem *add_problem(GPtrArray *problems, enum finding_kind kind, char *identity)
{
    struct problem *problem = g_new0(struct problem, 1);

    problem->kind = kind;
    problem->identity = identity;
    problem->members = g_ptr_array_new();
    problem->behind = g_ptr_array_new();
    g_ptr_array_add(problems, problem);
    return problem;
}

void problem_destroy(struct problem *problem)
{
    g_free(problem->identity);
    g_ptr_array_unref(problem->members);
    g_ptr_array_unref(problem->behind);
    g_free(problem);
}

static char *lock_identity(enum finding_kind kind, const struct wait *wait)
{
    return g_strdup_printf("%d %" PRIx64 " %" PRIx64, kind, wait->scope, wait->address);
}

char *stall_identity(const struct wait *wait)
{
    return lock_identity(FINDING_STALL, wait);
}

static void add_deadlock(const struct problem_search *search, const GArray *cycle,
                         GPtrArray *problems)
{
    struct problem *problem = add_problem(problems, FINDING_DEADLOCK, NULL);
    GString *identity = g_string_new("cycle");

    problem->lasted_ns = UINT64_MAX;
    each_element (const guint, index, cycle) {
        struct actor *actor = search->actors->pdata[*index];

        g_ptr_array_add(problem->members, actor);
        g_string_append_printf(identity, " %d:%s:%" PRIx64, actor->pid,
                               actor_number(actor->id).text, actor->wait.address);
        problem->lasted_ns = MIN(problem->lasted_ns, actor->wait.waited_ns);
    }
    problem->waiters = cycle->len;
    problem->identity = g_string_free(identity, false);
}

static void add_if_abandoned(const GPtrArray *queue, GPtrArray *problems)
{
    struct problem *problem = NULL;

    each_item (struct actor, actor, queue) {
        if (!actor->wait.gone_holder || actor->wait.timed || actor->wait.doubt)
            continue;
        if (!problem) {
            problem = add_problem(problems, FINDING_ABANDONED,
                                  lock_identity(FINDING_ABANDONED, &actor->wait));
            problem->lasted_ns = actor->wait.waited_ns;
        }
        g_ptr_array_add(problem->members, actor);
        problem->waiters++;
    }
}

GPtrArray *problem_search_suspects(struct problem_search *search)
{
    GPtrArray *problems = g_ptr_array_new();
    g_autoptr(GPtrArray) cycles = graph_find_deadlocks(search->graph);

    each_item (const GArray, cycle, cycles)
        add_deadlock(search, cycle, problems);
    each_value (const GPtrArray, queue, search->queues)
        add_if_abandoned(queue, problems);
    return problems;
}

static void take_members(struct problem_search *search, const struct problem *problem)
{
    each_item (const struct actor, actor, problem->members)
        search->taken[index_of(search, &actor->id)] = true;
}

/* A waiter for the same lock as a stuck thread is stuck too, even if its holder is unknown. */
static void add_fellow_waiters(struct problem_search *search, GArray *set, guint from)
{
    for (guint i = from; i < set->len; i++) {
        GPtrArray *queue = queue_of(search, search->actors->pdata[g_array_index(set, guint, i)]);

        if (!queue || !g_hash_table_add(search->taken_queues, queue))
            continue;
        each_item (const struct actor, fellow, queue) {
            guint index = index_of(search, &fellow->id);

            if (!search->taken[index])
                g_array_append_val(set, index);
            search->taken[index] = true;
        }
    }
}

static void find_behind(struct problem_search *search, struct problem *problem)
{
    g_autoptr(GArray) set = g_array_new(false, false, sizeof(guint));

    each_item (const struct actor, actor, problem->members) {
        guint index = index_of(search, &actor->id);

        g_array_append_val(set, index);
    }
    for (guint done = 0; done < set->len;) {
        guint from = done;

        graph_add_blocked(search->graph, set, from, search->taken);
        done = set->len;
        add_fellow_waiters(search, set, from);
    }
    for (guint i = problem->members->len; i < set->len; i++)
        g_ptr_array_add(problem->behind, actor_at(search, g_array_index(set, guint, i)));
}

void problem_search_claim(struct problem_search *search, const GPtrArray *problems)
{
    each_item (const struct problem, problem, problems)
        take_members(search, problem);
    each_item (struct problem, problem, problems)
        find_behind(search, problem);
}

static bool is_stalled(const struct problem_search *search, const GPtrArray *queue,
                       uint64_t stall_ns)
{
    const struct actor *first = queue ? queue->pdata[0] : NULL;

    /* A frozen waiter would be no further if it had the lock. */
    return first && can_stall(&first->wait) && first->wait.waited_ns >= stall_ns &&
           first->suspension != SUSPENSION_FROZEN && !search->taken[index_of(search, &first->id)];
}

/*
 * Follows the holders to the last stalled lock, since the others only queue behind that. An actor
 * that was passed before is taken by now or leads to no stalled lock, so none is passed twice.
 */
static const GPtrArray *find_root_stall(struct problem_search *search, const GPtrArray *queue,
                                        uint64_t stall_ns)
{
    guint index = index_of(search, &((const struct actor *)queue->pdata[0])->id);

    for (const struct actor *actor; (actor = actor_at(search, index)) && !search->passed[index];) {
        search->passed[index] = true;
        if (is_stalled(search, queue_of(search, actor), stall_ns))
            queue = queue_of(search, actor);
        if (actor->wait.type && actor->wait.holders->len == 1)
            index = index_of(search, &g_array_index(actor->wait.holders, struct holder, 0).id);
    }
    return queue;
}

static void add_stall(struct problem_search *search, const GPtrArray *queue, GPtrArray *problems)
{
    const struct actor *first = queue->pdata[0];
    struct problem *problem = add_problem(problems, FINDING_STALL, stall_identity(&first->wait));
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);

    problem->lasted_ns = first->wait.waited_ns;
    problem->waiters = queue->len;
    each_item (struct actor, waiter, queue) {
        g_hash_table_add(listed, waiter);
        g_ptr_array_add(problem->members, waiter);
    }
    each_item (const struct actor, waiter, queue) {
        each_element (const struct holder, holder, waiter->wait.holders) {
            struct actor *actor = actor_at(search, index_of(search, &holder->id));

            if (actor && g_hash_table_add(listed, actor))
                g_ptr_array_add(problem->members, actor);
        }
    }
    take_members(search, problem);
    find_behind(search, problem);
}

GPtrArray *problem_search_stalls(struct problem_search *search, uint64_t stall_ns)
{
    GPtrArray *problems = g_ptr_array_new();

    /* In the order of the actors, so that each look makes the same choices. */
    each_item (const struct actor, actor, search->actors) {
        const GPtrArray *queue = queue_of(search, actor);

        while (is_stalled(search, queue, stall_ns))
            add_stall(search, find_root_stall(search, queue, stall_ns), problems);
    }
    return problems;
}

bool problem_touches_target(const struct problem *problem)
{
    const GPtrArray *lists[] = {problem->members, problem->behind};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        each_item (const struct actor, actor, lists[i]) {
            if (actor->is_target)
                return true;
        }
    }
    return false;
}

char *problem_fingerprint(const struct problem *problem)
{
    GString *text = g_string_new(problem->identity);
    /* An abandoned lock may gain waiters at any time, and the first is proof enough. */
    guint compared = problem->kind == FINDING_DEADLOCK ? problem->waiters : 1;

    for (guint i = 0; i < compared; i++) {
        const struct actor *actor = problem->members->pdata[i];

        g_string_append_printf(text, ";%s %" PRIx64 " %" PRIx64, actor_number(actor->id).text,
                               actor->progress, actor->wait.gone_holder);
        each_element (const struct holder, holder, actor->wait.holders)
            g_string_append_printf(text, " %s", actor_number(holder->id).text);
    }
    return g_string_free(text, false);
}
