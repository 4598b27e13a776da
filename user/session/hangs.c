/*
 * Looks keep each thread's progress for next to nothing. A sign of demand, which is sought now and
 * then, earns a snapshot of the few processes concerned, and analysis/hangs.c judges that. Its
 * verdict stays pending for a moment, in which processes outside the target that could end the
 * hang are watched too. A sign that came to nothing is looked into ever more seldom.
 */
#include "session/hangs.h"

#include "look/command_lines.h"
#include "snapshot/surroundings.h"
#include "util/errand.h"
#include "waits/idle/progress.h"
#include "waits/kernel/backlogs.h"

#define CHECKS_PER_LIMIT 8
#define MIN_SPAN_NS      (100 * NS_PER_MS)
#define MAX_SPAN_NS      NS_PER_S
#define SPANS_TO_CONFIRM 3
#define MAX_GAP_LIMITS   8 /* a sign is looked into again within so many times --hang */
/* Seeking demand, and the snapshots that come to nothing, each take this part of a processor. */
#define COST_FACTOR       50
#define AGENT_COST_FACTOR 1000
#define MAX_CREDIT_NS     (1000 * NS_PER_S)

/* One sign, for as long as it keeps being found. */
struct inquiry {
    char *identity;
    uint64_t seen_ns;
    uint64_t gap_ns;
    uint64_t next_try_ns;
    struct hang *hang;  /* NULL unless it is pending or raised */
    uint64_t judged_ns; /* the look that `hang` is from */
    unsigned looks;     /* since then, while it is pending */
    uint64_t confirm_ns;
    uint64_t start_ns;
    bool is_raised;
};

struct hangs {
    struct run *run;
    snapshot_taker *take_snapshot;
    void *context;
    struct backlogs *backlogs;
    GHashTable *inquiries; /* by identity */
    uint64_t first_look_ns;
    uint64_t followed_ns; /* the last look */
    uint64_t checked_ns;  /* the last look at which signs were sought */
    uint64_t next_check_ns;
    uint64_t check_cost_ns;    /* of the last */
    uint64_t snapshots_cpu_ns; /* during that one */
    uint64_t paid_at_ns;       /* by when the snapshots so far will have been within their share */
};

static void destroy_inquiry(void *data)
{
    struct inquiry *inquiry = data;

    g_clear_pointer(&inquiry->hang, hang_destroy);
    g_free(inquiry->identity);
    g_free(inquiry);
}

struct hangs *hangs_create(struct run *run, snapshot_taker *take_snapshot, void *context)
{
    struct hangs hangs = {
        .run = run,
        .take_snapshot = take_snapshot,
        .context = context,
        .backlogs = backlogs_create(),
        .inquiries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, destroy_inquiry),
    };

    return g_memdup2(&hangs, sizeof hangs);
}

void hangs_destroy(struct hangs *hangs)
{
    backlogs_destroy(hangs->backlogs);
    g_hash_table_unref(hangs->inquiries);
    g_free(hangs);
}

static uint64_t span_of(const struct run *run)
{
    return CLAMP(run->settings->hang_ns / CHECKS_PER_LIMIT, MIN_SPAN_NS, MAX_SPAN_NS);
}

static uint64_t cost_factor_of(const struct run *run)
{
    return run->settings->spares_idle ? AGENT_COST_FACTOR : COST_FACTOR;
}

/* ---- A verdict, from pending to cleared ---- */

static bool has_resumed(const struct look *look, const struct inquiry *inquiry)
{
    bool any_ender_counts = !inquiry->is_raised || inquiry->hang->finding->demand == DEMAND_COMMAND;

    each_element (const int, tid, inquiry->hang->stuck) {
        const struct thread *thread = look_thread(look, *tid);

        if (!thread || (progress_last_ns(thread) > inquiry->judged_ns &&
                        !progress_has_spun_since(thread, inquiry->judged_ns)))
            return true;
    }
    for (guint i = 0; any_ender_counts && i < inquiry->hang->enders->len; i++) {
        const struct thread *thread =
            look_thread(look, g_array_index(inquiry->hang->enders, int, i));

        if (!thread || (thread->headway.worked_ns > inquiry->judged_ns &&
                        !progress_has_spun_since(thread, inquiry->judged_ns)))
            return true;
    }
    return false;
}

