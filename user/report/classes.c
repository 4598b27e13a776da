/*
 * A class is the sum of its locks, but for the time that has no stack. Among thousands of locks
 * most are never sampled, while one that is gets a sample that weighs more than all of its waits:
 * it stands for the others too. Each lock scales its stacks down to its own total, and keeps the
 * weight in `sampled_ns`. The class gives that surplus back.
 */
#include "report/classes.h"

#include "report/kinship.h"
#include "report/site.h"
#include "report/sum.h"

/* Weights are estimates, but time far beyond them has another cause, such as lost samples. */
#define MOST_PER_SURPLUS 2
/* Each lock's stacks are written out in full, so this bounds what lending adds to a file. */
#define MAX_LENT_FRAMES 100000
/* A frame takes about 130 bytes of JSON. */
#define MAX_UNFOLDED_IDLE_FRAMES 5000
#define IDLE_KEPT_OF_CLASS       3

static void destroy_class(void *data)
{
    struct lock_class *class = data;

    report_lock_clear(&class->sum);
    g_array_unref(class->members);
    g_free(class);
}

static struct lock_class *add_class(GPtrArray *classes, const struct report_lock *first)
{
    struct lock_class *class = g_new0(struct lock_class, 1);

    report_lock_init(&class->sum);
    sum_begin(&class->sum, first, first->host);
    class->members = g_array_new(false, false, sizeof(int));
    g_ptr_array_add(classes, class);
    return class;
}

static guint process_hash(const void *lock)
{
    return ((const struct report_lock *)lock)->pid;
}

static gboolean process_equal(const void *left, const void *right)
{
    const struct report_lock *a = left;
    const struct report_lock *b = right;

    return a->pid == b->pid && a->host == b->host;
}

static void add_members(struct lock_class *class, const GPtrArray *locks)
{
    g_autoptr(GHashTable) index = sum_index_create();
    g_autoptr(GHashTable) addresses = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) processes = g_hash_table_new(process_hash, process_equal);
    struct report_lock *sum = &class->sum;
    name_t variable = kinship_variable(sum);

    each_element (const int, member, class->members) {
        struct report_lock *lock = locks->pdata[*member];

        sum_lock(index, sum, lock, lock->host);
        sum->waiting += lock->waiting;
        if (kinship_is_untyped(sum))
            name_set(&sum->type, lock->type);
        if (sum->name != lock->name)
            name_set(&sum->name, variable);
        if (lock->address)
            g_hash_table_add(addresses, &lock->address);
        if (lock->pid)
            g_hash_table_add(processes, lock);
    }
    sum->locks = MAX(sum->locks, MAX(g_hash_table_size(addresses), 1));
    class->processes = g_hash_table_size(processes);
    name_unref(variable);
}

static struct blame *find_unsampled(const GArray *blames)
{
    each_element (struct blame, blame, blames) {
        if (blame->stack->depth == 0)
            return blame;
    }
    return NULL;
}

static double surplus_of(const struct blame *blame)
{
    return blame->stack->depth > 0 ? (double)blame->sampled_ns - (double)blame->wait_ns : 0;
}

/* `fraction` of `whole`, and exactly all of it from 1. */
static uint64_t part_of(uint64_t whole, double fraction)
{
    return fraction >= 1 ? whole : MIN((uint64_t)((double)whole * fraction), whole);
}

static void share_unsampled(GArray *blames)
{
    struct blame *unsampled = find_unsampled(blames);
    double net = 0;
    double gross = 0;
    double running = 0;

    each_element (const struct blame, blame, blames) {
        net += surplus_of(blame);
        gross += MAX(surplus_of(blame), 0);
    }
    if (!unsampled || unsampled->wait_ns == 0 || net <= 0)
        return;

    struct blame whole = *unsampled;
    double explained = MIN(MOST_PER_SURPLUS * net / (double)whole.wait_ns, 1);

    each_element (struct blame, blame, blames) {
        if (surplus_of(blame) <= 0)
            continue;
        running += surplus_of(blame);

        double given = explained * (running / gross);
        uint64_t left_ns = whole.wait_ns - part_of(whole.wait_ns, given);
        uint64_t left_waits = whole.waits - part_of(whole.waits, given);

        sum_count(&blame->wait_ns, unsampled->wait_ns - left_ns);
        sum_count(&blame->waits, unsampled->waits - left_waits);
        unsampled->wait_ns = left_ns;
        unsampled->waits = left_waits;
    }
    if (unsampled->wait_ns == 0)
        g_array_remove_index(blames, unsampled - (struct blame *)blames->data);
}

/* The function with the most time among these stacks, or NULL. The caller frees it. */
static char *leading_function(const GArray *blames)
{
    g_autoptr(GHashTable) times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    char *leader = NULL;
    size_t most_ns = 0;

    each_element (const struct blame, blame, blames) {
        if (blame->stack->depth == 0)
            continue;

        char *function = frame_label(stack_site(blame->stack));
        size_t ns = GPOINTER_TO_SIZE(g_hash_table_lookup(times, function)) + blame->wait_ns;

        if (ns > most_ns) {
            g_free(leader);
            leader = g_strdup(function);
            most_ns = ns;
        }
        g_hash_table_insert(times, function, GSIZE_TO_POINTER(ns));
    }
    return leader;
}

static void finish_class(struct lock_class *class, const GPtrArray *locks)
{
    struct report_lock *sum = &class->sum;

    add_members(class, locks);
    if (sum->locks > 1 || class->members->len > 1) {
        share_unsampled(sum->waiters);
        share_unsampled(sum->holders);
    }
    report_lock_sort(sum);

    g_autofree char *function = leading_function(sum->waiters) ?: leading_function(sum->holders);

    name_set(&sum->taken_in, function);
}

