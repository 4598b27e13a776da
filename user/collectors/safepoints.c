/*
 * The probes time every safepoint. A request that has had no answer after half of --safepoint
 * brings a look forward, to tell who is late while that lasts, perhaps for ever. The look may come
 * too late, since lockbpf may be loading symbols or have no processor. So the kernel samples late
 * threads too, and its samples stand in for the look once the safepoint has been reached.
 */
#include "collectors/lateness.h"
#include "session/internal.h"
#include "sources/bpf/late_threads.h"
#include "util/notes.h"

#define MIN_DRAIN_PERIOD_NS NS_PER_MS
#define DRAIN_SLICE_NS      NS_PER_S
/* Without the probe's record, a safepoint is over once looks have missed it for this long. */
#define OVER_AFTER_NS (250 * NS_PER_MS)
/* By this many times --safepoint, the threads that were merely slow are no longer of interest. */
#define STUCK_FACTOR 10
/* However low --safepoint is, a healthy runtime's threads are not to copy their stacks. */
#define MIN_SAMPLED_LIMIT_NS NS_PER_MS
/* No futex word and no wait that looks measure has this key. */
#define PROFILE_WORD (3ULL << 62)

/* A safepoint that a look has found pending. */
struct episode {
    uint64_t serial;
    int coordinator;
    uint64_t start_ns;
    uint64_t seen_ns;
    struct finding *caught; /* certainly while it was pending; may be NULL */
    uint64_t caught_age_ns;
    struct finding *fresh; /* just now, which may prove too late */
    uint64_t fresh_ns;
    const struct stack *waiter;
    char *identity; /* while the tracker upholds a finding */
};

/* The late threads that the kernel sampled after the limit, or else after half of it. */
struct sampled {
    struct finding *finding; /* NULL if there are none */
    uint64_t requested_ns;
    uint64_t latest_ns;
    bool is_overdue;
};

struct world {
    struct process_id process;
    const struct safepoint_runtime *runtime;
    GHashTable *requests; /* a tid to its time, since the last safepoint was reached */
    uint64_t reached_ns;
    uint64_t seen_ns;
    struct episode episode; /* `serial` is 0 if there is none */
    bool is_watched;        /* by the kernel, for late threads */
    struct sampled sampled;
};

struct safepoints {
    struct session *session;
    GHashTable *worlds; /* by process_key() */
};

static void clear_episode(struct episode *episode)
{
    finding_unref(episode->caught);
    finding_unref(episode->fresh);
    stack_unref(episode->waiter);
    g_free(episode->identity);
    *episode = (struct episode){0};
}

static void destroy_world(void *data)
{
    struct world *world = data;

    clear_episode(&world->episode);
    finding_unref(world->sampled.finding);
    g_hash_table_unref(world->requests);
    g_free(world);
}

struct safepoints *safepoints_create(struct session *session)
{
    struct safepoints *safepoints = g_new(struct safepoints, 1);

    safepoints->session = session;
    safepoints->worlds = g_hash_table_new_full(NULL, NULL, NULL, destroy_world);
    return safepoints;
}

void safepoints_destroy(struct safepoints *safepoints)
{
    g_hash_table_unref(safepoints->worlds);
    g_free(safepoints);
}

static struct world *world_for(struct safepoints *safepoints, struct process_id process)
{
    struct world *world = g_hash_table_lookup(safepoints->worlds, process_key(process));

    if (!world) {
        world = g_new0(struct world, 1);
        world->process = process;
        world->requests = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(safepoints->worlds, process_key(process), world);
    }
    world->seen_ns = MAX(world->seen_ns, safepoints->session->look.now_ns);
    return world;
}

static uint64_t sampled_limit(const struct session *session)
{
    return MAX(session->settings->safepoint_ns, MIN_SAMPLED_LIMIT_NS);
}

void safepoints_follow_process(struct safepoints *safepoints, struct process *process)
{
    struct session *session = safepoints->session;
    struct world *world = g_hash_table_lookup(safepoints->worlds, process_key(process->id));
    struct safepoint_watch watch = {.limit_ns = sampled_limit(session)};
    g_autoptr(GError) error = NULL;

    if (session->settings->once || !process->is_target || process->ended_ns ||
        (world && world->is_watched))
        return;

    const struct safepoint_runtime *runtime = safepoint_find_threads(process, &watch.table);

    if (!runtime)
        return;
    world = world_for(safepoints, process->id);
    world->runtime = runtime;
    world->is_watched = true;
    if (!capture_watch_late_threads(session->capture, process->id, &watch, &error))
        notes_add(session->notes, "Slow safepoints in %s (pid %u) may lack their late threads: %s.",
                  process->command, process->id.pid, error->message);
}

