/*
 * Ranks the waits inside work by the thread time that they cost. Without one of them its threads
 * would need only the rest of their working time for the same work, which bounds the gain.
 */
#include "analysis/bottlenecks.h"

#include <math.h>

#include "analysis/causes.h"

#define MAX_BOTTLENECKS 5
#define MIN_DURATION_NS NS_PER_S
/* A bottleneck recurs, and has this share of its threads' working time. */
#define MIN_WAITS 3
#define MIN_SHARE 0.1
/* These are in threads, on average over the duration. */
#define MIN_WAITERS  0.25
#define BUSY_THREADS 0.5
#define IDLE_THREADS 0.1
/* Threads that receive or wake so often each second may be working, though little shows it. */
#define RECEIVING_RATE 10
#define WAKING_RATE    20
/* The rest of the working time must be known this well, and be this much, to divide by it. */
#define MAX_REST_ERROR 0.25
#define MAX_GAIN       100

static double in_threads(const struct work *work, uint64_t time_ns)
{
    return (double)time_ns / (double)work->duration_ns;
}

/* A wait that is mostly for a processor, after it has been ended, is the host's trouble. */
static bool is_notable(const struct work *work, const struct shared_wait *wait)
{
    uint64_t waits = 0;
    uint64_t queued_ns = 0;

    each_item (const struct stint, stint, wait->stints) {
        waits += stint_spins(stint) ? stint->span->samples : stint->span->waits;
        queued_ns += stint_spins(stint) ? 0 : stint->span->run_queue_ns;
    }
    return waits >= MIN_WAITS && queued_ns < wait->time_ns / 2 &&
           in_threads(work, wait->time_ns) >= MIN_WAITERS && wait->largest->span->stack->depth > 0;
}

/* What a wait's threads do in the rest of their working time, less their waits for a processor. */
struct rest {
    double time_ns;
    double running_ns;
    double variance; /* of `time_ns`, from sampling. Processor time is exact */
    double capacity_ns;
    bool is_unmeasured;
};

static void add_rest(struct rest *rest, const struct squad *squad, GHashTable *in_wait)
{
    each_element (const struct stint, stint, squad->stints) {
        const struct span *span = stint->span;
        double time_ns = (double)(span->time_ns - MIN(span->run_queue_ns, span->time_ns));

        rest->is_unmeasured |= stint->use == USE_UNMEASURED;
        if (stint->use == USE_FOR_WORK || g_hash_table_contains(in_wait, stint))
            continue;
        rest->time_ns += time_ns;
        if (stint->use == USE_RUNNING)
            rest->running_ns += time_ns;
        /* Where every wait was sampled, nothing was estimated. */
        else if (span->samples > 0 && (span->waits > span->samples || stint_spins(stint)))
            rest->variance += time_ns * time_ns / (double)span->samples;
    }
}

static double bound_gain(const struct bottleneck *bottleneck, const struct rest *rest)
{
    double error_ns = sqrt(rest->variance);

    if (rest->is_unmeasured || rest->time_ns <= 0 || error_ns > MAX_REST_ERROR * rest->time_ns)
        return 0;

    double gain = (double)bottleneck->working_ns / (rest->time_ns - error_ns);

    if (rest->running_ns > 0 && rest->capacity_ns > 0)
        gain = MIN(gain, MAX(rest->capacity_ns / rest->running_ns, 1));
    return gain <= MAX_GAIN ? gain : 0;
}

/* Fills in the figures. The slow peer is no waiter, though it may wait a little. */
static void measure(struct bottleneck *bottleneck, const struct shared_wait *wait,
                    const struct squad *slow)
{
    g_autoptr(GHashTable) squads = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const struct team *team = NULL;
    struct rest rest = {0};

    each_item (const struct stint, stint, wait->stints) {
        if (stint->squad == slow)
            continue;
        bottleneck->wait_ns += stint->span->time_ns;
        if (!g_hash_table_add(squads, stint->squad))
            continue;
        team = stint->squad->team;
        bottleneck->threads += team->threads;
        bottleneck->working_ns += squad_working_time(stint->squad);
        add_rest(&rest, stint->squad, wait->times);
        g_hash_table_add(processes, g_strdup_printf("%p %d", team->host, team->id.pid));
        if (g_hash_table_add(hosts, (void *)team->host))
            rest.capacity_ns += (double)team->processors * (double)team->duration_ns;
    }
    if (!team || bottleneck->working_ns == 0)
        return;
    bottleneck->processes = g_hash_table_size(processes);
    bottleneck->pid = bottleneck->processes == 1 ? team->id.pid : 0;
    bottleneck->host = g_hash_table_size(hosts) == 1 ? name_ref(team->host) : NULL;
    bottleneck->share = (double)bottleneck->wait_ns / (double)bottleneck->working_ns;
    bottleneck->gain_at_most = bound_gain(bottleneck, &rest);
}

