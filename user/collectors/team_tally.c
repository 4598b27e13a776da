#include "collectors/team_tally.h"

#include <unistd.h>

#include "report/blocked.h"
#include "report/team_sums.h"

#define MAX_TEAMS 4096
#define MAX_SPANS 20000
/* A report keeps the stacks of so many of the largest spans. The others are summed by type. */
#define REPORTED_STACKS 1000
#define FRUGAL_STACKS   200

struct team_tallies {
    GHashTable *teams; /* from a struct team that has only its id */
    guint spans;
    guint reported_stacks;
};

static void destroy_span(void *tally)
{
    span_clear(tally);
    g_free(tally);
}

static void destroy_team(void *data)
{
    struct team_tally *team = data;

    name_unref(team->id.name);
    name_unref(team->id.loop);
    name_unref(team->command);
    g_hash_table_unref(team->spans);
    g_free(team);
}

struct team_tallies *team_tallies_create(bool is_frugal)
{
    struct team_tallies tallies = {
        .teams = g_hash_table_new_full(team_hash, team_equal, g_free, destroy_team),
        .reported_stacks = is_frugal ? FRUGAL_STACKS : REPORTED_STACKS,
    };

    return g_memdup2(&tallies, sizeof tallies);
}

void team_tallies_destroy(struct team_tallies *tallies)
{
    g_hash_table_unref(tallies->teams);
    g_free(tallies);
}

void team_tallies_reset(struct team_tallies *tallies)
{
    g_hash_table_remove_all(tallies->teams);
    tallies->spans = 0;
}

struct team_tally *team_tallies_find(struct team_tallies *tallies, struct team_id id,
                                     name_t command)
{
    struct team key = {.id = id};
    struct team_tally *team = g_hash_table_lookup(tallies->teams, &key);

    if (team || g_hash_table_size(tallies->teams) >= MAX_TEAMS)
        return team;
    team = g_new(struct team_tally, 1);
    *team = (struct team_tally){
        .id = {id.pid, name_ref(id.name), name_ref(id.loop)},
        .command = name_ref(command),
        .spans = g_hash_table_new_full(span_hash, span_equal, destroy_span, NULL),
    };
    g_hash_table_insert(tallies->teams, g_memdup2(&key, sizeof key), team);
    return team;
}

struct span_tally *team_tally_span(struct team_tallies *tallies, struct team_tally *team,
                                   const struct span *like)
{
    struct span key = *like;

    key.type = name_new(like->type);

    struct span_tally *tally = g_hash_table_lookup(team->spans, &key);

    if (!tally && tallies->spans < MAX_SPANS) {
        tally = g_new0(struct span_tally, 1);
        tally->span = span_copy(&key);
        g_hash_table_add(team->spans, tally);
        tallies->spans++;
    }
    name_unref(key.type);
    return tally;
}

/* The workers of a server are a team in each process, and count as one waker. */
static bool are_kin(const struct team_tally *a, const struct team_tally *b)
{
    return a && b && a->command == b->command && a->id.name == b->id.name &&
           a->id.loop == b->id.loop;
}

void span_tally_add_waker(struct span_tally *tally, struct team_tally *team, int tid,
                          uint64_t time_ns)
{
    struct tallied_waker *least = tally->wakers;

    for (struct tallied_waker *waker = least; waker < tally->wakers + TALLIED_WAKERS; waker++) {
        if (team ? are_kin(waker->team, team) : !waker->team && waker->tid == tid) {
            waker->time_ns += time_ns;
            waker->lead_ns += waker->team == team ? (int64_t)time_ns : -(int64_t)time_ns;
            if (waker->lead_ns < 0)
                *waker = (struct tallied_waker){team, tid, waker->time_ns, -waker->lead_ns};
            return;
        }
        if (waker->time_ns < least->time_ns)
            least = waker;
    }
    *least = (struct tallied_waker){team, tid, time_ns, (int64_t)time_ns};
}

/* A majority vote: the release that has most of the blame is the one that is left. */
void span_tally_add_release(struct span_tally *tally, const struct stack *release,
                            uint64_t blame_ns)
{
    bool is_same = tally->span.release && stack_equal(tally->span.release, release);

    tally->release_lead_ns += is_same ? (int64_t)blame_ns : -(int64_t)blame_ns;
    if (tally->release_lead_ns < 0) {
        stack_unref(tally->span.release);
        tally->span.release = stack_ref(release);
        tally->release_lead_ns = -tally->release_lead_ns;
    }
}

/* What a report is being made with. */
struct reporting {
    team_finder *find;
    void *context;
    uint64_t least_ns; /* a smaller span loses its stack */
};

static void choose_waker(const struct reporting *reporting, struct span_tally *tally,
                         struct span *span)
{
    struct tallied_waker *end = tally->wakers + TALLIED_WAKERS;

    for (struct tallied_waker *waker = tally->wakers; waker < end; waker++) {
        if (!waker->team && waker->tid)
            waker->team = reporting->find(waker->tid, reporting->context);
    }
    for (const struct tallied_waker *waker = tally->wakers; waker < end; waker++) {
        uint64_t time_ns = 0;
        const struct tallied_waker *most = waker;

        for (const struct tallied_waker *same = waker; same < end; same++) {
            if (!are_kin(same->team, waker->team))
                continue;
            time_ns += same->time_ns;
            most = same->time_ns > most->time_ns ? same : most;
        }
        if (time_ns > span->woken_ns)
            span_set_waker(span, most->team->id, time_ns);
    }
}

