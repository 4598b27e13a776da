/*
 * The scheduler tells which team ends a wait, and that team's own spans tell what it did meanwhile.
 * For a lock or a pool, only the spans between taking and releasing count. Among ranks, the cause
 * is the one that waits least, and only what it does more of than the others counts.
 */
#include "analysis/causes.h"

#include "analysis/held_stretch.h"

#define MAX_STAGES  16
#define MIN_SAMPLES 3
#define MAX_TAKINGS 32 /* the places of one wait whose holds are searched */
/* A hold that was seen for less than this part of the time that others waited explains little. */
#define MIN_HELD_SHARE 0.2

/* A stint, and how much it counts. Those of the peers of a slow rank count against it. */
struct weighed {
    const struct stint *stint;
    double weight;
};

static bool is_part_of(const struct shared_wait *wait, const struct stint *stint)
{
    return g_hash_table_contains(wait->times, stint);
}

static uint64_t time_in(const struct shared_wait *wait, const struct squad *squad)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(wait->times, squad));
}

static void weigh(GArray *list, const struct stint *stint, double factor)
{
    g_array_append_vals(list, &(struct weighed){stint, factor * (double)stint->span->time_ns}, 1);
}

static void add_to_tally(GHashTable *tally, const void *key, double weight)
{
    double *sum = g_hash_table_lookup(tally, key);

    if (!sum)
        g_hash_table_insert(tally, (void *)key, sum = g_new0(double, 1));
    *sum += weight;
}

static double tally_of(GHashTable *tally, const void *key)
{
    const double *sum = g_hash_table_lookup(tally, key);

    return sum ? *sum : 0;
}

static const void *function_key(const struct frame *frame)
{
    return frame->function ?: frame->module;
}

/* The type of span with the most weight. `total` gets the weight of all. */
static name_t heaviest_type(const GArray *list, double *weight, double *total)
{
    g_autoptr(GHashTable) tally = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    name_t heaviest = NULL;

    *weight = *total = 0;
    each_element (const struct weighed, item, list) {
        add_to_tally(tally, item->stint->span->type, item->weight);
        *total += item->weight;
    }
    each_element (const struct weighed, item, list) {
        if (tally_of(tally, item->stint->span->type) > *weight) {
            heaviest = item->stint->span->type;
            *weight = tally_of(tally, heaviest);
        }
    }
    return heaviest;
}

/* The weight under each function, among the spans of one type. */
static GHashTable *tally_functions(const GArray *list, name_t type)
{
    GHashTable *tally = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    each_element (const struct weighed, item, list) {
        const struct stack *stack = item->stint->span->stack;

        g_hash_table_remove_all(seen);
        for (size_t i = 0; item->stint->span->type == type && i < stack->depth; i++) {
            if (g_hash_table_add(seen, (void *)function_key(&stack->frames[i])))
                add_to_tally(tally, function_key(&stack->frames[i]), item->weight);
        }
    }
    return tally;
}

/* Finds the deepest call that has half of the weight of the heaviest type. */
static void summarise(const GArray *list, struct found_cause *cause)
{
    double weight;
    double total;
    name_t type = heaviest_type(list, &weight, &total);
    g_autoptr(GHashTable) tally = tally_functions(list, type);
    uint64_t samples = 0;
    size_t most = 0;

    each_element (const struct weighed, item, list) {
        const struct span *span = item->stint->span;
        size_t kept = span->stack->depth;
        const struct frame *end = span->stack->frames + kept;
        double under = weight;

        if (span->type != type || item->weight <= 0)
            continue;
        samples += span->samples;
        /* The C library's frames are the same for any sleep, so the program's own decide. */
        for (const struct frame *frame = end; frame-- > span->stack->frames;) {
            if (tally_of(tally, function_key(frame)) < weight / 2) {
                kept = end - frame - 1;
                break;
            }
            under = MIN(under, tally_of(tally, function_key(frame)));
        }
        if (kept > most || (!cause->stint && span->stack->depth == 0)) {
            most = kept;
            cause->stint = item->stint;
            cause->skipped = span->stack->depth - kept;
            cause->share = MIN(under / MAX(total, weight), 1);
        }
    }
    if (samples < MIN_SAMPLES && cause->stint && cause->stint->span->stack->depth > 0)
        cause->stint = NULL;
}

