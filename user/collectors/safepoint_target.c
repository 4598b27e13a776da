/*
 * The probes time every safepoint. A request that has had no answer after half of --safepoint
 * brings a look forward, to tell who is late while that lasts, perhaps for ever. The look may come
 * too late, since lockbpf may be loading symbols or have no processor. So the kernel samples late
 * threads too, and its samples stand in for the look once the safepoint has been reached.
 */
#include "collectors/safepoint_target.h"

#include "collectors/lateness.h"
#include "collectors/samples.h"
#include "records/safepoints.h"
#include "runtimes/runtimes.h"

/* Without the probe's record, a safepoint is over once looks have missed it for this long. */
#define OVER_AFTER_NS (250 * NS_PER_MS)
/* By this many times --safepoint, the threads that were merely slow are no longer of interest. */
#define STUCK_FACTOR 10
/* However low --safepoint is, a healthy runtime's threads are not to copy their stacks. */
#define MIN_SAMPLED_LIMIT_NS NS_PER_MS

static void clear_pending(struct pending_safepoint *pending)
{
    finding_unref(pending->caught);
    finding_unref(pending->fresh);
    stack_unref(pending->waiter);
    g_free(pending->identity);
    *pending = (struct pending_safepoint){0};
}

void safepoint_target_destroy(void *data)
{
    struct safepoint_target *target = data;

    clear_pending(&target->pending);
    finding_unref(target->sampled.finding);
    g_hash_table_unref(target->requests);
    g_free(target);
}

uint64_t safepoint_sampled_limit(const struct run *run)
{
    return MAX(run->settings->safepoint_ns, MIN_SAMPLED_LIMIT_NS);
}

/* NULL if the profile is full. */
static struct entry *entry_of(struct run *run, const struct safepoint_target *target)
{
    static const struct wait_type type = {"safepoint", WAIT_LOCK};
    struct entry *entry = profile_entry(
        run->profile, &(struct profile_key){target->process, .kind = PROFILE_SAFEPOINT});
    const struct process *process = process_table_find(&run->look.processes, target->process);

    run->lost[LOSS_LOCKS] += !entry;
    if (entry && !entry_identity(entry)->type) {
        name_t name = name_new(target->runtime->name);

        entry_identify(entry,
                       &(struct lock_identity){&type, 0, name, process ? process->command : NULL,
                                               CERTAINTY_FROM_STACK});
        name_unref(name);
    }
    return entry;
}

/* The late threads share the blame. */
static void add_to_profile(struct run *run, const struct safepoint_target *target,
                           const struct finding *caught, uint64_t duration_ns)
{
    struct entry *entry = entry_of(run, target);
    bool blamed = false;

    for (guint i = 0; entry && caught && i < caught->threads->len; i++) {
        const struct finding_thread *late = caught->threads->pdata[i];

        if (late->stack)
            profile_add_sample(run->profile, entry, BLAME_HOLDER, late->stack,
                               duration_ns / caught->threads->len, 0);
        blamed |= late->stack != NULL;
    }
    if (entry)
        entry_settle_wait(entry, duration_ns, blamed);
}

static void accept_catch(struct pending_safepoint *pending)
{
    finding_unref(pending->caught);
    pending->caught = g_steal_pointer(&pending->fresh);
    pending->caught_age_ns = pending->fresh_ns - pending->start_ns;
}

/* A look also shows who is blocked, so what it caught is kept unless the samples say more. */
static void accept_samples(const struct run *run, struct safepoint_target *target)
{
    struct pending_safepoint *pending = &target->pending;
    struct sampled *sampled = &target->sampled;

    if (!sampled->finding || sampled->latest_ns < pending->start_ns || pending->identity)
        return;
    if (pending->caught) {
        const struct finding_thread *first = pending->caught->threads->pdata[0];
        bool was_early = pending->caught_age_ns < run->settings->safepoint_ns;

        if (first->stack && !(was_early && sampled->is_overdue))
            return;
    }
    finding_unref(pending->caught);
    pending->caught = g_steal_pointer(&sampled->finding);
}

static void open_finding(struct run *run, struct safepoint_target *target, uint64_t end_ns,
                         bool is_final)
{
    struct pending_safepoint *pending = &target->pending;

    pending->identity = pending->identity ?: lateness_identity(pending->caught);
    tracker_open(
        run->tracker, pending->identity,
        lateness_timed(pending->caught, target->runtime, end_ns - pending->start_ns, is_final),
        pending->start_ns);
}

/* A safepoint can end twice: once as looks lose sight of it, and again when it is reached. */
static uint64_t uncounted_ns(const struct run *run, const struct safepoint_target *target,
                             uint64_t end_ns)
{
    uint64_t start_ns = MAX(target->pending.start_ns, run->started_ns);

    start_ns = MAX(start_ns, target->counted_ns);
    return end_ns - MIN(start_ns, end_ns);
}

