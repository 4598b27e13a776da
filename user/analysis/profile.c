#include "analysis/profile.h"

#include "analysis/profile_entries.h"
#include "report/classes.h"

#define MAX_PROFILE_FRAMES 1000000
#define MAX_EVENTS         10000
/* The last waiter's way out of the kernel follows the last wake, and is nobody's fault. */
#define NEGLIGIBLE_BLAME 0.01

struct open_wait {
    uint64_t duration_ns;
    uint64_t seen_ns; /* less than that in a glimpse */
    bool is_glimpse;
    const struct stack *waiter;
    const struct stack *holder;
};

struct reading {
    struct wait_totals totals;
    uint64_t unblamed_ns;
    GArray *open_waits;
};

/* A lock of the report, while its entries are being added up. */
struct draft {
    struct profile_key key; /* with the lock's address */
    name_t name;            /* of a wait that has no address */
    const struct wait_type *type;
    struct report_lock *lock;
    shares_t *waiters;
    shares_t *holders;
    shares_t *seen_holders;
};

guint profile_key_hash(const void *data)
{
    const struct profile_key *key = data;

    return g_int64_hash(&key->address) * 31 + key->process.pid;
}

gboolean profile_key_equal(const void *left, const void *right)
{
    const struct profile_key *a = left;
    const struct profile_key *b = right;

    return a->process.pid == b->process.pid && a->process.epoch == b->process.epoch &&
           a->kind == b->kind && a->scope == b->scope && a->address == b->address;
}

static void forget_reading(struct entry *entry)
{
    if (entry->reading)
        g_array_unref(entry->reading->open_waits);
    g_clear_pointer(&entry->reading, g_free);
}

void entry_destroy(void *data)
{
    struct entry *entry = data;

    name_unref(entry->identity.name);
    name_unref(entry->identity.command);
    shares_clear(&entry->samples[BLAME_WAITER]);
    shares_clear(&entry->seen_holders);
    shares_clear(&entry->samples[BLAME_HOLDER]);
    forget_reading(entry);
    g_free(entry);
}

struct profile *profile_create(void)
{
    struct profile *profile = g_new0(struct profile, 1);

    profile->entries =
        g_hash_table_new_full(profile_key_hash, profile_key_equal, NULL, entry_destroy);
    profile->unknown = stack_create(NULL, 0, false);
    profile->events = g_array_new(false, false, sizeof(struct report_event));
    g_array_set_clear_func(profile->events, (GDestroyNotify)report_event_clear);
    return profile;
}

void profile_destroy(struct profile *profile)
{
    g_hash_table_unref(profile->entries);
    stack_unref(profile->unknown);
    g_array_unref(profile->events);
    g_free(profile);
}

struct entry *profile_entry(struct profile *profile, const struct profile_key *key)
{
    struct entry *entry = g_hash_table_lookup(profile->entries, key);

    if (!entry && g_hash_table_size(profile->entries) < MAX_PROFILE_ENTRIES) {
        entry = g_new0(struct entry, 1);
        entry->key = *key;
        g_hash_table_insert(profile->entries, &entry->key, entry);
    }
    return entry;
}

const struct lock_identity *entry_identity(const struct entry *entry)
{
    return &entry->identity;
}

void entry_identify(struct entry *entry, const struct lock_identity *identity)
{
    if (identity->certainty <= entry->identity.certainty)
        return;
    name_unref(entry->identity.name);
    name_unref(entry->identity.command);
    entry->identity = *identity;
    name_ref(identity->name);
    name_ref(identity->command);
}

static void add_share(struct profile *profile, shares_t **shares, const struct stack *stack,
                      uint64_t weight_ns, double waits)
{
    profile->lost[LOSS_TRUNCATED_STACKS] += stack->truncated;
    if (profile->frames >= MAX_PROFILE_FRAMES && !shares_contain(*shares, stack)) {
        profile->lost[LOSS_STACKS]++;
        stack = profile->unknown;
    }
    if (shares_add(shares, stack, weight_ns, waits))
        profile->frames += stack->depth;
}

void profile_add_sample(struct profile *profile, struct entry *entry, enum blame_role role,
                        const struct stack *stack, uint64_t weight_ns, uint64_t duration_ns)
{
    double waits = duration_ns && weight_ns > duration_ns ? (double)weight_ns / duration_ns : 1;

    add_share(profile, &entry->samples[role], stack, weight_ns, waits);
}

