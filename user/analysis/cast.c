#include "analysis/cast.h"

#include "report/roster.h"

static guint hash_thread(const void *data)
{
    const struct snapshot_thread *thread = data;

    return g_direct_hash(thread->host) + actor_id_hash(&thread->id);
}

static gboolean same_thread(const void *left, const void *right)
{
    const struct snapshot_thread *a = left;
    const struct snapshot_thread *b = right;

    return a->host == b->host && actor_id_equal(&a->id, &b->id);
}

static guint hash_process(const void *data)
{
    const struct snapshot_thread *thread = data;

    return g_direct_hash(thread->host) + (guint)thread->pid;
}

static gboolean same_process(const void *left, const void *right)
{
    const struct snapshot_thread *a = left;
    const struct snapshot_thread *b = right;

    return a->host == b->host && a->pid == b->pid;
}

static void destroy_crew(void *data)
{
    struct crew *crew = data;

    g_ptr_array_unref(crew->actors);
    g_ptr_array_unref(crew->children);
    g_free(crew);
}

struct cast_actor *cast_find(const struct cast *cast, name_t host, struct actor_id id)
{
    return g_hash_table_lookup(cast->by_id, &(struct snapshot_thread){.host = host, .id = id});
}

struct crew *cast_find_crew(const struct cast *cast, name_t host, int pid)
{
    return g_hash_table_lookup(cast->crews, &(struct snapshot_thread){.host = host, .pid = pid});
}

static void add_actor(struct cast *cast, const struct snapshot_group *group,
                      const struct snapshot_thread *thread)
{
    struct cast_actor *actor = g_new0(struct cast_actor, 1);
    struct crew *crew = cast_find_crew(cast, thread->host, thread->pid);

    if (!crew) {
        crew = g_new0(struct crew, 1);
        crew->process = roster_find(cast->roster, thread->host, thread->pid);
        crew->actors = g_ptr_array_new();
        crew->children = g_ptr_array_new();
        g_hash_table_insert(cast->crews, (void *)thread, crew);
    }
    *actor = (struct cast_actor){.group = group, .thread = thread, .crew = crew};
    for (guint i = 0; thread->channels && i < thread->channels->len; i++) {
        const struct channel *channel = &g_array_index(thread->channels, struct channel, i);

        if (channel->kind == CHANNEL_LISTENER)
            crew->listener = channel;
    }
    if (thread->part == PART_MAIN_TASK)
        crew->main_task = actor;
    g_ptr_array_add(cast->actors, actor);
    g_hash_table_insert(cast->by_id, (void *)thread, actor);
}

static int compare_actors(const void *left, const void *right)
{
    const struct snapshot_thread *a = (*(struct cast_actor *const *)left)->thread;
    const struct snapshot_thread *b = (*(struct cast_actor *const *)right)->thread;

    return g_strcmp0(a->host, b->host) ?: actor_id_compare(&a->id, &b->id);
}

static void link_to_parents(const struct cast *cast)
{
    each_element (const struct report_process, process, cast->report->processes) {
        struct crew *crew = cast_find_crew(cast, process->host, process->pid);
        struct crew *parent = cast_find_crew(cast, process->host, process->parent);

        if (crew && parent && crew != parent && !crew->parent) {
            crew->parent = parent;
            g_ptr_array_add(parent->children, crew);
        }
    }
}

void cast_mark_lead(struct cast_actor *actor, struct lead *lead)
{
    if (!actor->lead || lead->kind < actor->lead->kind)
        actor->lead = lead;
    if (lead->kind < LEAD_KINDS)
        actor->lead_kinds |= 1U << lead->kind;
}

bool cast_has_lead(const struct cast_actor *actor, enum lead_kind kind)
{
    return actor->lead_kinds & 1U << kind;
}

static void mark_leads(const struct cast *cast)
{
    each_item (struct lead, lead, cast->report->leads) {
        each_element (const struct actor_id, id, lead->actors) {
            struct cast_actor *actor = cast_find(cast, lead->host, *id);

            if (actor)
                cast_mark_lead(actor, lead);
        }
    }
}

/* A stall lists its holders too, and they do not wait in it. */
static void mark_waiters(const struct cast *cast, const struct finding *finding,
                         const GPtrArray *threads)
{
    each_item (const struct finding_thread, thread, threads) {
        struct cast_actor *actor = cast_find(cast, finding->host, thread->id);
        bool only_holds = finding->kind == FINDING_STALL && thread->holds->len > 0;
        bool is_wait = finding_is_fatal(finding) || finding->kind == FINDING_STALL;

        if (!actor)
            continue;
        actor->is_explained = true;
        if (is_wait && !only_holds && (!actor->finding || finding->kind < actor->finding->kind))
            actor->finding = finding;
    }
}

struct cast cast_of(const struct report *report, GHashTable *roster)
{
    struct cast cast = {
        .report = report,
        .roster = roster,
        .actors = g_ptr_array_new_with_free_func(g_free),
        .by_id = g_hash_table_new(hash_thread, same_thread),
        .crews = g_hash_table_new_full(hash_process, same_process, NULL, destroy_crew),
    };

