/*
 * A lock takes about 2.6 KB on its way into a report, and a program may have a million. So a large
 * profile replaces the locks that nobody will look at one by one with their sums. No time is lost.
 */
#include "analysis/profile_entries.h"
#include "report/kinship.h"
#include "report/site.h"

#define ENTRIES_PER_FOLD 10000
#define CROWDED_ENTRIES  20000
#define KEPT_ENTRIES     10000

static void fold_entry(struct profile *profile, struct entry *sum, struct entry *entry)
{
    struct lock_identity identity = entry->identity;
    size_t frames = shares_move(&sum->samples[BLAME_WAITER], &entry->samples[BLAME_WAITER]) +
                    shares_move(&sum->samples[BLAME_HOLDER], &entry->samples[BLAME_HOLDER]) +
                    shares_move(&sum->seen_holders, &entry->seen_holders);

    identity.address = 0;
    entry_identify(sum, &identity);
    entry_settle(sum, &entry->settled, entry->unblamed_ns);
    sum->untimed_ns += entry->untimed_ns;
    sum->seen_ns += entry->seen_ns;
    profile->frames -= MIN(frames, profile->frames);
}

bool profile_fold(struct profile *profile, process_test *is_gone, void *context)
{
    guint count = g_hash_table_size(profile->entries);

    if (count < MIN(profile->entries_after_fold + ENTRIES_PER_FOLD, MAX_PROFILE_ENTRIES))
        return false;

    g_autoptr(GPtrArray) gone = g_ptr_array_new_with_free_func(entry_destroy);

    each_value (struct entry, entry, profile->entries) {
        if (entry->key.process.pid && is_gone(entry->key.process, context))
            g_ptr_array_add(gone, entry);
    }
    each_item (struct entry, entry, gone) {
        const struct lock_identity *lock = &entry->identity;
        /* Names are interned, so their addresses stand for them. */
        struct profile_key key = {{.epoch = g_str_hash(lock->command ?: "")},
                                  entry->key.kind,
                                  (uint64_t)lock->type,
                                  (uint64_t)lock->name};

        g_hash_table_steal(profile->entries, &entry->key);
        if (lock->type)
            fold_entry(profile, profile_entry(profile, &key), entry);
    }
    profile->entries_after_fold = g_hash_table_size(profile->entries);
    return gone->len > 0;
}

bool profile_is_crowded(const struct profile *profile)
{
    return g_hash_table_size(profile->entries) >= CROWDED_ENTRIES;
}

/* Locks with a stack are worth most, since their neighbours in memory are classed by them. */
static int compare_worth(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left;
    const struct entry *b = *(struct entry *const *)right;

    return COMPARE(!a->samples[BLAME_WAITER], !b->samples[BLAME_WAITER])
               ?: COMPARE(b->settled.wait_ns, a->settled.wait_ns);
}

static void destroy_sketch(void *lock)
{
    report_lock_clear(lock);
    g_free(lock);
}

/* Returns a list of struct report_lock: as much of each entry as tells its class. */
static GPtrArray *sketch_locks(const GPtrArray *entries)
{
    GPtrArray *locks = g_ptr_array_new_with_free_func(destroy_sketch);

    each_item (const struct entry, entry, entries) {
        struct report_lock *lock = report_add_lock(locks);

        lock->pid = entry->key.process.pid;
        lock->command = name_ref(entry->identity.command);
        lock->type = name_new(entry->identity.type->name);
        lock->name = name_ref(entry->identity.name);
        lock->address = entry->identity.address;
        shares_apportion(entry->samples[BLAME_WAITER], NS_PER_S, 1, lock->waiters);
        report_lock_sort(lock);
    }
    return locks;
}

/* The sum for `entry`, which is of one class with `first`, of which `sketch` was made. */
static struct entry *sum_for(struct profile *profile, const struct entry *entry,
                             const struct entry *first, const struct report_lock *sketch)
{
    const struct blame *waiter = sketch->waiters->len ? (void *)sketch->waiters->data : NULL;
    const struct frame *site = waiter ? stack_site(waiter->stack) : NULL;
    struct lock_identity identity = {first->identity.type, 0, kinship_variable(sketch),
                                     entry->identity.command, CERTAINTY_FROM_STACK};
    /* Names are interned, so their addresses stand for them. */
    uint64_t place = site ? (uint64_t)site->function + (site->line ?: site->offset) : 0;
    struct profile_key key = {entry->key.process, PROFILE_FUTEX,
                              (uint64_t)identity.type + 31 * place, (uint64_t)identity.name};
    struct entry *sum = profile_entry(profile, &key);

    entry_identify(sum, &identity);
    name_unref(identity.name);
    return sum;
}

/*
 * The time of a lock without a stack stays without one, for its class to share out by all its
 * samples. But a sum has no neighbours in memory, so one lock borrows the stack that tells the
 * class.
 */
static void add_unsampled(struct profile *profile, struct entry *sum, const struct entry *entry,
                          const struct report_lock *sketch)
{
    shares_t **shares = &sum->samples[BLAME_WAITER];
    bool borrows = !*shares && sketch->waiters->len > 0;
    const struct stack *stack =
        borrows ? g_array_index(sketch->waiters, struct blame, 0).stack : profile->unknown;

    if (shares_add(shares, stack, (double)entry->settled.wait_ns, 1))
        profile->frames += stack->depth;
}

static void sum_lesser(struct profile *profile, const GPtrArray *entries, guint kept)
{
    g_autoptr(GPtrArray) sketches = sketch_locks(entries);
    g_autofree guint *firsts = kinship_find(sketches);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) summed = g_ptr_array_new_with_free_func(entry_destroy);

    for (guint i = kept; i < entries->len; i++) {
        struct entry *entry = entries->pdata[i];
        const struct entry *first = entries->pdata[firsts[i]];
        /* A lock's time must not become idle time, nor the other way round. */
        guint like = first->identity.type->class == entry->identity.type->class ? firsts[i] : i;

        /* The sample that tells its class may be still to come. */
        if (((struct report_lock *)sketches->pdata[like])->waiters->len == 0 &&
            !entry->was_spared) {
            entry->was_spared = true;
            continue;
        }
        g_hash_table_steal(profile->entries, &entry->key);
        g_ptr_array_add(summed, entry);

        struct entry *sum = sum_for(profile, entry, entries->pdata[like], sketches->pdata[like]);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, sum)) + 1;

        g_hash_table_insert(counts, sum, GUINT_TO_POINTER(count));
        sum->locks = MAX(sum->locks, count);
        if (!entry->samples[BLAME_WAITER])
            add_unsampled(profile, sum, entry, sketches->pdata[like]);
        fold_entry(profile, sum, entry);
    }
}

bool profile_thin(struct profile *profile)
{
    guint count = g_hash_table_size(profile->entries);

    if (count < MAX(CROWDED_ENTRIES, profile->entries_after_thinning + ENTRIES_PER_FOLD / 2))
        return false;

    g_autoptr(GPtrArray) settled = g_ptr_array_new();

    each_value (struct entry, entry, profile->entries) {
        bool is_word = entry->key.kind == PROFILE_FUTEX && entry->key.scope == 0;

        if (is_word && entry->has_all_totals && !entry->reading && entry->identity.type)
            g_ptr_array_add(settled, entry);
    }
    g_ptr_array_sort(settled, compare_worth);
    if (settled->len > KEPT_ENTRIES)
        sum_lesser(profile, settled, KEPT_ENTRIES);
    profile->entries_after_thinning = g_hash_table_size(profile->entries);
    return settled->len > KEPT_ENTRIES;
}
