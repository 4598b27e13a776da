/*
 * Waits come from the kernel's samples. Processor time comes exactly from looks (team_members.c),
 * and samples of running threads share it out (runners.c).
 */
#include "collectors/teams.h"

#include "collectors/collector.h"
#include "collectors/ranks.h"
#include "collectors/runners.h"
#include "collectors/samples.h"
#include "collectors/sleep_kinds.h"
#include "util/syscall_names.h"

#define RELEASES_A_PERIOD 32
#define RELEASE_PERIOD_NS (2 * NS_PER_S)

struct teams {
    struct run *run;
    struct members members;
    struct runners runners;
    struct ranks ranks;
    uint64_t window_ns; /* 0 in the first window */
    uint64_t period_ns;
    guint releases; /* unwound in this period for no other use */
};

static void *create(struct run *run)
{
    struct teams *teams = g_new0(struct teams, 1);

    teams->run = run;
    members_init(&teams->members, run);
    runners_init(&teams->runners, run);
    ranks_init(&teams->ranks);
    return run->teams = teams;
}

static void destroy(void *self)
{
    struct teams *teams = self;

    ranks_deinit(&teams->ranks);
    runners_deinit(&teams->runners);
    members_deinit(&teams->members);
    g_free(teams);
}

struct timed_sample teams_time_sample(const struct sample_record *sample)
{
    struct timed_sample timed = {
        .process = sample->header.process,
        .tid = (int)sample->header.tid,
        .waker = (int)sample->released_by,
        .start_ns = sample->role == SAMPLE_WAITER ? sample->wait.start_ns : sample->sleep.start_ns,
        .duration_ns = MAX(sample->duration_ns, 1),
        .weight_ns = sample->weight_ns,
        .run_queue_ns = MIN(sample->run_queue_ns, sample->duration_ns),
    };

    memcpy(timed.name, sample->name, sizeof timed.name);
    return timed;
}

static void add_sample(struct teams *teams, const struct timed_sample *sample,
                       const struct span *like)
{
    struct member *member =
        members_see(&teams->members, sample->process, sample->tid, sample->name);
    struct span_tally *tally = members_tally(&teams->members, member, like);
    uint64_t end_ns = sample->start_ns + sample->duration_ns;
    uint64_t inside_ns = end_ns - MIN(MAX(sample->start_ns, teams->window_ns), end_ns);
    double like_it = (double)sample->weight_ns / (double)sample->duration_ns;
    uint64_t time_ns = (uint64_t)(like_it * (double)inside_ns);

    if (!tally)
        return;
    tally->span.time_ns += time_ns;
    tally->span.run_queue_ns += (uint64_t)(like_it * (double)MIN(sample->run_queue_ns, inside_ns));
    tally->span.samples++;
    tally->waits += like_it;
    if (!sample->waker && !like->is_lock)
        return;

    const struct member *waker = members_find(&teams->members, sample->waker);

    teams->runners.caused_ns += time_ns;
    if (sample->waker)
        span_tally_add_waker(tally,
                             waker && waker->team && waker->team->id.loop ? waker->team : NULL,
                             sample->waker, time_ns);
    if (member->release && !like->is_held_to_run && member->released_ns >= sample->start_ns &&
        member->released_ns <= end_ns)
        span_tally_add_release(tally, member->release, member->release_blame_ns);
}

static struct span span_of_lock(const struct stack *stack, const struct lock_identity *lock)
{
    return (struct span){
        .stack = stack,
        .type = lock->type->name,
        .name = lock->name,
        .is_lock = lock->type->class == WAIT_LOCK,
        .is_held_to_run = strcmp(lock->type->name, "gil") == 0,
    };
}

/* The caller owns its name. */
static struct span span_of_sleep(const struct stack *stack, const struct sleep_key *key)
{
    const struct wait_type *kind = sleep_kind(key);
    const char *call = syscall_name(key->syscall) ?: "";

    return (struct span){
        .stack = stack,
        .type = kind ? kind->name : "file-lock",
        .name = key->cause == SLEEP_INODE_LOCK ? NULL : sleep_name(key, ""),
        .is_lock = !kind || kind->class == WAIT_LOCK,
        .is_output = g_str_has_prefix(call, "write") || g_str_has_prefix(call, "send"),
    };
}

void teams_blame_waiter(struct run *run, struct entry *entry, const struct sample_record *sample,
                        const struct trace *trace)
{
    const struct stack *stack = trace_resolve(trace);
    struct timed_sample timed = teams_time_sample(sample);

    if (entry_identity(entry)->type)
        add_sample(run->teams, &timed, (struct span[]){span_of_lock(stack, entry_identity(entry))});
    sample_blame(run->profile, entry, BLAME_WAITER, sample, stack);
}