/* NULL if the profile is full. */
static struct word *word_of(struct session *session, const struct world *world)
{
    static const struct wait_type type = {"safepoint", WAIT_LOCK};
    struct word *word =
        profile_word(session->profile, &(struct word_key){world->process, PROFILE_WORD});
    const struct process *process = process_table_find(&session->processes, world->process);

    session->lost[LOSS_LOCKS] += !word;
    if (word && !word_identity(word)->type) {
        name_t name = name_new(world->runtime->name);

        word_identify(word,
                      &(struct lock_identity){&type, 0, name, process ? process->command : NULL,
                                              CERTAINTY_FROM_STACK});
        name_unref(name);
    }
    return word;
}

/* The late threads share the blame. */
static void add_to_profile(struct session *session, const struct world *world,
                           const struct finding *caught, uint64_t duration_ns)
{
    struct word *word = word_of(session, world);
    bool blamed = false;

    for (guint i = 0; word && caught && i < caught->threads->len; i++) {
        const struct finding_thread *late = caught->threads->pdata[i];

        if (late->stack)
            profile_add_sample(session->profile, word, SAMPLE_HOLDER, late->stack,
                               duration_ns / caught->threads->len, 0);
        blamed |= late->stack != NULL;
    }
    if (word)
        word_settle_wait(word, duration_ns, blamed);
}

static void accept_catch(struct episode *episode)
{
    finding_unref(episode->caught);
    episode->caught = g_steal_pointer(&episode->fresh);
    episode->caught_age_ns = episode->fresh_ns - episode->start_ns;
}

/* A look also shows who is blocked, so what it caught is kept unless the samples say more. */
static void accept_samples(const struct session *session, struct world *world)
{
    struct episode *episode = &world->episode;
    struct sampled *sampled = &world->sampled;

    if (!sampled->finding || sampled->latest_ns < episode->start_ns || episode->identity)
        return;
    if (episode->caught) {
        const struct finding_thread *first = episode->caught->threads->pdata[0];
        bool was_early = episode->caught_age_ns < session->settings->safepoint_ns;

        if (first->stack && !(was_early && sampled->is_overdue))
            return;
    }
    finding_unref(episode->caught);
    episode->caught = g_steal_pointer(&sampled->finding);
}

static void uphold(struct session *session, struct world *world, uint64_t end_ns, bool is_final)
{
    struct episode *episode = &world->episode;

    episode->identity = episode->identity ?: lateness_identity(episode->caught);
    tracker_uphold(
        session->tracker, episode->identity,
        lateness_timed(episode->caught, world->runtime, end_ns - episode->start_ns, is_final),
        episode->start_ns);
}

static void end_episode(struct session *session, struct world *world, uint64_t end_ns)
{
    struct episode *episode = &world->episode;
    uint64_t watched_ns = end_ns - MIN(MAX(episode->start_ns, session->started_ns), end_ns);

    if (episode->identity)
        tracker_close(session->tracker, episode->identity);
    if (!session->settings->once)
        add_to_profile(session, world, episode->caught, watched_ns);
    clear_episode(episode);
}

static void take_arrival(struct session *session, struct world *world,
                         const struct safepoint_record *record)
{
    const struct process *process = process_table_find(&session->processes, world->process);
    struct episode *episode = &world->episode;

    if (episode->serial && episode->coordinator != (int)record->header.tid)
        end_episode(session, world, episode->seen_ns);
    world->reached_ns = record->now_ns;
    g_hash_table_remove_all(world->requests);
    episode->start_ns = record->requested_ns ?: episode->start_ns;
    if (!episode->start_ns)
        return;
    if (episode->fresh && episode->fresh_ns <= record->now_ns)
        accept_catch(episode);
    accept_samples(session, world);
    if (process && record->now_ns >= episode->start_ns + session->settings->safepoint_ns) {
        episode->caught = episode->caught ?: lateness_unseen(process);
        uphold(session, world, record->now_ns, record->requested_ns);
    }
    end_episode(session, world, record->now_ns);
}

