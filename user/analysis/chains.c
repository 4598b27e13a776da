/*
 * Few hangs are a cycle. Most are an open chain: A waits for B, which waits for C, and C does
 * something that it should not. This file says where a chain starts and whether it is worth
 * telling. next_step.c follows one wait, ends.c knows what an actor may be doing instead, and
 * chain_words.c writes the steps.
 */
#include "analysis/chains.h"

#include "analysis/chain_words.h"
#include "analysis/claims.h"
#include "analysis/next_step.h"
#include "util/notes.h"

#define MAX_CHAINS 256

static void walk_clear(struct walk *walk)
{
    for (guint i = 0; i < walk->length; i++)
        telling_clear(&walk->links[i].telling);
}

/* Whether somebody waits for the last actor. A thread that only stands for it does not count. */
static bool is_awaited(const struct walk *walk)
{
    return walk->length > 2 ||
           (walk->length == 2 &&
            cast_principal(walk->cast, walk->links[0].actor) != walk_end(walk)->actor);
}

static void follow(struct walk *walk, struct cast_actor *start, guint number)
{
    struct next_step next = {.actor = start};
    const struct cast_actor *waiter = NULL;

    do {
        struct link *link = &walk->links[walk->length++];

        *link = (struct link){next.actor, ends_tell(walk->cast, waiter, next.actor), next.others,
                              next.is_guess};
        link->actor->chain = number;
        if (link->telling.stops || link->telling.next)
            next = (struct next_step){.actor = link->telling.next};
        else if (link->telling.among)
            next = step_follow_among(walk->cast, link->actor, link->telling.among);
        else
            next = step_follow(walk->cast, link->actor, is_awaited(walk));
        waiter = link->actor;
    } while (next.actor && !next.actor->chain && walk->length < MAX_STEPS);
    if (next.actor && next.actor->chain == number)
        walk->returns_to = next.actor;
    else
        walk->joins_another = next.actor && next.actor->chain;
}

/* ---- What a chain becomes ---- */

static bool passes_lock(const struct walk *walk)
{
    for (guint i = 0; i + 1 < walk->length; i++) {
        if (walk->links[i].actor->group->waits_for.is_lock)
            return true;
    }
    return false;
}

static bool is_worth_a_lead(const struct walk *walk)
{
    const struct link *end = walk_end(walk);
    const struct cast_actor *actor = end->actor;
    const struct snapshot_group *group = actor->group;

    if (end->telling.is_idle || (walk->length == 1 && !end->telling.starts))
        return false;
    if (end->telling.is_fault || passes_lock(walk))
        return true;
    if (actor->crew->is_server)
        return false;
    if (end->telling.is_end || walk->returns_to || actor->crew != walk->links[0].actor->crew)
        return true;
    /* Many a healthy main thread joins workers that compute, or that wait for work. */
    return !group->is_waiting_for_work && !group->waits_for.is_by_design &&
           !snapshot_is_on_processor(group) && may_have_waited_long(actor->thread);
}

/* The lead that already tells of the chain's end, or NULL. */
static struct lead *lead_on(const struct walk *walk)
{
    const struct link *end = walk_end(walk);
    struct lead *lead = end->actor->lead;

    if (end->telling.is_end)
        return lead && lead->kind != LEAD_ALL_WAITING ? lead : NULL;
    for (guint i = walk->length; i-- > 0;) {
        const struct cast_actor *actor = walk->links[i].actor;

        if (actor->lead && (actor->crew == end->actor->crew || walk->returns_to))
            return actor->lead;
    }
    return NULL;
}

static const struct finding *finding_on(const struct walk *walk)
{
    const struct finding *finding = NULL;

    for (guint i = 0; i < walk->length; i++) {
        const struct finding *own = walk->links[i].actor->finding;

        if (own && (!finding || own->kind < finding->kind))
            finding = own;
    }
    return finding;
}

static void set_chain(GPtrArray **slot, GPtrArray *chain)
{
    g_ptr_array_unref(*slot);
    *slot = chain;
}

/* A finding may be shared, so the report gets a copy. `replaced` keeps the original alive. */
static void give_to_finding(struct report *report, const struct finding *finding,
                            const struct walk *walk, GPtrArray *replaced)
{
    guint index;

    if (!g_ptr_array_find(report->findings, finding, &index))
        return;

    struct finding *copy = finding_copy(finding);

    set_chain(&copy->chain, walk_steps(walk));
    walk_hint_at_unread_runtime(walk, copy->chain->pdata[walk->length - 1]);
    report->findings->pdata[index] = copy;
    g_ptr_array_add(replaced, (void *)finding);
}

static void add_lead(struct report *report, const struct walk *walk)
{
    const struct link *end = walk_end(walk);
    struct lead *lead = leads_add(report->leads, end->telling.kind, NULL);

    set_chain(&lead->chain, walk_steps(walk));
    lead->text = walk_headline(walk, lead->chain->pdata[walk->length - 1]);
    lead->host = name_ref(end->actor->thread->host);
    lead->names_host = true;
    lead->says_its_chain = walk->length == 1 && !end->telling.headline && !walk->returns_to;
    lead->hint = name_new(end->telling.hint);
    lead->is_vague = !end->telling.is_fault && !walk->returns_to;
    g_array_append_val(lead->actors, end->actor->thread->id);
}