void profile_add_seen_holder(struct profile *profile, struct entry *entry,
                             const struct stack *stack, uint64_t weight_ns)
{
    add_share(profile, &entry->seen_holders, stack, weight_ns, 1);
    entry->seen_ns += weight_ns;
}

void profile_add_event(struct profile *profile, const struct report_event *event)
{
    GArray *events = g_array_append_vals(profile->events, event, 1);
    guint kept = events->len - (event->duration_ns < profile->shortest_event_ns);

    if (kept > MAX_EVENTS) {
        kept = MAX_EVENTS * 3 / 4;
        g_array_sort(events, report_event_longest_first);
        profile->shortest_event_ns = g_array_index(events, struct report_event, kept).duration_ns;
    }
    profile->lost[LOSS_EVENTS] += events->len - kept;
    g_array_set_size(events, kept);
}

static void add_totals(struct wait_totals *sum, const struct wait_totals *more)
{
    sum->wait_ns += more->wait_ns;
    sum->max_wait_ns = MAX(sum->max_wait_ns, more->max_wait_ns);
    sum->run_queue_ns += more->run_queue_ns;
    sum->scaled_ns += more->scaled_ns;
    sum->max_retried_ns = MAX(sum->max_retried_ns, more->max_retried_ns);
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        sum->histogram[i] += more->histogram[i];
        sum->corrections[i] += more->corrections[i];
    }
}

static void add_wait(struct wait_totals *sum, uint64_t duration_ns)
{
    sum->wait_ns += duration_ns;
    sum->max_wait_ns = MAX(sum->max_wait_ns, duration_ns);
    sum->histogram[histogram_bucket(duration_ns)]++;
}

/*
 * The wait's length is only a lower bound, so it is kept out of the whole waits, which give
 * percentiles.
 */
static void add_glimpse(struct wait_totals *sum, struct glimpse glimpse)
{
    add_wait(sum, glimpse.seen_ns);
    sum->wait_ns += glimpse.time_ns - glimpse.seen_ns;
    sum->corrections[histogram_bucket(glimpse.seen_ns)]--;
}

void entry_settle(struct entry *entry, const struct wait_totals *totals, uint64_t unblamed_ns)
{
    add_totals(&entry->settled, totals);
    entry->unblamed_ns += unblamed_ns;
    entry->has_all_totals = true;
}

void entry_settle_wait(struct entry *entry, uint64_t duration_ns, bool blamed)
{
    add_wait(&entry->settled, duration_ns);
    entry->unblamed_ns += blamed ? 0 : duration_ns;
}

void entry_settle_glimpse(struct entry *entry, struct glimpse glimpse, bool blamed)
{
    add_glimpse(&entry->settled, glimpse);
    entry->untimed_ns += glimpse.time_ns;
    entry->unblamed_ns += blamed ? 0 : glimpse.time_ns;
}

void entry_settle_untimed(struct entry *entry, uint64_t time_ns)
{
    entry->settled.wait_ns += time_ns;
    entry->untimed_ns += time_ns;
}

static void clear_open_wait(void *data)
{
    stack_unref(((struct open_wait *)data)->waiter);
    stack_unref(((struct open_wait *)data)->holder);
}

static struct reading *reading_of(struct entry *entry)
{
    if (!entry->reading) {
        entry->reading = g_new0(struct reading, 1);
        entry->reading->open_waits = g_array_new(false, false, sizeof(struct open_wait));
        g_array_set_clear_func(entry->reading->open_waits, clear_open_wait);
    }
    return entry->reading;
}

void entry_read_totals(struct entry *entry, const struct wait_totals *totals, uint64_t unblamed_ns)
{
    add_totals(&reading_of(entry)->totals, totals);
    reading_of(entry)->unblamed_ns += unblamed_ns;
    entry->has_all_totals = false;
}

void entry_read_open_wait(struct entry *entry, uint64_t duration_ns, const struct stack *waiter,
                          const struct stack *holder)
{
    struct open_wait wait = {duration_ns, duration_ns, false, stack_ref(waiter), stack_ref(holder)};

    g_array_append_val(reading_of(entry)->open_waits, wait);
}

void entry_read_open_glimpse(struct entry *entry, struct glimpse glimpse,
                             const struct stack *waiter, const struct stack *holder)
{
    struct open_wait wait = {glimpse.time_ns, glimpse.seen_ns, true, stack_ref(waiter),
                             stack_ref(holder)};

    g_array_append_val(reading_of(entry)->open_waits, wait);
}

/* The entry's part of the report's window. */
static struct wait_totals window_totals(struct entry *entry)
{
    struct wait_totals totals = entry->settled;
    uint64_t bound = 0;

