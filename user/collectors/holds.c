#include "collectors/holds.h"

#include "sources/bpf/deep.h"
#include "waits/deep.h"

#define MAX_SITES 20000 /* in one process */
#define MAX_HOLDS 50000

const char *const hold_type_names[HOLD_MODES] = {
    [HOLD_MUTEX] = "mutex",         [HOLD_READ] = "rwlock", [HOLD_WRITE] = "rwlock",
    [HOLD_SEMAPHORE] = "semaphore", [HOLD_ONCE] = "once",   [HOLD_GUARD] = "static-guard",
};

struct holds {
    struct look *look;
    GHashTable *table; /* of struct report_hold; several sites may prove to have one stack */
    const struct stack *unknown;
    uint64_t lost;
};

void sites_take_sample(struct process *process, const struct sample_record *sample)
{
    GHashTable *sites = g_datalist_get_data(&process->attachments, "sites");

    if (!sites) {
        sites = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)stack_unref);
        g_datalist_set_data_full(&process->attachments, "sites", sites,
                                 (GDestroyNotify)g_hash_table_unref);
    }
    if (g_hash_table_size(sites) >= MAX_SITES || sites_stack(process, sample->wait.value))
        return;

    g_autoptr(Trace) trace = trace_of_sample(process, sample);

    g_hash_table_insert(sites, GUINT_TO_POINTER(sample->wait.value), (void *)trace_resolve(trace));
}

const struct stack *sites_stack(struct process *process, uint32_t site)
{
    GHashTable *sites = g_datalist_get_data(&process->attachments, "sites");

    return sites ? g_hash_table_lookup(sites, GUINT_TO_POINTER(site)) : NULL;
}

static guint hash_hold(const void *data)
{
    const struct report_hold *hold = data;

    return g_int64_hash(&hold->address) ^ stack_hash(hold->stack);
}

static gboolean holds_equal(const void *left, const void *right)
{
    const struct report_hold *a = left;
    const struct report_hold *b = right;

    return a->pid == b->pid && a->address == b->address && stack_equal(a->stack, b->stack);
}

static void destroy_hold(void *hold)
{
    report_hold_clear(hold);
    g_free(hold);
}

static GHashTable *create_table(void)
{
    return g_hash_table_new_full(hash_hold, holds_equal, destroy_hold, NULL);
}

struct holds *holds_create(struct look *look)
{
    struct holds *holds = g_new(struct holds, 1);

    *holds = (struct holds){look, create_table(), stack_create(NULL, 0, false), 0};
    return holds;
}

void holds_destroy(struct holds *holds)
{
    g_hash_table_unref(holds->table);
    stack_unref(holds->unknown);
    g_free(holds);
}

/* Takes its own references. */
static void add_to(GHashTable *table, const struct report_hold *more)
{
    struct report_hold *hold = g_hash_table_lookup(table, more);

    if (!hold) {
        name_ref(more->type);
        name_ref(more->name);
        stack_ref(more->stack);
        g_hash_table_add(table, g_memdup2(more, sizeof *more));
        return;
    }
    hold->holds += more->holds;
    hold->hold_ns += more->hold_ns;
    hold->max_hold_ns = MAX(hold->max_hold_ns, more->max_hold_ns);
}

static void add_hold(struct holds *holds, GHashTable *table, const struct hold_key *key,
                     const struct hold_stats *stats)
{
    struct process *process = process_table_find(holds->look->processes, key->process);
    const struct stack *stack = process ? sites_stack(process, key->site) : NULL;
    struct report_hold hold = {
        .pid = key->process.pid,
        .type = name_new(hold_type_names[key->mode]),
        .name = process ? process_name_at(process, key->address) : NULL,
        .address = key->address,
        .stack = stack ?: holds->unknown,
        .holds = stats->holds,
        .hold_ns = stats->hold_ns,
        .max_hold_ns = stats->max_hold_ns,
    };

    if (g_hash_table_size(table) < MAX_HOLDS || g_hash_table_contains(table, &hold))
        add_to(table, &hold);
    else
        holds->lost += stats->holds;
    name_unref(hold.type);
    name_unref(hold.name);
}

static void take_hold(const struct hold_key *key, const struct hold_stats *stats, void *context)
{
    struct holds *holds = context;

    if (stats->holds > 0)
        add_hold(holds, holds->table, key, stats);
}

void holds_collect(struct holds *holds)
{
    if (holds->look->held_locks)
        capture_take_holds(holds->look->capture, take_hold, holds);
}

static void add_open_holds(struct holds *holds, const struct sighting *sighting, GHashTable *table,
                           uint64_t since_ns, uint64_t at_ns)
{
    for (uint32_t i = 0; sighting->held && i < MIN(sighting->held->count, MAX_HELD_LOCKS); i++) {
        const struct held_lock *lock = &sighting->held->locks[i];
        struct hold_key key = {sighting->process->id, lock->address, lock->site, lock->mode};
        uint64_t held_ns = at_ns - CLAMP(lock->since_ns, since_ns, at_ns);

        /* The end of a once is never seen, and so a listed one may be long over. */
        if (lock->mode <= HOLD_WRITE && deep_has_acquired(sighting, lock))
            add_hold(holds, table, &key, &(struct hold_stats){1, held_ns, held_ns});
    }
}

void holds_report(struct holds *holds, uint64_t since_ns, uint64_t at_ns, bool reset,
                  struct report *report)
{
    g_autoptr(GHashTable) table = create_table();

    holds_collect(holds);
    each_value (const struct report_hold, hold, holds->table)
        add_to(table, hold);
    each_item (const struct sighting, sighting, holds->look->threads)
        add_open_holds(holds, sighting, table, since_ns, at_ns);
    each_value (struct report_hold, hold, table) {
        g_array_append_vals(report->holds, hold, 1);
        *hold = (struct report_hold){0};
    }
    report->lost[LOSS_HELD_LOCKS] += holds->lost;
    if (reset) {
        g_hash_table_remove_all(holds->table);
        holds->lost = 0;
    }
}