/*
 * Whether another process has the squad's rank and the wait, so that this one is only its helper.
 */
static bool is_helper(const struct shared_wait *wait, const struct squad *squad)
{
    each_item (const struct stint, stint, wait->stints) {
        if (stint->squad != squad && stint->squad->rank == squad->rank)
            return time_in(wait, squad) == 0;
    }
    return false;
}

/*
 * A rank that never waits has no stack unless running threads were sampled, so its loop is unknown.
 * Its busy thread is then taken for the one that the others wait for.
 */
static bool is_unsampled_rank(const struct squad *squad, const struct squad *waiter)
{
    const struct team *team = squad->team;

    return squad->rank && !team->id.loop && team->command == waiter->team->command &&
           team->id.name == waiter->team->id.name &&
           squad_time(squad, USE_RUNNING) > team->duration_ns / 2;
}

/* The rank that waits less than half as much as the others do, or NULL. */
static const struct squad *find_slow_rank(const struct work *work, const struct shared_wait *wait)
{
    const struct squad *slowest = NULL;
    uint64_t least_ns = UINT64_MAX;
    guint ranks = 0;

    each_item (const struct squad, squad, work->squads) {
        const struct squad *waiter = wait->largest->squad;

        if (!(squads_are_kin(squad, waiter) || is_unsampled_rank(squad, waiter)) ||
            is_helper(wait, squad))
            continue;
        ranks++;
        if (time_in(wait, squad) < least_ns) {
            slowest = squad;
            least_ns = time_in(wait, squad);
        }
    }
    return ranks > 1 && least_ns < (wait->time_ns - least_ns) / (ranks - 1) / 2 ? slowest : NULL;
}

static const struct squad *find_slow_peer(const struct work *work, const struct shared_wait *wait)
{
    const struct stint *largest = wait->largest;
    const struct squad *waker = largest->waker;

    if (largest->span->is_lock)
        return NULL;
    if (largest->squad->rank &&
        (largest->meets_peers || span_is(largest->span, SPAN_RUNNING) ||
         (waker && waker != largest->squad && squads_are_kin(waker, largest->squad))))
        return find_slow_rank(work, wait);
    if (waker && waker != largest->squad && largest->meets_peers &&
        time_in(wait, waker) < time_in(wait, largest->squad) / 2)
        return waker;
    return NULL;
}

static void weigh_excess(GArray *list, const struct shared_wait *wait, const struct squad *slow)
{
    g_autoptr(GPtrArray) squads = g_ptr_array_new();

    g_ptr_array_add(squads, (void *)slow);
    each_item (const struct stint, stint, wait->stints) {
        if (squads_are_kin(stint->squad, wait->largest->squad) &&
            !g_ptr_array_find(squads, stint->squad, NULL))
            g_ptr_array_add(squads, stint->squad);
    }
    each_item (const struct squad, squad, squads) {
        each_element (const struct stint, stint, squad->stints) {
            if (!is_part_of(wait, stint))
                weigh(list, stint, squad == slow ? 1 : -1.0 / (squads->len - 1));
        }
    }
}

static bool is_work(const struct stint *stint)
{
    return stint->use == USE_RUNNING || stint->use == USE_INSIDE;
}

static bool is_held_in(const struct stint *stint, const struct shared_wait *wait)
{
    if (wait->largest->span->is_held_to_run)
        return stint->use == USE_RUNNING;
    for (guint i = 0; i < MIN(wait->stints->len, MAX_TAKINGS); i++) {
        const struct stint *taking = wait->stints->pdata[i];
        bool has_release = taking->span->release && taking->span->release->depth > 0;

        if ((has_release || stint_is_retry(taking)) &&
            held_stretch_has(taking->span, stint->span->stack))
            return true;
    }
    return false;
}

