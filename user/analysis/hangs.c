#include "analysis/hangs.h"

#include "analysis/ends.h"
#include "analysis/hang_trial.h"
#include "report/roster.h"

/* A worker that began to wait this soon after a request came is taken to be serving it. */
#define PICK_UP_NS (2 * NS_PER_S)
/* The ages of requests and of waits are read at different moments. */
#define AGE_SKEW_NS NS_PER_S

struct backlog *backlog_create(int pid)
{
    struct backlog backlog = {.pid = pid,
                              .owners = g_hash_table_new(NULL, NULL),
                              .waits_ns = g_array_new(false, false, sizeof(uint64_t))};

    return g_memdup2(&backlog, sizeof backlog);
}

void backlog_destroy(struct backlog *backlog)
{
    g_hash_table_unref(backlog->owners);
    name_unref(backlog->listener);
    g_array_unref(backlog->waits_ns);
    g_free(backlog);
}

/* ---- Progress ---- */

static bool stands(const struct trial *trial, const struct cast_actor *actor)
{
    return trial_time_stood(actor) >= trial->sign->limit_ns;
}

/* Whether samples show that the actor spins, or its runtime that it has not left one call. */
static bool is_proven_to_spin(const struct trial *trial, const struct cast_actor *actor)
{
    const struct snapshot_group *group = actor->group;

    return group->state == STATE_SPINNING ||
           (group->state == STATE_RUNNING && group->waits_for.type &&
            actor->thread->blocked_ns >= trial->sign->limit_ns);
}

/* Whether the actor has only spun in one wait. A library's helper thread may spin for work. */
static bool spins(const struct trial *trial, const struct cast_actor *actor)
{
    return actor->thread->past.spun_ns >= trial->sign->limit_ns &&
           (is_proven_to_spin(trial, actor) ||
            stack_find_role(actor->group->stack, ROLE_SPINS | ROLE_TAKES_FROM_QUEUE));
}

/* A task's work is counted on its threads. */
static bool moves(const struct trial *trial, const struct cast_actor *actor)
{
    bool is_programs =
        snapshot_thread_is_main(actor->thread) || stack_own_frame(actor->group->stack, OWN_SURELY);

    if (actor->thread->task || actor->group->state == STATE_ZOMBIE ||
        (trial->awaited && spins(trial, actor)))
        return false;
    return actor->thread->past.since_worked_ns < trial->sign->limit_ns ||
           (is_programs && !stands(trial, actor));
}

static void add_ender(struct trial *trial, struct cast_actor *actor, GPtrArray *pending)
{
    if (g_hash_table_add(trial->enders, actor))
        g_ptr_array_add(pending, actor);
}

static void add_process(struct trial *trial, int pid, GPtrArray *pending)
{
    struct crew *crew = cast_find_crew(&trial->cast, NULL, pid);

    if (!crew) {
        g_hash_table_add(trial->outsiders, GINT_TO_POINTER(pid));
    } else if (g_hash_table_add(trial->whole_crews, crew)) {
        each_item (struct cast_actor, actor, crew->actors)
            add_ender(trial, actor, pending);
    }
}

static int pid_of(const struct crew *crew)
{
    return ((const struct cast_actor *)crew->actors->pdata[0])->thread->pid;
}

static void add_children(struct trial *trial, const struct crew *crew, GPtrArray *pending)
{
    each_item (const struct crew, child, crew->children)
        add_process(trial, pid_of(child), pending);
}