static void end_pending(struct run *run, struct safepoint_target *target, uint64_t end_ns)
{
    struct pending_safepoint *pending = &target->pending;

    if (pending->identity)
        tracker_close(run->tracker, pending->identity);
    if (!run->settings->once)
        add_to_profile(run, target, pending->caught, uncounted_ns(run, target, end_ns));
    target->counted_ns = MAX(target->counted_ns, end_ns);
    clear_pending(pending);
}

static void take_arrival(struct run *run, struct safepoint_target *target,
                         const struct safepoint_record *record)
{
    const struct process *process = process_table_find(&run->look.processes, target->process);
    struct pending_safepoint *pending = &target->pending;

    if (pending->serial && pending->coordinator != (int)record->header.tid)
        end_pending(run, target, pending->seen_ns);
    target->reached_ns = record->now_ns;
    g_hash_table_remove_all(target->requests);
    pending->start_ns = record->requested_ns ?: pending->start_ns;
    if (!pending->start_ns)
        return;
    if (pending->fresh && pending->fresh_ns <= record->now_ns)
        accept_catch(pending);
    accept_samples(run, target);
    if (process && record->now_ns >= pending->start_ns + run->settings->safepoint_ns) {
        pending->caught = pending->caught ?: lateness_unseen(process);
        open_finding(run, target, record->now_ns, record->requested_ns);
    }
    end_pending(run, target, record->now_ns);
}

static void take_stack(struct run *run, const struct safepoint_target *target,
                       const struct sample_record *sample)
{
    struct entry *entry = target->runtime ? entry_of(run, target) : NULL;

    if (entry)
        sample_add_wait(run, entry, sample, "safepoint", name_new(target->runtime->name));
}

static void take_late_thread(struct run *run, struct safepoint_target *target,
                             const struct sample_record *sample)
{
    struct process *process = process_table_find(&run->look.processes, target->process);
    struct sampled *sampled = &target->sampled;
    bool is_overdue = sample->duration_ns >= safepoint_sampled_limit(run);

    if (!process || !target->runtime)
        return;

    g_autoptr(Trace) trace = sample_trace(run, sample);

    if (target->runtime->has_arrived && target->runtime->has_arrived(trace))
        return;
    if (!sampled->finding || sampled->requested_ns != sample->wait.start_ns ||
        (is_overdue && !sampled->is_overdue)) {
        finding_unref(sampled->finding);
        sampled->finding = lateness_sampled(process, target->runtime);
        sampled->requested_ns = sample->wait.start_ns;
        sampled->is_overdue = is_overdue;
    }
    sampled->latest_ns = sample->wait.start_ns + sample->duration_ns;
    lateness_add_sample(&run->look, sampled->finding, target->runtime, sample, trace);
}

void safepoint_target_take_record(struct run *run, struct safepoint_target *target,
                                  const struct record_header *header)
{
    const struct safepoint_record *record = (const struct safepoint_record *)header;

    if (header->kind == RECORD_SAFEPOINT_STACK) {
        const struct sample_record *sample = (const struct sample_record *)header;

        if (sample->role == SAMPLE_HOLDER)
            take_late_thread(run, target, sample);
        else
            take_stack(run, target, sample);
        return;
    }
    target->runtime = runtimes_safepoints_at(record->runtime);
    if (record->edge != SAFEPOINT_REQUESTED)
        take_arrival(run, target, record);
    else
        g_hash_table_insert(target->requests, GUINT_TO_POINTER(header->tid),
                            (void *)record->now_ns);
}

static bool needs_catching(const struct pending_safepoint *pending,
                           const struct safepoint *safepoint, uint64_t age_ns, uint64_t limit_ns)
{
    if (!pending->caught)
        return age_ns >= limit_ns / 2;
    if (pending->caught_age_ns < limit_ns)
        return age_ns >= limit_ns;
    return age_ns >= limit_ns * STUCK_FACTOR &&
           safepoint->late->len < pending->caught->threads->len;
}

/* 0 if unknown. A request may have been answered while the probes were off. */
static uint64_t request_of(const struct safepoint_target *target, const struct thread *coordinator)
{
    uint64_t probed_ns = coordinator->process->probed_since_ns[ACCOUNT_SAFEPOINTS];
    uint64_t requested_ns =
        (uint64_t)g_hash_table_lookup(target->requests, GINT_TO_POINTER(coordinator->actor.tid));

    return probed_ns && requested_ns >= probed_ns ? requested_ns : 0;
}