/* Whether the stint is under the function in which another loop has released the lock. */
static bool is_under_release(const struct stint *stint, const struct shared_wait *wait)
{
    const struct frame *release = stack_work_site(wait->largest->span->release);
    const struct stack *stack = stint->span->stack;

    /* Those who wait for the lock could not end a wait that is made under it. */
    if (squads_are_kin(stint->squad, wait->largest->squad) ||
        (stint->waker && squads_are_kin(stint->waker, wait->largest->squad)))
        return false;
    for (size_t i = 0; release && release->function && i < stack->depth; i++) {
        if (stack->frames[i].function == release->function)
            return true;
    }
    return false;
}

static bool is_any(const struct stint *stint G_GNUC_UNUSED,
                   const struct shared_wait *wait G_GNUC_UNUSED)
{
    return true;
}

/* Lists the work of `like` and its kin that passes the test. Returns its time. */
static uint64_t weigh_work(GArray *list, const struct work *work, const struct shared_wait *wait,
                           const struct squad *like,
                           bool (*test)(const struct stint *, const struct shared_wait *))
{
    uint64_t time_ns = 0;

    g_array_set_size(list, 0);
    each_item (const struct squad, squad, work->squads) {
        if (!squads_are_kin(squad, like) ||
            (squad != like && time_in(wait, squad) == 0 && !wait->largest->span->is_lock))
            continue;
        each_element (const struct stint, stint, squad->stints) {
            if (is_work(stint) && !is_part_of(wait, stint) && test(stint, wait)) {
                weigh(list, stint, 1);
                time_ns += stint->span->time_ns;
            }
        }
    }
    return time_ns;
}

static struct found_cause find_among_holders(const struct work *work,
                                             const struct shared_wait *wait)
{
    const struct stint *largest = wait->largest;
    struct found_cause cause = {CAUSE_HOLDER, .squad = largest->waker ?: largest->squad};
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct weighed));
    double least_ns = MIN_HELD_SHARE * (double)MIN(wait->time_ns, work->duration_ns);
    bool is_held =
        !largest->meets_peers &&
        ((double)weigh_work(list, work, wait, cause.squad, is_held_in) >= least_ns ||
         (double)weigh_work(list, work, wait, cause.squad, is_under_release) >= least_ns);

    if (!is_held && (double)weigh_work(list, work, wait, cause.squad, is_any) < least_ns)
        return (struct found_cause){0};
    if (!is_held || !largest->waker)
        cause.kind = CAUSE_OTHERS;
    summarise(list, &cause);
    return cause.stint ? cause : (struct found_cause){0};
}

/* A stage that mostly waits for the next is not the cause, so this goes on to that one. */
static struct found_cause find_stage(const struct work *work, const struct shared_wait *wait)
{
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct weighed));
    const struct squad *stage = wait->largest->waker;
    struct found_cause cause = {0};

    for (int i = 0; i < MAX_STAGES; i++) {
        cause = (struct found_cause){CAUSE_STAGE, .squad = stage};
        weigh_work(list, work, wait, stage, is_any);
        summarise(list, &cause);

        const struct squad *next = cause.stint ? cause.stint->waker : NULL;

        if (!next || squads_are_kin(next, stage) || time_in(wait, next) > 0)
            break;
        stage = next;
    }
    return cause;
}

struct found_cause cause_find(const struct work *work, const struct shared_wait *wait)
{
    const struct stint *largest = wait->largest;
    const struct squad *slow = find_slow_peer(work, wait);

    if (slow) {
        g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct weighed));
        struct found_cause cause = {CAUSE_SLOW_PEER, .squad = slow};

        weigh_excess(list, wait, slow);
        summarise(list, &cause);
        return cause;
    }
    /* A rank's own threads pass the messages, and say nothing of why those come late. */
    if (largest->squad->rank && largest->meets_peers)
        return (struct found_cause){0};
    if (largest->waker && !largest->span->is_lock &&
        !squads_are_kin(largest->waker, largest->squad))
        return find_stage(work, wait);
    if (largest->waker || largest->span->is_lock ||
        (stint_is_retry(largest) && !largest->meets_peers))
        return find_among_holders(work, wait);
    return (struct found_cause){0};
}