static void take_stack(struct session *session, const struct world *world,
                       const struct sample_record *sample)
{
    struct word *word = world->runtime ? word_of(session, world) : NULL;

    if (word)
        contention_add_wait(session, word, sample, "safepoint", name_new(world->runtime->name));
}

static void take_late_thread(struct session *session, struct world *world,
                             const struct sample_record *sample)
{
    struct process *process = process_table_find(&session->processes, world->process);
    struct sampled *sampled = &world->sampled;
    bool is_overdue = sample->duration_ns >= sampled_limit(session);

    if (!process || !world->runtime)
        return;
    if (!sampled->finding || sampled->requested_ns != sample->wait.start_ns ||
        (is_overdue && !sampled->is_overdue)) {
        finding_unref(sampled->finding);
        sampled->finding = lateness_sampled(process, world->runtime);
        sampled->requested_ns = sample->wait.start_ns;
        sampled->is_overdue = is_overdue;
    }
    sampled->latest_ns = sample->wait.start_ns + sample->duration_ns;
    lateness_add_sample(sampled->finding, process, world->runtime, sample);
}

void safepoints_take_record(struct safepoints *safepoints, const struct record_header *header)
{
    const struct safepoint_record *record = (const struct safepoint_record *)header;
    struct world *world = world_for(safepoints, header->process);

    if (header->kind == RECORD_SAFEPOINT_STACK) {
        const struct sample_record *sample = (const struct sample_record *)header;

        if (sample->role == SAMPLE_HOLDER)
            take_late_thread(safepoints->session, world, sample);
        else
            take_stack(safepoints->session, world, sample);
        return;
    }
    world->runtime = safepoint_runtime_at(record->runtime);
    if (record->edge != SAFEPOINT_REQUESTED)
        take_arrival(safepoints->session, world, record);
    else
        g_hash_table_insert(world->requests, GUINT_TO_POINTER(header->tid), (void *)record->now_ns);
}

static bool needs_catching(const struct episode *episode, const struct safepoint *safepoint,
                           uint64_t age_ns, uint64_t limit_ns)
{
    if (!episode->caught)
        return age_ns >= limit_ns / 2;
    if (episode->caught_age_ns < limit_ns)
        return age_ns >= limit_ns;
    return age_ns >= limit_ns * STUCK_FACTOR &&
           safepoint->late->len < episode->caught->threads->len;
}

/* 0 if unknown. A request may have been answered while the probes were off. */
static uint64_t request_of(const struct world *world, const struct sighting *coordinator)
{
    uint64_t probed_ns = coordinator->process->probed_since_ns[ACCOUNT_SAFEPOINTS];
    uint64_t requested_ns =
        (uint64_t)g_hash_table_lookup(world->requests, GINT_TO_POINTER(coordinator->thread.tid));

    return probed_ns && requested_ns >= probed_ns ? requested_ns : 0;
}

static void see_episode(struct session *session, struct world *world,
                        const struct safepoint *safepoint)
{
    struct episode *episode = &world->episode;
    int coordinator = safepoint->coordinator->thread.tid;

    if (episode->serial && episode->serial != safepoint->serial)
        end_episode(session, world, episode->seen_ns);
    episode->serial = safepoint->serial;
    episode->coordinator = coordinator;
    episode->start_ns = request_of(world, safepoint->coordinator) ?: safepoint->since_ns;
    episode->seen_ns = MAX(session->look.now_ns, episode->start_ns);
    if (!needs_catching(episode, safepoint, now_ns() - episode->start_ns,
                        session->settings->safepoint_ns))
        return;
    episode->fresh = lateness_catch(&session->look, safepoint, &episode->fresh_ns);
    if (!episode->waiter) {
        g_autoptr(Trace) trace = look_fresh_trace(&session->look, safepoint->coordinator);

        episode->waiter = trace ? trace_resolve(trace) : NULL;
    }

    /* If the safepoint has been reached meanwhile, its record now decides about the catch. */
    capture_drain(session->capture, now_ns() + DRAIN_SLICE_NS);
    if (episode->fresh)
        accept_catch(episode);
}

static void judge_episode(struct session *session, struct world *world)
{
    struct episode *episode = &world->episode;

    if (!tracker_is_stuck(session->tracker, episode->coordinator)) {
        if (episode->caught &&
            episode->seen_ns - episode->start_ns >= session->settings->safepoint_ns)
            uphold(session, world, episode->seen_ns, false);
    } else if (episode->identity) {
        tracker_withdraw(session->tracker, episode->identity);
        g_clear_pointer(&episode->identity, g_free);
    }
}