GPtrArray *classes_create(const GPtrArray *locks)
{
    GPtrArray *classes = g_ptr_array_new_with_free_func(destroy_class);
    g_autofree guint *firsts = kinship_find(locks);
    g_autofree struct lock_class **class_of = g_new(struct lock_class *, locks->len);

    for (guint i = 0; i < locks->len; i++) {
        class_of[i] = firsts[i] == i ? add_class(classes, locks->pdata[i]) : class_of[firsts[i]];
        g_array_append_val(class_of[i]->members, i);
    }
    each_item (struct lock_class, class, classes)
        finish_class(class, locks);
    g_ptr_array_sort(classes, report_lock_longest_first);
    return classes;
}

static GArray *blames_of(const struct report_lock *lock, bool holders)
{
    return holders ? lock->holders : lock->waiters;
}

/* Leaves in the class's stacks only the time that none of its locks has under them. */
static void subtract_members(struct lock_class *class, const GPtrArray *locks, bool holders)
{
    g_autoptr(GHashTable) by_stack = g_hash_table_new(stack_hash, stack_equal);

    each_element (struct blame, blame, blames_of(&class->sum, holders))
        g_hash_table_insert(by_stack, (void *)blame->stack, blame);
    each_element (const int, member, class->members) {
        each_element (const struct blame, blame, blames_of(locks->pdata[*member], holders)) {
            struct blame *sum = g_hash_table_lookup(by_stack, blame->stack);

            if (sum)
                sum->wait_ns -= MIN(sum->wait_ns, blame->wait_ns);
        }
    }
}

/* Each lock gets one stack, and each stack as many locks as make up its time. */
static void lend(struct lock_class *class, GPtrArray *locks, bool holders, size_t *frames_left)
{
    GArray *owed = blames_of(&class->sum, holders);
    struct blame *next = (struct blame *)owed->data;
    const struct blame *end = next + owed->len;

    subtract_members(class, locks, holders);
    each_element (const int, member, class->members) {
        struct report_lock *lock = locks->pdata[*member];
        GArray *blames = blames_of(lock, holders);
        struct blame *only = blames->len == 1 ? find_unsampled(blames) : NULL;

        while (only && next < end && (next->wait_ns == 0 || next->stack->depth == 0))
            next++;
        if (!only || next == end || next->wait_ns < only->wait_ns / 2 ||
            next->stack->depth > *frames_left)
            continue;
        *frames_left -= next->stack->depth;
        stack_unref(only->stack);
        only->stack = stack_ref(next->stack);
        only->estimated = true;
        name_set(&lock->type, class->sum.type);
        next->wait_ns -= MIN(next->wait_ns, only->wait_ns);
        if (next->wait_ns < only->wait_ns / 2)
            next++;
    }
}

void classes_lend_stacks(GPtrArray *locks)
{
    g_autoptr(GPtrArray) classes = classes_create(locks);
    size_t waiter_frames = MAX_LENT_FRAMES / 2;
    size_t holder_frames = MAX_LENT_FRAMES / 2;

    each_item (struct lock_class, class, classes) {
        if (class->members->len > 1) {
            lend(class, locks, false, &waiter_frames);
            lend(class, locks, true, &holder_frames);
        }
    }
}

static bool has_waiter_stack(const struct report_lock *lock)
{
    return lock->waiters->len > (find_unsampled(lock->waiters) ? 1 : 0);
}

/*
 * Empties the locks that it folds. Those without a stack go, as they would lose their neighbours.
 */
static void fold_class(const struct lock_class *class, GPtrArray *locks, guint kept)
{
    g_autoptr(GHashTable) index = sum_index_create();
    struct report_lock *rest = report_add_lock(locks);

    sum_begin(rest, &class->sum, class->sum.host);
    rest->address = 0;
    rest->locks = class->sum.locks;
    each_element (const int, member, class->members) {
        struct report_lock *lock = locks->pdata[*member];

        if (kept > 0 && !lock->locks && has_waiter_stack(lock)) {
            kept--;
            continue;
        }
        sum_lock(index, rest, lock, lock->host);
        rest->waiting += lock->waiting;
        lock->wait_ns = 0;
    }
    report_lock_sort(rest);
}

void classes_fold(GPtrArray *locks, guint kept)
{
    g_autoptr(GPtrArray) classes = classes_create(locks);

    each_item (const struct lock_class, class, classes) {
        if (class->members->len > kept)
            fold_class(class, locks, kept);
    }
    g_ptr_array_sort(locks, report_lock_longest_first);
    while (locks->len > 0 && ((struct report_lock *)locks->pdata[locks->len - 1])->wait_ns == 0)
        g_ptr_array_remove_index(locks, locks->len - 1);
}

void classes_fold_idle(GPtrArray *idle)
{
    if (locks_count_frames(idle) > MAX_UNFOLDED_IDLE_FRAMES)
        classes_fold(idle, IDLE_KEPT_OF_CLASS);
}

static size_t count_frames(const GArray *blames)
{
    size_t frames = blames->len;

    each_element (const struct blame, blame, blames)
        frames += blame->stack->depth;
    return frames;
}

size_t locks_count_frames(const GPtrArray *locks)
{
    size_t frames = 0;

    each_item (const struct report_lock, lock, locks)
        frames += count_frames(lock->waiters) + count_frames(lock->holders);
    return frames;
}