/* Clients that give up take the demand away too, so somebody who could serve them must have run. */
static bool has_met_demand(const struct hangs *hangs, const struct inquiry *inquiry)
{
    if (!inquiry->hang->ends_with_demand || inquiry->seen_ns == hangs->checked_ns)
        return false;
    each_element (const int, tid, inquiry->hang->enders) {
        const struct thread *thread = look_thread(&hangs->run->look, *tid);

        if (!thread || progress_last_ns(thread) > inquiry->judged_ns)
            return true;
    }
    return false;
}

/* Also has the next looks include those outside processes. */
static bool outsiders_work(struct look *look, const struct inquiry *inquiry)
{
    each_value (void, pid, inquiry->hang->outsiders) {
        const GPtrArray *threads = look_threads_of(look, GPOINTER_TO_INT(pid));

        look_invite(look, GPOINTER_TO_INT(pid));
        for (guint i = 0; threads && i < threads->len; i++) {
            if (((const struct thread *)threads->pdata[i])->headway.worked_ns > inquiry->judged_ns)
                return true;
        }
    }
    return false;
}

/* Raises the hang, or brings its duration up to date. */
static void publish(struct run *run, struct inquiry *inquiry)
{
    struct finding *finding = finding_copy(inquiry->hang->finding);

    finding->duration_ns = run->look.now_ns - inquiry->start_ns;
    inquiry->is_raised = true;
    tracker_open(run->tracker, inquiry->identity, finding, inquiry->start_ns);
}

/* The first look after a verdict invites the outsiders, and the second is the first to see them. */
static bool is_confirmed(struct run *run, struct inquiry *inquiry)
{
    if (++inquiry->looks == 2)
        inquiry->confirm_ns = run->look.now_ns + SPANS_TO_CONFIRM * span_of(run);
    if (inquiry->looks > 2 && run->look.now_ns >= inquiry->confirm_ns)
        return true;
    run->next_look_ns = MIN(run->next_look_ns, now_ns() + span_of(run));
    return false;
}

static void follow_verdict(const struct hangs *hangs, struct inquiry *inquiry)
{
    struct run *run = hangs->run;
    struct look *look = &run->look;
    bool is_over = has_resumed(look, inquiry) || has_met_demand(hangs, inquiry) ||
                   (!inquiry->is_raised && outsiders_work(look, inquiry));

    if (inquiry->is_raised || (!is_over && is_confirmed(run, inquiry)))
        publish(run, inquiry);
    if (!is_over)
        return;
    if (inquiry->is_raised) {
        tracker_close(run->tracker, inquiry->identity);
        inquiry->gap_ns = inquiry->next_try_ns = 0;
    }
    g_clear_pointer(&inquiry->hang, hang_destroy);
    inquiry->is_raised = false;
}

/* ---- Signs ---- */

static struct inquiry *inquiry_for(struct hangs *hangs, const struct hang_sign *sign, int key)
{
    g_autofree char *identity = g_strdup_printf("hang %d %d", sign->kind, key);
    struct inquiry *inquiry = g_hash_table_lookup(hangs->inquiries, identity);

    if (!inquiry) {
        inquiry = g_new0(struct inquiry, 1);
        inquiry->identity = g_steal_pointer(&identity);
        g_hash_table_insert(hangs->inquiries, inquiry->identity, inquiry);
    }
    if (!inquiry->hang || hang_is_demanded(inquiry->hang, sign))
        inquiry->seen_ns = hangs->run->look.now_ns;
    return inquiry;
}

static struct hang *judge(struct hangs *hangs, const struct hang_sign *sign)
{
    struct look *look = &hangs->run->look;

    if (sign->kind == SIGN_COMMAND && backlogs_see_traffic(look, sign->limit_ns))
        return NULL;

    g_autoptr(GHashTable) pids = surroundings_of(look, sign);
    g_autoptr(Report) report = hangs->take_snapshot(hangs->context, pids);
    struct hang *hang = hang_judge(report, sign);

    if (hang && sign->kind == SIGN_COLLECTIVE)
        surroundings_add_siblings(look, sign->pid, hang->outsiders);
    return hang;
}