void teams_add_sleep(struct run *run, const struct timed_sample *sample, const struct stack *stack,
                     const struct sleep_key *key)
{
    if (sleep_lacks_processor(key))
        return;

    struct span like = span_of_sleep(stack, key);
    struct timed_sample timed = *sample;

    /* A timer or a device ends these two, in whichever thread its interrupt lands. */
    if (span_is(&like, "sleep") || span_is(&like, "disk"))
        timed.waker = 0;
    add_sample(run->teams, &timed, &like);
    name_unref(like.name);
}

static void add_open(struct teams *teams, const struct thread *thread, uint64_t duration_ns,
                     const struct span *like)
{
    const struct thread_state *state = &thread->state;
    uint64_t window_ns = teams->run->look.now_ns - MAX(teams->window_ns, teams->run->started_ns);

    if (!like->stack || !thread->actor.is_target)
        return;

    struct span_tally *tally =
        members_tally(&teams->members,
                      members_see(&teams->members, state->process, state->tid, state->name), like);

    if (tally)
        tally->open_ns += MIN(duration_ns, window_ns);
}

void teams_add_open_wait(struct run *run, const struct thread *thread, uint64_t duration_ns,
                         const struct stack *stack, const struct lock_identity *lock)
{
    if (lock->type)
        add_open(run->teams, thread, duration_ns, (struct span[]){span_of_lock(stack, lock)});
}

void teams_add_open_sleep(struct run *run, const struct thread *thread, uint64_t duration_ns,
                          const struct stack *stack)
{
    if (sleep_lacks_processor(&thread->state.sleep.key))
        return;

    struct span like = span_of_sleep(stack, &thread->state.sleep.key);

    add_open(run->teams, thread, duration_ns, &like);
    name_unref(like.name);
}

bool teams_want_release(struct run *run, const struct sample_record *waker)
{
    struct teams *teams = run->teams;
    const struct member *from = members_find(&teams->members, (int)waker->header.tid);
    const struct member *to = members_find(&teams->members, (int)waker->woken);

    return !waker->is_stranger && from && to && to->team && to->team->id.loop &&
           from->team == to->team && teams->releases++ < RELEASES_A_PERIOD;
}

void teams_add_release(struct run *run, const struct sample_record *waker,
                       const struct stack *stack)
{
    struct member *woken = members_find(&run->teams->members, (int)waker->woken);

    if (!woken || waker->is_stranger)
        return;
    stack_unref(woken->release);
    woken->release = stack_ref(stack);
    woken->release_blame_ns = waker->weight_ns;
    woken->released_ns = waker->wait.start_ns + waker->duration_ns;
}

static bool take_record(void *self, const struct record_header *record)
{
    struct teams *teams = self;
    const struct sample_record *sample = sample_with_role(record, SAMPLE_RUNNER);

    if (sample)
        runners_add(&teams->runners, sample);
    return sample;
}

static uint64_t follow_look(void *self, uint64_t interval_ns G_GNUC_UNUSED)
{
    struct teams *teams = self;
    const struct look *look = &teams->run->look;

    if (teams->run->settings->once)
        return NOT_DUE;
    each_item (const struct thread, thread, look->threads) {
        if (thread->actor.is_target && members_count_time(&teams->members, &thread->state) &&
            ranks_learn(&teams->ranks, look, thread))
            runners_be_keen(&teams->runners);
    }
    return NOT_DUE;
}

static uint64_t tick(void *self)
{
    struct teams *teams = self;
    uint64_t now = now_ns();

    if (now - teams->period_ns >= RELEASE_PERIOD_NS) {
        teams->period_ns = now;
        teams->releases = 0;
    }
    runners_set_rate(&teams->runners);
    return NOT_DUE;
}

static void settle(void *self, uint64_t ended_before_ns G_GNUC_UNUSED)
{
    struct teams *teams = self;

    runners_resolve(&teams->runners, &teams->members);
    members_retire_gone(&teams->members);
}

static void add_to_report(void *self, const struct window *window, struct report *report)
{
    struct teams *teams = self;

    if (!report->profiled)
        return;
    runners_resolve(&teams->runners, &teams->members);
    members_report(&teams->members, report);
    ranks_report(&teams->ranks, report);
    if (!window->resets)
        return;
    teams->window_ns = window->end_ns;
    members_reset(&teams->members);
    ranks_reset(&teams->ranks);
}

const struct collector teams_collector = {
    .create = create,
    .destroy = destroy,
    .take_record = take_record,
    .follow_look = follow_look,
    .tick = tick,
    .settle = settle,
    .report = add_to_report,
};