static void follow_safepoint(struct safepoints *safepoints, const struct process *process,
                             const struct safepoint *safepoint)
{
    struct session *session = safepoints->session;
    struct world *world = world_for(safepoints, process->id);

    if (!session->settings->once)
        lateness_prepare(process, safepoint->runtime);
    if (safepoint->late->len == 0)
        return;

    /* What the look saw may be over by now, and the records say so. */
    capture_drain(session->capture, now_ns() + DRAIN_SLICE_NS);
    if (world->reached_ns >= session->look.now_ns)
        return;
    world->runtime = safepoint->runtime;
    see_episode(session, world, safepoint);
    if (world->episode.serial)
        judge_episode(session, world);
}

static gboolean close_if_over(void *key G_GNUC_UNUSED, void *value, void *context)
{
    struct session *session = context;
    struct world *world = value;
    bool is_gone = world->seen_ns < session->look.now_ns;

    if (world->episode.serial &&
        (is_gone || session->look.now_ns >= world->episode.seen_ns + OVER_AFTER_NS))
        end_episode(session, world, world->episode.seen_ns);

    /* Its last records may still be on their way. */
    if (process_table_find(&session->processes, world->process))
        return false;
    capture_forget_late_threads(session->capture, world->process);
    return is_gone;
}

/* When a safepoint will have lasted half the limit, then all of it; after that, UINT64_MAX. */
static uint64_t milestone_from(const struct session *session, uint64_t start_ns)
{
    uint64_t limit_ns = session->settings->safepoint_ns;

    if (session->look.now_ns >= start_ns + limit_ns)
        return UINT64_MAX;
    return start_ns + (session->look.now_ns < start_ns + limit_ns / 2 ? limit_ns / 2 : limit_ns);
}

static uint64_t next_milestone(const struct session *session, const struct world *world)
{
    uint64_t due_ns =
        world->episode.serial ? milestone_from(session, world->episode.start_ns) : UINT64_MAX;

    each_value (const void, requested_ns, world->requests)
        due_ns = MIN(due_ns, milestone_from(session, (uint64_t)requested_ns));
    return due_ns;
}

uint64_t safepoints_follow_look(struct safepoints *safepoints)
{
    struct session *session = safepoints->session;
    uint64_t due_ns = UINT64_MAX;

    each_value (const GPtrArray, threads, session->look.by_process) {
        struct process *process = ((struct sighting *)threads->pdata[0])->process;
        const struct safepoint *safepoint = safepoint_of(&session->look, process);

        if (safepoint && process->is_target)
            follow_safepoint(safepoints, process, safepoint);
    }
    g_hash_table_foreach_remove(safepoints->worlds, close_if_over, session);

    /* --once stays a little, to learn how old a safepoint is. */
    if (!session->settings->once || session->look.now_ns > session->started_ns + FATAL_AFTER_NS)
        return UINT64_MAX;
    each_value (const struct world, world, safepoints->worlds)
        due_ns = MIN(due_ns, next_milestone(session, world));
    return due_ns <= now_ns() + FATAL_AFTER_NS ? due_ns - MIN(now_ns(), due_ns) : UINT64_MAX;
}

uint64_t safepoints_plan(struct safepoints *safepoints)
{
    struct session *session = safepoints->session;

    each_value (const struct world, world, safepoints->worlds)
        session->next_look_ns = MIN(session->next_look_ns, next_milestone(session, world));
    return g_hash_table_size(safepoints->worlds) > 0
               ? MAX(session->settings->safepoint_ns / 2, MIN_DRAIN_PERIOD_NS)
               : UINT64_MAX;
}

void safepoints_read_open_waits(struct safepoints *safepoints, uint64_t at_ns)
{
    struct session *session = safepoints->session;

    each_value (const struct world, world, safepoints->worlds) {
        const struct episode *episode = &world->episode;
        struct word *word = episode->serial ? word_of(session, world) : NULL;
        uint64_t duration_ns = at_ns - MIN(MAX(episode->start_ns, session->started_ns), at_ns);
        const struct finding_thread *late =
            episode->caught ? episode->caught->threads->pdata[0] : NULL;

        if (!word)
            continue;
        word_read_totals(word, &(struct wait_totals){0}, duration_ns);
        word_read_open_wait(word, duration_ns, episode->waiter, late ? late->stack : NULL);
    }
}