static void add_span(const struct reporting *reporting, struct team *team, struct span_tally *tally)
{
    uint64_t time_ns = tally->span.time_ns + tally->open_ns;
    struct span *span;

    tally->open_ns = 0;
    if (time_ns == 0)
        return;
    if (time_ns >= reporting->least_ns) {
        g_array_append_vals(team->spans, (struct span[]){span_copy(&tally->span)}, 1);
        span = &g_array_index(team->spans, struct span, team->spans->len - 1);
        span->time_ns = span->run_queue_ns = span->samples = 0;
        choose_waker(reporting, tally, span);
    } else {
        span = team_stackless_span(team, tally->span.type, tally->span.is_lock);
    }
    span->time_ns += time_ns;
    span->run_queue_ns += tally->span.run_queue_ns;
    span->samples += tally->span.samples;
    span->waits += (uint64_t)(tally->waits + 0.5);
}

/*
 * Scales the samples of running threads to their processor time, and their waits for a processor.
 */
static void add_running(struct team *team, uint64_t cpu_ns, double queued_part)
{
    uint64_t sampled_ns = 0;

    each_element (const struct span, span, team->spans)
        sampled_ns += span_is(span, SPAN_RUNNING) ? span->time_ns : 0;
    if (sampled_ns == 0 && cpu_ns > 0)
        sampled_ns = team_stackless_span(team, SPAN_RUNNING, false)->time_ns = cpu_ns;
    each_element (struct span, span, team->spans) {
        if (!span_is(span, SPAN_RUNNING))
            continue;

        double on_ns = (double)span->time_ns * (double)(cpu_ns ?: sampled_ns) / (double)sampled_ns;

        span->run_queue_ns = (uint64_t)(on_ns * queued_part);
        span->time_ns = (uint64_t)on_ns + span->run_queue_ns;
    }
}

static void add_unmeasured(struct team *team, uint64_t life_ns)
{
    uint64_t seen_ns = 0;

    each_element (const struct span, span, team->spans)
        seen_ns += span->time_ns;
    team_stackless_span(team, SPAN_UNMEASURED, false)->time_ns = life_ns - MIN(seen_ns, life_ns);
}

static int largest_first(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static uint64_t least_reported(const struct team_tallies *tallies)
{
    g_autoptr(GArray) times = g_array_new(false, false, sizeof(uint64_t));

    each_value (const struct team_tally, team, tallies->teams) {
        each_value (const struct span_tally, tally, team->spans)
            g_array_append_vals(times, &(uint64_t){tally->span.time_ns + tally->open_ns}, 1);
    }
    if (times->len <= tallies->reported_stacks)
        return 0;
    g_array_sort(times, largest_first);
    return g_array_index(times, uint64_t, tallies->reported_stacks) + 1;
}

/*
 * The kernel counts preemption by process, so its teams share that as they do its processor time.
 */
struct process_times {
    uint64_t cpu_ns;
    uint64_t preempted_ns;
};

static GHashTable *sum_processes(const struct team_tallies *tallies, const struct report *report)
{
    GHashTable *sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct process_times *sum;

    each_value (const struct team_tally, team, tallies->teams) {
        if (!(sum = g_hash_table_lookup(sums, GINT_TO_POINTER(team->id.pid))))
            g_hash_table_insert(sums, GINT_TO_POINTER(team->id.pid),
                                sum = g_new0(struct process_times, 1));
        sum->cpu_ns += team->cpu_ns;
    }
    each_item (const struct report_lock, row, report->blocked) {
        if (blocked_lacks_processor(row) &&
            (sum = g_hash_table_lookup(sums, GINT_TO_POINTER(row->pid))))
            sum->preempted_ns += row->wait_ns;
    }
    return sums;
}

static int compare_teams(const void *left, const void *right)
{
    const struct team_id *a = &(*(struct team *const *)left)->id;
    const struct team_id *b = &(*(struct team *const *)right)->id;

    return COMPARE(a->pid, b->pid) ?: g_strcmp0(a->name, b->name) ?: g_strcmp0(a->loop, b->loop);
}

void team_tallies_report(struct team_tallies *tallies, team_finder *find, void *context,
                         bool sees_sleeps, struct report *report)
{
    struct reporting reporting = {find, context, least_reported(tallies)};
    g_autoptr(GHashTable) processes = sum_processes(tallies, report);
    uint32_t processors = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);

    each_value (const struct team_tally, tally, tallies->teams) {
        const struct process_times *process =
            g_hash_table_lookup(processes, GINT_TO_POINTER(tally->id.pid));
        struct team *team = teams_add(report->teams);

        team->id =
            (struct team_id){tally->id.pid, name_ref(tally->id.name), name_ref(tally->id.loop)};
        team->command = name_ref(tally->command);
        team->threads = tally->threads;
        team->processors = processors;
        team->duration_ns = report->duration_ns;
        each_value (struct span_tally, span, tally->spans)
            add_span(&reporting, team, span);
        add_running(team, tally->cpu_ns,
                    process->cpu_ns ? (double)process->preempted_ns / (double)process->cpu_ns : 0);
        if (!sees_sleeps)
            add_unmeasured(team, tally->life_ns);
        if (team->spans->len == 0)
            g_ptr_array_remove_index(report->teams, report->teams->len - 1);
    }
    g_ptr_array_sort(report->teams, compare_teams);
}