/* Signs with one `key` are of one hang. */
static void look_into(struct hangs *hangs, const struct hang_sign *sign, int key)
{
    struct run *run = hangs->run;
    struct inquiry *inquiry = inquiry_for(hangs, sign, key);
    uint64_t began_ns = thread_cpu_ns() + errands_cpu_ns();
    uint64_t most_ns = sign->limit_ns * (sign->kind == SIGN_COMMAND ? 1 : MAX_GAP_LIMITS);

    /* Savings pay for a first try at once. Later ones wait until those before are paid for. */
    if (inquiry->hang || now_ns() < inquiry->next_try_ns ||
        now_ns() + (inquiry->gap_ns ? 0 : MAX_CREDIT_NS) < hangs->paid_at_ns)
        return;
    inquiry->hang = judge(hangs, sign);
    inquiry->judged_ns = run->look.now_ns;
    inquiry->looks = 0;
    if (inquiry->hang)
        inquiry->start_ns = run->look.now_ns - inquiry->hang->finding->duration_ns;

    uint64_t cost_ns = thread_cpu_ns() + errands_cpu_ns() - began_ns;

    hangs->snapshots_cpu_ns += cost_ns;
    /* The first snapshot of a program loads its symbols, which is no measure of the next. */
    if (inquiry->gap_ns || run->settings->spares_idle)
        hangs->paid_at_ns = MAX(hangs->paid_at_ns, now_ns()) +
                            cost_ns * (inquiry->gap_ns ? cost_factor_of(run) : COST_FACTOR);
    inquiry->gap_ns = CLAMP(2 * inquiry->gap_ns, sign->limit_ns / 4 + 1, most_ns);
    inquiry->next_try_ns = now_ns() + inquiry->gap_ns;
}

static bool has_stood(const struct look *look, uint64_t since_ns, uint64_t limit_ns)
{
    return look->now_ns >= since_ns + limit_ns;
}

/* A hang needs some thread that has stood for the limit, so a snapshot can do without the rest. */
static bool has_standing_owner(const struct look *look, const struct backlog *backlog,
                               uint64_t limit_ns)
{
    each_value (void, pid, backlog->owners) {
        const GPtrArray *threads = look_threads_of(look, GPOINTER_TO_INT(pid));

        for (guint i = 0; threads && i < threads->len; i++) {
            if (has_stood(look, progress_last_ns(threads->pdata[i]), limit_ns))
                return true;
        }
    }
    return false;
}

static void seek_backlogs(struct hangs *hangs, uint64_t limit_ns)
{
    struct look *look = &hangs->run->look;
    g_autoptr(GPtrArray) found = backlogs_find(hangs->backlogs, look, limit_ns);

    each_item (const struct backlog, backlog, found) {
        if (has_standing_owner(look, backlog, limit_ns))
            look_into(hangs, &(struct hang_sign){SIGN_BACKLOG, backlog->pid, backlog, limit_ns},
                      backlog->pid);
    }
}

static bool have_not_worked(const struct look *look, const GPtrArray *threads, uint64_t limit_ns)
{
    each_item (const struct thread, thread, threads) {
        if (thread->actor.is_target && !has_stood(look, thread->headway.worked_ns, limit_ns))
            return false;
    }
    return true;
}

static bool has_rank(const struct look *look, int pid)
{
    name_t rank = command_line_rank(look, pid);

    name_unref(rank);
    return rank != NULL;
}

/* A rank that spins for its peers neither sleeps nor moves data. */
static bool may_be_spinning_rank(const struct look *look, const struct thread *main,
                                 uint64_t span_ns)
{
    return main->state.run == RUN_STATE_RUNNING &&
           (main->headway.spin_site || has_stood(look, main->headway.spin_since_ns, span_ns)) &&
           has_rank(look, main->actor.pid);
}

static bool has_still_rank(const struct look *look, const GArray *pids, uint64_t span_ns)
{
    each_element (const int, pid, pids) {
        const struct thread *main = look_thread(look, *pid);

        if (main && has_stood(look, progress_last_ns(main), span_ns) && has_rank(look, *pid))
            return true;
    }
    return false;
}

/*
 * Only stacks tell spinning from computing, so they are read while some rank of the launcher stands
 * still, and never in a job that works. Adds to `pids` a rank that has spun for the limit.
 */
static void follow_spinning_ranks(struct hangs *hangs, int launcher, GArray *pids)
{
    struct look *look = &hangs->run->look;
    uint64_t limit_ns = hangs->run->settings->hang_ns;
    g_autoptr(GArray) ranks = surroundings_children_of(look, launcher);
    int spinner = 0;

    if (!has_still_rank(look, ranks, span_of(hangs->run)))
        return;
    each_element (const int, pid, ranks) {
        each_item (struct thread, thread, look_threads_of(look, *pid)) {
            if (thread->state.run != RUN_STATE_RUNNING)
                continue;
            surroundings_follow_spin(look, thread);
            if (thread->actor.tid == *pid && thread->headway.spin_site &&
                has_stood(look, thread->headway.spin_since_ns, limit_ns))
                spinner = *pid;
        }
    }
    if (spinner && has_still_rank(look, ranks, limit_ns))
        g_array_append_val(pids, spinner);
}