    each_item (const struct snapshot_group, group, report->snapshot) {
        each_element (const struct snapshot_thread, thread, group->threads)
            add_actor(&cast, group, thread);
    }
    /*
     * The order of groups changes with the leads, and the same threads must give the same chains.
     */
    g_ptr_array_sort(cast.actors, compare_actors);
    each_item (struct cast_actor, actor, cast.actors)
        g_ptr_array_add(actor->crew->actors, actor);
    link_to_parents(&cast);
    mark_leads(&cast);
    each_item (const struct finding, finding, report->findings) {
        if (!finding->active)
            continue;
        mark_waiters(&cast, finding, finding->threads);
        mark_waiters(&cast, finding, finding->blocked_behind);
    }
    return cast;
}

void cast_clear(struct cast *cast)
{
    g_hash_table_unref(cast->crews);
    g_hash_table_unref(cast->by_id);
    g_ptr_array_unref(cast->actors);
}

const GArray *cast_holders(const struct cast_actor *actor)
{
    return actor->thread->held_by ?: actor->group->waits_for.held_by;
}

bool cast_is_main(const struct cast_actor *actor)
{
    return (snapshot_thread_is_main(actor->thread) || actor == actor->crew->main_task) &&
           !actor->crew->parent;
}

struct cast_actor *cast_principal(const struct cast *cast, const struct cast_actor *actor)
{
    const struct snapshot_thread *thread = actor->thread;
    const GArray *awaits = thread->loop.awaits;

    if (thread->loop.state == LOOP_RUNS)
        return NULL;
    if (awaits && awaits->len > 0)
        return cast_find(cast, thread->host, g_array_index(awaits, struct actor_id, 0));

    bool is_free_carrier =
        thread->part == PART_CARRIER && !stack_own_frame(actor->group->stack, OWN_POSSIBLY);

    return (snapshot_thread_is_main(thread) || is_free_carrier) && cast_is_parked(actor->group)
               ? actor->crew->main_task
               : NULL;
}

struct cast_actor *cast_stuck_carrier(const struct cast *cast, const struct cast_actor *actor)
{
    const struct snapshot_thread *task = actor->thread;
    struct cast_actor *carrier =
        task->task ? cast_find(cast, task->host, (struct actor_id){.tid = task->tid}) : NULL;

    return carrier && carrier->thread->loop.stuck_ns >= LONG_WAIT_NS ? carrier : NULL;
}

char *cast_name(const struct cast *cast, const struct cast_actor *actor)
{
    const struct snapshot_thread *thread = actor->thread;
    g_autofree char *process = roster_name(cast->roster, thread);

    if (snapshot_thread_is_main(thread))
        return g_steal_pointer(&process);
    return g_strdup_printf("%s of %s", actor_label(thread->id, thread->name).text, process);
}

struct cast_actor *cast_find_odd_rank(const struct cast *cast, const struct cast_actor *actor)
{
    each_item (const struct lead, lead, cast->report->leads) {
        if (!actor->lead && lead->kind == LEAD_ODD_ONE_OUT && lead->is_of_ranks &&
            lead->actors->len > 0)
            return cast_find(cast, lead->host, *(struct actor_id *)lead->actors->data);
    }
    return NULL;
}

bool cast_is_parked(const struct snapshot_group *group)
{
    return group->is_waiting_for_work || group->waits_for.is_by_design;
}

bool cast_has_holders(const struct cast_actor *actor)
{
    return !cast_is_parked(actor->group) && cast_holders(actor)->len > 0;
}

/* A wrapper that passes signals on to its one child learns of the child's end by a signal too. */
static bool is_wrapper(const struct cast_actor *actor)
{
    const struct crew *crew = actor->crew;

    return crew->actors->len == 1 && crew->children->len == 1 && !crew->listener &&
           stack_find_role(actor->group->stack, ROLE_AWAITS_SIGNAL);
}

bool cast_awaits_child(const struct cast_actor *actor)
{
    return g_strcmp0(actor->group->waits_for.type, "waitpid") == 0 || is_wrapper(actor) ||
           stack_find_role(actor->group->stack, ROLE_AWAITS_CHILD);
}

bool cast_awaits_future(const struct cast_actor *actor)
{
    return stack_find_role(actor->group->stack,
                           ROLE_AWAITS_FUTURE | ROLE_AWAITS_LOSSY_POOL | ROLE_AWAITS_BATCH);
}

bool cast_awaits_result(const struct cast_actor *actor)
{
    return may_have_waited_long(actor->thread) &&
           (cast_has_holders(actor) || cast_awaits_future(actor) || cast_awaits_child(actor));
}

bool cast_is_finishing(const struct cast_actor *actor)
{
    return stack_find_role(actor->group->stack, ROLE_EXITS | ROLE_TEARS_DOWN);
}