/* Returns whether the chain is told, as a lead or as a part of something else. */
static bool tell(struct report *report, const struct walk *walk, GPtrArray *replaced)
{
    const struct finding *finding = finding_on(walk);
    struct lead *lead = lead_on(walk);

    if (walk->joins_another)
        return true;
    if (finding) {
        if (!finding_is_fatal(finding) && (walk->length > 1 || walk_outsider(walk)))
            give_to_finding(report, finding, walk, replaced);
    } else if (lead) {
        if (lead->chain->len == 0 && (walk->length > 1 || walk_end(walk)->telling.is_end))
            set_chain(&lead->chain, walk_steps(walk));
    } else if (is_worth_a_lead(walk)) {
        add_lead(report, walk);
    } else {
        return false;
    }
    return true;
}

/* ---- Where a chain starts ---- */

typedef bool start_test(const struct cast *cast, const struct cast_actor *actor);

/* A library may wait for a child in short sleeps, so there the time tells nothing. */
static bool is_waiting_main(const struct cast *cast G_GNUC_UNUSED, const struct cast_actor *actor)
{
    return cast_is_main(actor) && (may_have_waited_long(actor->thread) ||
                                   stack_find_role(actor->group->stack, ROLE_AWAITS_CHILD));
}

/* A runtime with tasks of its own waits for a child on any of its threads. */
static bool is_waiting_parent(const struct cast *cast G_GNUC_UNUSED, const struct cast_actor *actor)
{
    return !actor->crew->parent && !actor->crew->is_server && cast_awaits_child(actor) &&
           cast_awaits_result(actor);
}

static bool is_waiting_for_lock(const struct cast *cast G_GNUC_UNUSED,
                                const struct cast_actor *actor)
{
    /* A lock that is busy, and no more, has waiters in a core too. */
    bool is_long = actor->finding || actor->thread->blocked_ns >= LONG_WAIT_NS;

    return actor->group->waits_for.is_lock && (actor->finding || cast_awaits_result(actor)) &&
           is_long;
}

static bool is_start_of_an_end(const struct cast *cast, const struct cast_actor *actor)
{
    g_auto(Telling) telling = ends_tell(cast, NULL, actor);

    return telling.starts;
}

/* The earlier tests give the longer chains, which then cover the later ones' starts. */
static start_test *const start_tests[] = {is_waiting_main, is_waiting_parent, is_waiting_for_lock,
                                          is_start_of_an_end};

void chains_forget(struct report *report)
{
    if (report->snapshot->len == 0)
        return;
    leads_remove_kind(report->leads, LEAD_CHAIN);
    each_item (struct lead, lead, report->leads) {
        if (!lead->foreign && lead->kind < LEAD_KINDS)
            set_chain(&lead->chain, chain_create());
    }
}

/* A step that leads on to something idle must not hide a fault that the chain had passed. */
static void cut_back_to_fault(struct walk *walk)
{
    walk->returns_to = NULL;
    do {
        struct link *last = &walk->links[--walk->length];

        last->actor->chain = 0;
        telling_clear(&last->telling);
    } while (walk->length > 0 && !(walk_end(walk)->telling.is_fault && is_worth_a_lead(walk)));
}

/* Returns whether the chain is told. If not, its actors are free to be in another. */
static bool try_start(struct report *report, const struct cast *cast, struct cast_actor *start,
                      guint number, GPtrArray *replaced)
{
    __attribute__((cleanup(walk_clear))) struct walk walk = {.cast = cast};

    follow(&walk, start, number);
    if (tell(report, &walk, replaced))
        return !walk.joins_another;
    cut_back_to_fault(&walk);
    return walk.length > 0 && tell(report, &walk, replaced);
}

void chains_find(struct report *report, GHashTable *roster)
{
    g_autoptr(GPtrArray) replaced = g_ptr_array_new_with_free_func((GDestroyNotify)finding_unref);
    g_auto(Cast) cast = cast_of(report, roster);
    guint walks = 0;
    guint told = 0;

    each_value (struct crew, crew, cast.crews)
        crew->is_server = ends_is_server(crew);
    claims_add_leads(report, &cast);
    for (size_t i = 0; i < G_N_ELEMENTS(start_tests); i++) {
        each_item (struct cast_actor, actor, cast.actors) {
            /* The thread of a stuck event loop starts one chain for all of its tasks. */
            if (told < MAX_CHAINS && !actor->chain && start_tests[i](&cast, actor) &&
                !cast_stuck_carrier(&cast, actor))
                told += try_start(report, &cast, actor, ++walks, replaced);
        }
    }
    each_item (struct lead, lead, report->leads)
        lead_name_unread_runtime(&cast, lead);
    if (told == MAX_CHAINS)
        notes_add(report->notes, "Only the first %d chains of waits were followed.", MAX_CHAINS);
}

GPtrArray *chains_follow(const struct cast *cast, struct cast_actor *start, name_t *headline)
{
    __attribute__((cleanup(walk_clear))) struct walk walk = {.cast = cast};

    follow(&walk, start, 1);

    GPtrArray *chain = walk_steps(&walk);

    *headline = walk_headline(&walk, chain->pdata[walk.length - 1]);
    return chain;
}