static void seek_collectives(struct hangs *hangs, uint64_t limit_ns)
{
    struct look *look = &hangs->run->look;
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(int));
    g_autoptr(GHashTable) launchers = g_hash_table_new(NULL, NULL);

    each_value (const GPtrArray, threads, look->by_process) {
        struct thread *main = look_thread(look, ((const struct actor *)threads->pdata[0])->pid);

        /* A host has thousands of idle processes, whose symbols the agent should not load. */
        if (!main || !main->actor.is_target ||
            (look->spares_idle && progress_last_ns(main) < hangs->first_look_ns))
            continue;
        if (may_be_spinning_rank(look, main, span_of(hangs->run)))
            g_hash_table_add(
                launchers,
                GINT_TO_POINTER(look->system->status_of(look->system, main->actor.pid).parent));
        else if (has_stood(look, progress_last_ns(main), limit_ns) &&
                 have_not_worked(look, threads, limit_ns) &&
                 surroundings_show_collective(look, main))
            g_array_append_val(pids, main->actor.pid);
    }
    each_value (void, launcher, launchers)
        follow_spinning_ranks(hangs, GPOINTER_TO_INT(launcher), pids);
    each_element (const int, pid, pids)
        look_into(hangs, &(struct hang_sign){SIGN_COLLECTIVE, *pid, .limit_ns = limit_ns},
                  look->system->status_of(look->system, *pid).parent);
}

static gboolean has_lapsed(void *identity G_GNUC_UNUSED, void *value, void *look)
{
    const struct inquiry *inquiry = value;

    return !inquiry->hang && inquiry->seen_ns != ((const struct look *)look)->now_ns;
}

static bool has_verdict(const struct hangs *hangs)
{
    each_value (const struct inquiry, inquiry, hangs->inquiries) {
        if (inquiry->hang)
            return true;
    }
    return false;
}

static void check(struct hangs *hangs, int command_pid)
{
    struct look *look = &hangs->run->look;
    uint64_t limit_ns = hangs->run->settings->hang_ns;
    uint64_t began_ns = thread_cpu_ns() + errands_cpu_ns();

    hangs->checked_ns = look->now_ns;
    hangs->snapshots_cpu_ns = 0;
    seek_backlogs(hangs, limit_ns);
    seek_collectives(hangs, limit_ns);
    if (command_pid && look->target_threads > 0 && !has_verdict(hangs) &&
        have_not_worked(look, look->threads, limit_ns))
        look_into(hangs, &(struct hang_sign){SIGN_COMMAND, command_pid, .limit_ns = limit_ns}, 0);
    g_hash_table_foreach_remove(hangs->inquiries, has_lapsed, look);

    /* One costly check has loaded symbols; two show the size of the host. */
    uint64_t cost_ns = thread_cpu_ns() + errands_cpu_ns() - began_ns - hangs->snapshots_cpu_ns;
    uint64_t usual_ns = MIN(cost_ns, hangs->check_cost_ns);

    hangs->check_cost_ns = cost_ns;
    hangs->next_check_ns =
        now_ns() + MAX(limit_ns / CHECKS_PER_LIMIT, usual_ns * cost_factor_of(hangs->run));
}

void hangs_follow(struct hangs *hangs, int command_pid)
{
    struct run *run = hangs->run;

    if (run->look.now_ns == hangs->followed_ns)
        return;
    hangs->followed_ns = run->look.now_ns;
    progress_follow(&run->look, span_of(run));
    each_value (struct inquiry, inquiry, hangs->inquiries) {
        if (inquiry->hang)
            follow_verdict(hangs, inquiry);
    }
    if (!hangs->first_look_ns) {
        hangs->first_look_ns = now_ns();
        hangs->next_check_ns = now_ns() + run->settings->hang_ns / CHECKS_PER_LIMIT;
    }
    if (now_ns() >= hangs->next_check_ns)
        check(hangs, command_pid);
}

bool hangs_are_raised(const struct hangs *hangs)
{
    each_value (const struct inquiry, inquiry, hangs->inquiries) {
        if (inquiry->is_raised)
            return true;
    }
    return false;
}