/* The name that half of the wait has, or NULL. */
static name_t common_name(const struct shared_wait *wait)
{
    name_t name = wait->largest->span->name;
    uint64_t named_ns = 0;

    each_item (const struct stint, stint, wait->stints)
        named_ns += stint->span->name == name ? stint->span->time_ns : 0;
    return named_ns >= wait->time_ns / 2 ? name : NULL;
}

/* The method that the program has called, or else the native library that waits. */
static name_t name_library(const struct stack *stack)
{
    const struct frame *site = stack_work_site(stack);
    const struct frame *native = stack_library_frame(stack);

    if (site > stack->frames && frame_is_of_language(site - 1) && !frame_is_programs(site - 1))
        return name_ref(site[-1].function);
    return native ? name_ref(native->module ?: native->function) : NULL;
}

static void describe_cause(struct cause *cause, const struct found_cause *found)
{
    if (!found->squad)
        return;

    const struct team *team = found->squad->team;

    *cause = (struct cause){
        .kind = found->kind,
        .host = name_ref(team->host),
        .pid = team->id.pid,
        .command = name_ref(team->command),
        .thread = name_ref(team->id.name),
    };
    if (!found->stint)
        return;

    const struct stack *stack = found->stint->span->stack;

    cause->stack = stack_create(stack->frames + found->skipped, stack->depth - found->skipped,
                                stack->truncated);
    cause->type = name_new(stint_spins(found->stint) ? "spin" : found->stint->span->type);
    cause->share = found->share;
}

static bool has_any(GHashTable *stints, const struct shared_wait *wait)
{
    each_item (const struct stint, stint, wait->stints) {
        if (g_hash_table_contains(stints, stint))
            return true;
    }
    return false;
}

/*
 * Those before and after a slow stage wait for one cause, which is told once. Each of them would
 * have to do more work, so the one with the lowest bound on that takes the other's place.
 */
static bool takes_place(struct report *report, struct bottleneck *bottleneck,
                        const struct found_cause *found, GHashTable *told)
{
    bool is_elsewhere = found->kind == CAUSE_STAGE || found->kind == CAUSE_SLOW_PEER;
    struct bottleneck *earlier = is_elsewhere ? g_hash_table_lookup(told, found->squad) : NULL;
    guint place;

    if (!earlier || !g_ptr_array_find(report->bottlenecks, earlier, &place))
        return true;
    if (earlier->cause.kind != CAUSE_STAGE || bottleneck->gain_at_most == 0 ||
        (earlier->gain_at_most > 0 && earlier->gain_at_most <= bottleneck->gain_at_most))
        return false;
    report->bottlenecks->pdata[place] = bottleneck;
    report->bottlenecks->pdata[report->bottlenecks->len - 1] = earlier;
    g_ptr_array_remove(report->bottlenecks, earlier);
    return true;
}

/*
 * `told` has the stints that are told as causes, and from each squad that is one, its bottleneck.
 */
static void add_bottleneck(struct report *report, const struct work *work,
                           const struct shared_wait *wait, GHashTable *told)
{
    const struct span *span = wait->largest->span;
    struct found_cause found = cause_find(work, wait);
    struct bottleneck *bottleneck = bottlenecks_add(report->bottlenecks);

    measure(bottleneck, wait, found.kind == CAUSE_SLOW_PEER ? found.squad : NULL);
    if (bottleneck->share < MIN_SHARE || !takes_place(report, bottleneck, &found, told)) {
        g_ptr_array_remove(report->bottlenecks, bottleneck);
        return;
    }
    bottleneck->command = name_ref(wait->largest->squad->team->command);
    bottleneck->type = name_new(stint_spins(wait->largest) ? "spin" : span->type);
    bottleneck->name = name_ref(common_name(wait));
    bottleneck->library = name_library(span->stack);
    bottleneck->waiter = stack_ref(span->stack);
    describe_cause(&bottleneck->cause, &found);
    if (found.squad)
        g_hash_table_insert(told, (void *)found.squad, bottleneck);
    if (found.kind != CAUSE_STAGE)
        g_hash_table_insert(told, wait->largest->squad, bottleneck);
    if (found.stint)
        g_hash_table_add(told, (void *)found.stint);
}