/* A wait that names nobody may be ended by any thread of its process, or of one near it in kin. */
static void add_enders_of(struct trial *trial, const struct cast_actor *actor, GPtrArray *pending)
{
    const struct channel *channel = ends_channel_of(actor);
    bool has_holders = cast_has_holders(actor);

    each_element (const struct actor_id, id, cast_holders(actor)) {
        struct cast_actor *holder = cast_find(&trial->cast, NULL, *id);

        if (has_holders && holder && !holder->thread->task)
            add_ender(trial, holder, pending);
        else if (has_holders)
            add_process(trial, id->pid ?: id->tid, pending);
    }
    for (guint i = 0; channel && channel->peers && i < channel->peers->len; i++)
        add_process(trial, g_array_index(channel->peers, struct channel_peer, i).pid, pending);
    if (has_holders || ends_awaits_peer(actor) || trial->sign->kind == SIGN_COLLECTIVE)
        return;
    if (!g_hash_table_add(trial->whole_families, actor->crew))
        return;
    add_process(trial, actor->thread->pid, pending);
    add_children(trial, actor->crew, pending);
    if (actor->crew->parent) {
        add_process(trial, pid_of(actor->crew->parent), pending);
        add_children(trial, actor->crew->parent, pending);
    }
}

/* Takes `pending`. A deadlock among the enders is a finding already, and says more. */
static bool nobody_can_end(struct trial *trial, GPtrArray *pending)
{
    g_autoptr(GPtrArray) actors = pending;

    each_item (struct cast_actor, actor, trial->stuck)
        add_ender(trial, actor, actors);
    for (guint i = 0; i < actors->len; i++) {
        const struct cast_actor *actor = actors->pdata[i];

        if (moves(trial, actor) || (actor->finding && finding_is_fatal(actor->finding)))
            return false;
        add_enders_of(trial, actor, actors);
    }
    return true;
}

/* ---- A server's workers ---- */

/* Whether the actor waits as no idle thread does. An idle main thread may join another. */
static bool is_held_up(const struct cast_actor *actor)
{
    const struct snapshot_group *group = actor->group;

    return ends_awaits_peer(actor) || (group->waits_for.is_lock && !cast_is_parked(group)) ||
           actor->thread->loop.stuck_ns >= LONG_WAIT_NS ||
           (group->state != STATE_SLEEPING && group->state != STATE_ZOMBIE &&
            !snapshot_is_on_processor(group));
}

static bool is_stuck_in_work(const struct trial *trial, const struct cast_actor *actor)
{
    return !actor->thread->task && stands(trial, actor) &&
           (is_held_up(actor) || cast_awaits_result(actor));
}