static void see_pending(struct run *run, struct safepoint_target *target,
                        const struct safepoint *safepoint)
{
    struct pending_safepoint *pending = &target->pending;
    int coordinator = safepoint->coordinator->actor.tid;

    if (pending->serial && pending->serial != safepoint->serial)
        end_pending(run, target, pending->seen_ns);
    pending->serial = safepoint->serial;
    pending->coordinator = coordinator;
    pending->start_ns = request_of(target, safepoint->coordinator) ?: safepoint->since_ns;
    pending->seen_ns = MAX(run->look.now_ns, pending->start_ns);
    pending->missed_ns = 0;
    if (!needs_catching(pending, safepoint, now_ns() - pending->start_ns,
                        run->settings->safepoint_ns))
        return;
    pending->fresh = lateness_catch(&run->look, safepoint, &pending->fresh_ns);
    if (!pending->waiter) {
        g_autoptr(Trace) trace = look_fresh_trace(&run->look, safepoint->coordinator);

        pending->waiter = families_read_stack(&run->look, safepoint->coordinator, trace);
    }

    /* If the safepoint has been reached meanwhile, its record now decides about the catch. */
    run_drain(run, DRAIN_SLICE_NS);
    if (pending->fresh)
        accept_catch(pending);
}

static void judge_pending(struct run *run, struct safepoint_target *target)
{
    struct pending_safepoint *pending = &target->pending;

    if (!tracker_is_stuck(run->tracker, pending->coordinator)) {
        if (pending->caught && pending->seen_ns - pending->start_ns >= run->settings->safepoint_ns)
            open_finding(run, target, pending->seen_ns, false);
    } else if (pending->identity) {
        tracker_withdraw(run->tracker, pending->identity);
        g_clear_pointer(&pending->identity, g_free);
    }
}

void safepoint_target_follow(struct run *run, struct safepoint_target *target,
                             const struct process *process, const struct safepoint *safepoint)
{
    if (!run->settings->once)
        lateness_prepare(process, safepoint->runtime);
    if (safepoint->late->len == 0)
        return;

    /* What the look saw may be over by now, and the records say so. */
    run_drain(run, DRAIN_SLICE_NS);
    if (target->reached_ns >= run->look.now_ns)
        return;
    target->runtime = safepoint->runtime;
    see_pending(run, target, safepoint);
    if (target->pending.serial)
        judge_pending(run, target);
}

bool safepoint_target_awaits_record(const struct safepoint_target *target)
{
    return target->pending.serial &&
           g_hash_table_contains(target->requests, GINT_TO_POINTER(target->pending.coordinator));
}

/* Looks miss it once the last thread has arrived, but its record waits for the coordinator. */
void safepoint_target_end_if_over(struct run *run, struct safepoint_target *target, bool is_gone)
{
    struct pending_safepoint *pending = &target->pending;

    if (!pending->serial || pending->seen_ns >= run->look.now_ns)
        return;
    pending->missed_ns = pending->missed_ns ?: run->look.now_ns;

    uint64_t since_ns =
        safepoint_target_awaits_record(target) ? pending->missed_ns : pending->seen_ns;

    if (is_gone || run->look.now_ns >= since_ns + OVER_AFTER_NS)
        end_pending(run, target, pending->seen_ns);
}

/* When a safepoint will have lasted half the limit, then all of it; after that, UINT64_MAX. */
static uint64_t milestone_from(const struct run *run, uint64_t start_ns)
{
    uint64_t limit_ns = run->settings->safepoint_ns;

    if (run->look.now_ns >= start_ns + limit_ns)
        return UINT64_MAX;
    return start_ns + (run->look.now_ns < start_ns + limit_ns / 2 ? limit_ns / 2 : limit_ns);
}

uint64_t safepoint_target_next_milestone(const struct run *run,
                                         const struct safepoint_target *target)
{
    uint64_t due_ns =
        target->pending.serial ? milestone_from(run, target->pending.start_ns) : UINT64_MAX;

    each_value (const void, requested_ns, target->requests)
        due_ns = MIN(due_ns, milestone_from(run, (uint64_t)requested_ns));
    return due_ns;
}

void safepoint_target_add_open_wait(struct run *run, const struct safepoint_target *target,
                                    uint64_t at_ns)
{
    const struct pending_safepoint *pending = &target->pending;
    struct entry *entry = pending->serial ? entry_of(run, target) : NULL;
    uint64_t duration_ns = uncounted_ns(run, target, at_ns);
    const struct finding_thread *late = pending->caught ? pending->caught->threads->pdata[0] : NULL;

    if (!entry)
        return;
    entry_read_totals(entry, &(struct wait_totals){0}, duration_ns);
    entry_read_open_wait(entry, duration_ns, pending->waiter, late ? late->stack : NULL);
}