/* A slow stage's or rank's own wait is as long as the wait for it, and is told as its cause. */
static void add_stage_causes(const struct work *work, const GPtrArray *waits, GHashTable *told)
{
    each_item (const struct shared_wait, wait, waits) {
        if (!is_notable(work, wait))
            continue;

        struct found_cause found = cause_find(work, wait);

        if ((found.kind == CAUSE_STAGE || found.kind == CAUSE_SLOW_PEER) && found.stint &&
            !found.stint->waker && !stint_is_retry(found.stint) &&
            found.squad->team->threads == 1 && wait->time_ns > found.stint->span->time_ns / 2)
            g_hash_table_add(told, (void *)found.stint);
    }
}

static void rank_waits(struct report *report, const struct work *work)
{
    g_autoptr(GPtrArray) waits = shared_waits_gather(work);
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);

    add_stage_causes(work, waits, told);
    each_item (const struct shared_wait, wait, waits) {
        if (report->bottlenecks->len < MAX_BOTTLENECKS && is_notable(work, wait) &&
            !has_any(told, wait))
            add_bottleneck(report, work, wait, told);
    }
}

/* The time on locks that no thread slept through, as when a runtime's tasks wait for them. */
static uint64_t lock_time_outside_teams(const struct report *report)
{
    uint64_t all_ns = 0;
    uint64_t of_teams_ns = 0;

    each_item (const struct report_lock, lock, report->locks)
        all_ns += lock->wait_ns;
    each_item (const struct team, team, report->teams) {
        each_element (const struct span, span, team->spans)
            of_teams_ns += span->is_lock || span->is_idle ? span->time_ns : 0;
    }
    /* The teams' time is estimated, so a small difference means nothing. */
    return of_teams_ns < all_ns / 2 ? all_ns - of_teams_ns : 0;
}

static bool stirs_often(const struct work *work)
{
    each_item (const struct squad, squad, work->squads) {
        each_element (const struct stint, stint, squad->stints) {
            double rate = (double)stint->span->waits * NS_PER_S / (double)work->duration_ns;

            if (span_is(stint->span, "network") ? rate >= RECEIVING_RATE
                                                : rate >= WAKING_RATE && stint_is_programs(stint))
                return true;
        }
    }
    return false;
}

static enum workload judge(const struct report *report, const struct work *work)
{
    const struct bottleneck *first =
        report->bottlenecks->len ? report->bottlenecks->pdata[0] : NULL;
    uint64_t unseen_ns = lock_time_outside_teams(report);

    if (first)
        return unseen_ns > first->wait_ns ? WORKLOAD_UNKNOWN : WORKLOAD_WAITING;
    /* A program that may be stuck looks idle, or busy if it spins. */
    if (report->findings->len > 0 || report->leads->len > 0)
        return WORKLOAD_UNKNOWN;
    if (in_threads(work, unseen_ns) >= IDLE_THREADS)
        return WORKLOAD_UNKNOWN;
    if (in_threads(work, report->running_ns) >= BUSY_THREADS &&
        report->running_ns >= report->working_ns / 2)
        return WORKLOAD_BUSY;
    if (in_threads(work, report->working_ns) < IDLE_THREADS && !stirs_often(work))
        return WORKLOAD_IDLE;
    if (in_threads(work, report->working_ns - report->running_ns) < BUSY_THREADS)
        return WORKLOAD_LIGHT;
    return WORKLOAD_UNKNOWN;
}

void bottlenecks_conclude(struct report *report)
{
    if (report->teams->len == 0)
        return;

    g_auto(Work) work = work_judge(report);

    report->workload = WORKLOAD_UNKNOWN;
    report->working_ns = report->running_ns = 0;
    g_ptr_array_set_size(report->bottlenecks, 0);
    if (work.duration_ns < MIN_DURATION_NS * 9 / 10)
        return;
    each_item (const struct squad, squad, work.squads) {
        struct team *team = (struct team *)squad->team;

        team->working_ns = squad_working_time(squad);
        team->running_ns = squad_time(squad, USE_RUNNING);
        report->working_ns += team->working_ns;
        report->running_ns += team->running_ns;
    }
    rank_waits(report, &work);
    report->workload = judge(report, &work);
    if (report->workload != WORKLOAD_WAITING)
        g_ptr_array_set_size(report->bottlenecks, 0);
}