static bool differ_only_in_digits(const char *a, const char *b)
{
    static const char digits[] = "0123456789";

    for (a = a ?: "", b = b ?: "";; a++, b++) {
        a += strspn(a, digits);
        b += strspn(b, digits);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static name_t outermost_own_function(const struct stack *stack)
{
    for (size_t i = stack ? stack_useful_depth(stack) : 0; i-- > 0;) {
        if (frame_is_own(&stack->frames[i], OWN_SURELY))
            return stack->frames[i].function;
    }
    return NULL;
}

/* In doubt, two threads are of one pool: a larger pool is less likely to be all stuck. */
static bool are_peers(const struct cast_actor *a, const struct cast_actor *b)
{
    bool is_main = snapshot_thread_is_main(a->thread);

    if (b->thread->task || is_main != snapshot_thread_is_main(b->thread) ||
        (a->crew != b->crew && (!a->crew->parent || a->crew->parent != b->crew->parent)) ||
        !differ_only_in_digits(a->thread->name, b->thread->name))
        return false;

    name_t loop = outermost_own_function(a->group->stack);
    name_t other = outermost_own_function(b->group->stack);

    return is_main || !loop || !other || loop == other ||
           stack_find_role(b->group->stack, ROLE_RUNS_TASKS);
}

static bool began_with_a_request(const struct trial *trial, const struct cast_actor *worker)
{
    uint64_t stood_ns = MAX(trial_time_stood(worker), worker->thread->blocked_ns);

    each_element (const uint64_t, waited_ns, trial->sign->backlog->waits_ns) {
        if (*waited_ns + AGE_SKEW_NS >= stood_ns && *waited_ns <= stood_ns + PICK_UP_NS)
            return true;
    }
    return false;
}

/*
 * Sets `stuck` to the pool of `worker`, and returns whether all of it is stuck on requests. Many a
 * server keeps clients waiting by design, while some thread of its own waits long for a peer. So
 * the pool must have stopped when requests came, and be seen to be the one that serves them.
 */
static bool is_pool_stuck(struct trial *trial, struct cast_actor *worker, GHashTable *tried)
{
    const struct backlog *backlog = trial->sign->backlog;
    bool is_all_stuck = true;
    bool has_request = false;
    bool has_rested = false;

    g_ptr_array_set_size(trial->stuck, 0);
    each_item (struct cast_actor, peer, trial->cast.actors) {
        if (peer->group->state == STATE_ZOMBIE || !are_peers(worker, peer) ||
            (trial->is_of_one_process && peer->crew != worker->crew))
            continue;
        g_hash_table_add(tried, peer);
        g_ptr_array_add(trial->stuck, peer);
        is_all_stuck = is_all_stuck && is_stuck_in_work(trial, peer);
        has_request = has_request || (is_all_stuck && began_with_a_request(trial, peer));
        has_rested |= peer->thread->past.has_rested;
    }
    /* A main thread that joins the server's threads is no worker. */
    if (!has_rested && trial->stuck->len == 1 && !is_held_up(worker))
        return false;
    return is_all_stuck && has_request &&
           (backlog->has_listener_stood || backlog->unread > 0 ||
            (has_rested && (trial->stuck->len > 1 || snapshot_thread_is_main(worker->thread))));
}

static bool owns_backlog(const struct trial *trial, const struct cast_actor *actor)
{
    return g_hash_table_contains(trial->sign->backlog->owners, GINT_TO_POINTER(actor->thread->pid));
}

static void forget_enders(struct trial *trial)
{
    g_hash_table_remove_all(trial->enders);
    g_hash_table_remove_all(trial->whole_crews);
    g_hash_table_remove_all(trial->whole_families);
    g_hash_table_remove_all(trial->outsiders);
}

static bool find_stuck_pool(struct trial *trial)
{
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);

    each_item (struct cast_actor, actor, trial->cast.actors) {
        if (!owns_backlog(trial, actor) || g_hash_table_contains(tried, actor) ||
            (trial->is_of_one_process && snapshot_thread_is_main(actor->thread)) ||
            !is_stuck_in_work(trial, actor) || !is_pool_stuck(trial, actor, tried))
            continue;
        if (nobody_can_end(trial, g_ptr_array_new()))
            return true;
        forget_enders(trial);
    }
    g_ptr_array_set_size(trial->stuck, 0);
    return false;
}

/* Nothing says which thread is meant to accept, so no thread of any owner may have moved. */
static bool find_still_server(struct trial *trial)
{
    GPtrArray *pending = g_ptr_array_new();
    g_autoptr(GList) owners = g_hash_table_get_keys(trial->sign->backlog->owners);

    for (const GList *owner = owners; owner; owner = owner->next)
        add_process(trial, GPOINTER_TO_INT(owner->data), pending);
    for (int in_work = 1; in_work >= 0 && trial->stuck->len == 0; in_work--) {
        each_item (struct cast_actor, actor, trial->cast.actors) {
            if (owns_backlog(trial, actor) &&
                (in_work ? is_stuck_in_work(trial, actor) : snapshot_thread_is_main(actor->thread)))
                g_ptr_array_add(trial->stuck, actor);
        }
    }
    return nobody_can_end(trial, pending) && trial->stuck->len > 0;
}

static bool try_backlog(struct trial *trial)
{
    const struct backlog *backlog = trial->sign->backlog;

    trial->demand = backlog->unread > 0 ? DEMAND_UNREAD : DEMAND_POOL;
    if (backlog->unaccepted > 0)
        trial->demand = DEMAND_UNACCEPTED;
    trial->is_of_workers = find_stuck_pool(trial);
    /* The free threads of one process cannot serve the clients that another has accepted. */
    if (!trial->is_of_workers && backlog->unread > 0) {
        trial->is_of_one_process = true;
        trial->is_of_workers = find_stuck_pool(trial);
    }
    if (trial->is_of_workers)
        return true;
    if (backlog->has_listener_stood)
        return find_still_server(trial);
    /* A server that waits for work may be leaving a client unread by choice. */
    return backlog->unread > 0 && find_still_server(trial) &&
           snapshot_thread_is_main(((struct cast_actor *)trial->stuck->pdata[0])->thread) &&
           is_held_up(trial->stuck->pdata[0]);
}

/* ---- Ranks, and a COMMAND ---- */

static bool is_fellow_rank(const struct crew *crew, const struct crew *other)
{
    bool are_ranks = crew->process && crew->process->rank && other->process && other->process->rank;

    return crew == other || are_ranks || (crew->parent && crew->parent == other->parent);
}

/* The ranks of a model's server wait in a collective call for the one that waits for requests. */
static bool awaits_requests(const struct trial *trial, const struct cast_actor *actor)
{
    const struct stack *stack = actor->group->stack;

    return stack_find_role(stack, ROLE_MAY_AWAIT_REQUEST) && !is_stuck_in_work(trial, actor) &&
           !stack_find_role(stack, ROLE_TAKES_FROM_QUEUE);
}

/* The threads of a GPU's driver are inside it for good, and have no frame of the program's. */
static bool awaits_gpu_or_peers(const struct trial *trial, const struct cast_actor *actor)
{
    const struct stack *stack = actor->group->stack;

    if (actor->group->state == STATE_STOPPED || actor->group->state == STATE_FROZEN)
        return false;
    if (stack_find_role(stack, ROLE_GPU_LIBRARY) && stack_own_frame(stack, OWN_POSSIBLY))
        return true;
    if (snapshot_thread_is_main(actor->thread))
        return !stack || stack_find_role(stack, ROLE_COLLECTIVE | ROLE_GPU_LIBRARY);
    return spins(trial, actor) && !stack_find_role(stack, ROLE_TAKES_FROM_QUEUE);
}

static bool is_other_rank(const struct crew *crew, const struct crew *other)
{
    return crew->process && crew->process->rank && other->process && other->process->rank &&
           crew->process->rank != other->process->rank &&
           crew->process->parent == other->process->parent;
}

/*
 * Ranks that all wait may be waiting for a GPU that works, or exchanging data through memory. So
 * spinning is no progress only while another rank of the same launcher stands somewhere else.
 */
static struct cast_actor *find_awaited_rank(const struct trial *trial, const struct crew *crew)
{
    each_item (struct cast_actor, main, trial->cast.actors) {
        if (!snapshot_thread_is_main(main->thread) || !is_other_rank(crew, main->crew) ||
            main->group->state == STATE_ZOMBIE || !stands(trial, main))
            continue;

        bool waits_too = false;

        each_item (const struct cast_actor, actor, main->crew->actors)
            waits_too = waits_too || awaits_gpu_or_peers(trial, actor);
        if (!waits_too)
            return main;
    }
    return NULL;
}

/* One stack shows a wait that work may yet interrupt, so one rank at least needs proof. */
static bool has_proven_spinner(const struct trial *trial)
{
    each_item (const struct cast_actor, actor, trial->cast.actors) {
        if (snapshot_thread_is_main(actor->thread) && is_proven_to_spin(trial, actor) &&
            spins(trial, actor))
            return true;
    }
    return false;
}

static bool try_collective(struct trial *trial)
{
    const struct crew *crew = cast_find_crew(&trial->cast, NULL, trial->sign->pid);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    guint ranks = 0;

    if (!crew)
        return false;
    trial->demand = DEMAND_COLLECTIVE;
    if (has_proven_spinner(trial))
        trial->awaited = find_awaited_rank(trial, crew);
    each_item (struct cast_actor, actor, trial->cast.actors) {
        if (!snapshot_thread_is_main(actor->thread) || !is_fellow_rank(crew, actor->crew))
            continue;
        ranks++;
        add_process(trial, actor->thread->pid, pending);
        add_children(trial, actor->crew, pending);
        if (spins(trial, actor) ||
            (actor != trial->awaited && stack_find_role(actor->group->stack, ROLE_COLLECTIVE) &&
             !cast_has_holders(actor)))
            g_ptr_array_add(trial->stuck, actor);
        else if (awaits_requests(trial, actor))
            return false;
    }
    /* A barrier among the threads of one process is a stall. */
    return trial->stuck->len > 0 && (ranks > 1 || (crew->process && crew->process->rank)) &&
           nobody_can_end(trial, g_steal_pointer(&pending));
}

static bool try_command(struct trial *trial)
{
    GPtrArray *pending = g_ptr_array_new();

    trial->demand = DEMAND_COMMAND;
    each_item (struct cast_actor, actor, trial->cast.actors) {
        if (cast_is_main(actor) && actor->group->state != STATE_ZOMBIE)
            g_ptr_array_insert(trial->stuck, actor->thread->pid == trial->sign->pid ? 0 : -1,
                               actor);
        add_process(trial, actor->thread->pid, pending);
    }
    /* The main thread may have left by pthread_exit(). */
    if (trial->stuck->len == 0 && pending->len > 0)
        g_ptr_array_add(trial->stuck, pending->pdata[0]);
    g_ptr_array_set_size(trial->stuck, MIN((int)trial->stuck->len, 1));
    return nobody_can_end(trial, pending) && trial->stuck->len > 0;
}

static void add_tid(GArray *tids, const struct cast_actor *actor)
{
    if (!actor->thread->task && actor->group->state != STATE_ZOMBIE)
        g_array_append_val(tids, actor->thread->tid);
}

/* A main thread that awaits a result may be serving a client, or joining those that do. */
static bool has_known_workers(const struct trial *trial)
{
    const struct cast_actor *first = trial->stuck->pdata[0];

    return trial->is_of_workers && (!snapshot_thread_is_main(first->thread) || is_held_up(first));
}

static struct hang *conclude(const struct trial *trial)
{
    struct hang hang = {
        .finding = trial_describe(trial),
        .stuck = g_array_new(false, false, sizeof(int)),
        .enders = g_array_new(false, false, sizeof(int)),
        .outsiders = g_hash_table_ref(trial->outsiders),
        .ends_with_demand = trial->sign->kind == SIGN_BACKLOG && !has_known_workers(trial),
    };

    each_item (const struct cast_actor, actor, trial->stuck)
        add_tid(hang.stuck, actor);
    if (trial->awaited)
        add_tid(hang.stuck, trial->awaited);
    each_value (const struct cast_actor, actor, trial->enders)
        add_tid(hang.enders, actor);
    return g_memdup2(&hang, sizeof hang);
}

struct hang *hang_judge(const struct report *report, const struct hang_sign *sign)
{
    static bool (*const tries[])(struct trial * trial) = {
        [SIGN_BACKLOG] = try_backlog,
        [SIGN_COLLECTIVE] = try_collective,
        [SIGN_COMMAND] = try_command,
    };
    g_autoptr(GHashTable) roster = roster_create(report);
    g_autoptr(GPtrArray) stuck = g_ptr_array_new();
    g_autoptr(GHashTable) enders = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) whole_crews = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) whole_families = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) outsiders = g_hash_table_new(NULL, NULL);
    struct trial trial = {.sign = sign,
                          .cast = cast_of(report, roster),
                          .stuck = stuck,
                          .enders = enders,
                          .whole_crews = whole_crews,
                          .whole_families = whole_families,
                          .outsiders = outsiders};
    struct hang *hang = tries[sign->kind](&trial) ? conclude(&trial) : NULL;

    cast_clear(&trial.cast);
    return hang;
}

bool hang_is_demanded(const struct hang *hang, const struct hang_sign *sign)
{
    return hang->finding->demand != DEMAND_UNACCEPTED || sign->backlog->unaccepted > 0;
}

void hang_destroy(struct hang *hang)
{
    finding_unref(hang->finding);
    g_array_unref(hang->stuck);
    g_array_unref(hang->enders);
    g_hash_table_unref(hang->outsiders);
    g_free(hang);
}