    add_totals(&totals, &reading_of(entry)->totals);
    each_element (const struct open_wait, wait, entry->reading->open_waits) {
        if (wait->is_glimpse)
            add_glimpse(&totals, (struct glimpse){wait->duration_ns, wait->seen_ns});
        else
            add_wait(&totals, wait->duration_ns);
    }
    /* A wait that ends between the reading of totals and of open waits is in the next report. */
    if ((int64_t)totals.wait_ns < 0)
        totals.wait_ns = 0;
    /* The kernel's maximum may be from an earlier window. */
    for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (totals.histogram[i])
            bound = i + 1 < HISTOGRAM_BUCKETS ? histogram_bound(i) : UINT64_MAX;
    }
    totals.max_wait_ns = MIN(totals.max_wait_ns, bound);
    return totals;
}

static void share_out(const struct profile *profile, const struct entry *entry, double total_ns,
                      uint64_t window_ns, struct draft *draft)
{
    double unblamed_ns = MIN((double)(entry->unblamed_ns + entry->reading->unblamed_ns), total_ns);
    shares_t *present_holders = NULL;
    double open_ns = 0;

    each_element (const struct open_wait, wait, entry->reading->open_waits) {
        double ns = (double)MIN(wait->duration_ns, window_ns);

        shares_add(&draft->waiters, wait->waiter ?: profile->unknown, ns, 1);
        shares_add(&present_holders, wait->holder ?: profile->unknown, ns, 1);
        open_ns += ns;
    }
    if (unblamed_ns < total_ns * NEGLIGIBLE_BLAME)
        unblamed_ns = 0;
    if (!entry->samples[BLAME_HOLDER] && total_ns - unblamed_ns < total_ns * NEGLIGIBLE_BLAME)
        unblamed_ns = total_ns;
    shares_add_scaled(&draft->waiters, entry->samples[BLAME_WAITER], total_ns - open_ns,
                      profile->unknown);
    shares_add_scaled(&draft->holders, entry->samples[BLAME_HOLDER], total_ns - unblamed_ns,
                      profile->unknown);
    shares_add_scaled(&draft->holders, present_holders, unblamed_ns, profile->unknown);
    if (entry->seen_holders)
        shares_add_scaled(&draft->seen_holders, entry->seen_holders, (double)entry->seen_ns,
                          profile->unknown);
    shares_clear(&present_holders);
}

static gboolean drafts_equal(const void *left, const void *right)
{
    const struct draft *a = left;
    const struct draft *b = right;

    return profile_key_equal(a, b) && a->type == b->type && a->name == b->name;
}

static struct draft *draft_for(GHashTable *drafts, const struct entry *entry, struct report *report)
{
    const struct lock_identity *identity = &entry->identity;
    struct draft wanted = {{entry->key.process, .address = identity->address},
                           .name = identity->address ? NULL : identity->name,
                           .type = identity->type};

    /* The sums of two classes may have the same type and no name. */
    wanted.key.scope = entry->locks ? entry->key.scope : 0;

    struct draft *draft = g_hash_table_lookup(drafts, &wanted);

    if (draft)
        return draft;
    wanted.lock =
        report_add_lock(identity->type->class == WAIT_LOCK ? report->locks : report->idle);
    wanted.lock->pid = entry->key.process.pid;
    wanted.lock->command = name_ref(identity->command);
    wanted.lock->type = name_new(identity->type->name);
    wanted.lock->name = name_ref(identity->name);
    wanted.lock->address = identity->address;
    wanted.lock->locks = entry->locks;
    draft = g_memdup2(&wanted, sizeof wanted);
    g_hash_table_add(drafts, draft);
    return draft;
}

static void finish_draft(void *data)
{
    struct draft *draft = data;
    struct report_lock *lock = draft->lock;

    shares_apportion(draft->waiters, lock->wait_ns, lock->waits, lock->waiters);
    if (draft->type->class == WAIT_LOCK)
        shares_apportion(draft->seen_holders ?: draft->holders, lock->wait_ns, lock->waits,
                         lock->holders);
    shares_clear(&draft->waiters);
    shares_clear(&draft->holders);
    shares_clear(&draft->seen_holders);
    g_free(draft);
}

static void add_whole_waits(struct report_lock *lock, const struct wait_totals *totals)
{
    uint64_t bound = 0;

    for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        /* A correction may be for a wait of an earlier window. */
        int64_t waits = (int64_t)totals->histogram[i] + (int32_t)totals->corrections[i];

        if (waits <= 0)
            continue;
        lock->whole_histogram[i] += waits;
        bound = i + 1 < HISTOGRAM_BUCKETS ? histogram_bound(i) : UINT64_MAX;
    }

    uint64_t longest_ns = MAX(totals->max_wait_ns, MIN(totals->max_retried_ns, bound));

    lock->max_whole_wait_ns = MAX(lock->max_whole_wait_ns, longest_ns);
}

/* Returns the time that it put in the report. */
static uint64_t report_entry(const struct profile *profile, struct entry *entry, GHashTable *drafts,
                             struct report *report)
{
    struct wait_totals totals = window_totals(entry);

    if (!entry->identity.type || totals.wait_ns == 0)
        return 0;

    struct draft *draft = draft_for(drafts, entry, report);
    struct report_lock *lock = draft->lock;
    uint64_t untimed_ns = entry->untimed_ns;

    lock->wait_ns += totals.wait_ns;
    lock->estimated_ns += entry->key.kind == PROFILE_ESTIMATE
                              ? totals.wait_ns
                              : MIN(totals.scaled_ns, totals.wait_ns);
    lock->max_wait_ns = MAX(lock->max_wait_ns, totals.max_wait_ns);
    lock->run_queue_ns += MIN(totals.run_queue_ns, totals.wait_ns);
    add_whole_waits(lock, &totals);
    lock->waiting += entry->reading->open_waits->len;
    each_element (const struct open_wait, wait, entry->reading->open_waits) {
        lock->unfinished[histogram_bucket(wait->seen_ns)]++;
        untimed_ns += wait->is_glimpse ? wait->duration_ns : 0;
    }
    lock->untimed_ns += MIN(untimed_ns, totals.wait_ns);
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        lock->histogram[i] += totals.histogram[i];
        lock->waits += totals.histogram[i];
    }
    share_out(profile, entry, (double)totals.wait_ns, report->duration_ns, draft);
    return totals.wait_ns;
}

static void start_over(struct entry *entry, uint64_t reported_ns)
{
    entry->settled.wait_ns -= reported_ns;
    entry->settled.max_wait_ns = entry->settled.max_retried_ns = 0;
    entry->settled.run_queue_ns = -entry->reading->totals.run_queue_ns;
    entry->settled.scaled_ns = -entry->reading->totals.scaled_ns;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        entry->settled.histogram[i] = -entry->reading->totals.histogram[i];
        entry->settled.corrections[i] = -entry->reading->totals.corrections[i];
    }
    entry->unblamed_ns = entry->untimed_ns = entry->seen_ns = 0;
    shares_clear(&entry->seen_holders);
    shares_clear(&entry->samples[BLAME_WAITER]);
    shares_clear(&entry->samples[BLAME_HOLDER]);
}

static void report_events(const struct profile *profile, uint64_t origin_ns, struct report *report)
{
    each_element (const struct report_event, original, profile->events) {
        struct report_event event = report_event_copy(*original);
        uint64_t start_ns = MAX(event.start_ns, origin_ns);

        event.duration_ns -= MIN(start_ns - event.start_ns, event.duration_ns);
        event.start_ns = start_ns - origin_ns;
        g_array_append_val(report->events, event);
    }
}

void profile_report(struct profile *profile, uint64_t origin_ns, bool reset, struct report *report)
{
    g_autoptr(GHashTable) drafts =
        g_hash_table_new_full(profile_key_hash, drafts_equal, finish_draft, NULL);
    GHashTableIter entries;
    struct entry *entry;

    g_hash_table_iter_init(&entries, profile->entries);
    while (g_hash_table_iter_next(&entries, NULL, (void **)&entry)) {
        bool still_counted = entry->reading;
        uint64_t reported_ns = report_entry(profile, entry, drafts, report);

        if (reset)
            start_over(entry, reported_ns);
        forget_reading(entry);
        if (reset && !still_counted)
            g_hash_table_iter_remove(&entries);
    }
    g_hash_table_remove_all(drafts);
    report_sort(report);
    classes_lend_stacks(report->locks);
    report_events(profile, origin_ns, report);
    for (int i = 0; i < LOSS_KINDS; i++)
        report->lost[i] += profile->lost[i];
    if (reset) {
        g_array_set_size(profile->events, 0);
        profile->frames = profile->shortest_event_ns = 0;
        profile->entries_after_fold = profile->entries_after_thinning = 0;
        memset(profile->lost, 0, sizeof profile->lost);
    }
}
