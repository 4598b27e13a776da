/*
 * The table of semaphores says which locks have waiters, and claims.c which goroutines will release
 * them. A claim is only inferred, so each lock's own state is asked too: a mutex must be locked, a
 * writer must await as many readers as were found, and a WaitGroup's counter must be the number
 * that owe it. Anything less is a doubt, which makes a cycle through the lock a lead.
 */
#include "runtimes/go/holders.h"

#include "runtimes/go/semaphores.h"
#include "runtimes/go/standing.h"
#include "runtimes/go/threads.h"
#include "util/notes.h"

#define MAX_RUNNERS 16
#define MAX_CATCHES 3
#define MAX_STEPS   300000   /* of new machine code, in one reading */
#define MAX_MOVES   20000000 /* evaluated in one reading */

/* Offsets in sync's types, which every version shares. */
#define MUTEX_SEMAPHORE  4
#define WRITER_SEMAPHORE 8 /* a WaitGroup has its own there too */
#define READER_SEMAPHORE 12
#define READERS_AWAITED  20
#define GROUP_COUNTER    4
#define MUTEX_LOCKED     1

/* The claims to one lock, of one kind. */
struct tally {
    GArray *sure; /* of guint: indexes of goroutines */
    GArray *unsure;
    bool is_judged;
    struct go_holding holding;
};

struct search {
    struct go_holders *holders;
    struct claim_search claims;
    struct standings *standings;
    GArray *found; /* of struct claim, for one goroutine */
};

static void destroy_tally(void *data)
{
    struct tally *tally = data;

    if (!tally)
        return;
    g_array_unref(tally->sure);
    g_array_unref(tally->unsure);
    g_clear_pointer(&tally->holding.holders, g_array_unref);
    g_free(tally);
}

/* The table does not say what a semaphore belongs to, so each may be of any of these. */
static void want_awaited_locks(const struct go *go, GHashTable *tallies)
{
    g_autoptr(GoPages) pages = go_pages_create(go->process);
    g_autoptr(GArray) firsts = go_semaphores_read_firsts(go, pages);

    each_element (const struct go_sleeper, first, firsts) {
        uint64_t at = first->semaphore;

        g_hash_table_insert(tallies, claim_key(at - MUTEX_SEMAPHORE, GO_HOLD_EXCLUSIVE), NULL);
        g_hash_table_insert(tallies, claim_key(at - READER_SEMAPHORE, GO_HOLD_EXCLUSIVE), NULL);
        g_hash_table_insert(tallies, claim_key(at - WRITER_SEMAPHORE, GO_HOLD_SHARED), NULL);
        g_hash_table_insert(tallies, claim_key(at - WRITER_SEMAPHORE, GO_HOLD_COUNT), NULL);
    }
}

static void add_claim(struct go_holders *holders, guint index, struct claim claim)
{
    void *key = claim_key(claim.lock, claim.hold);
    struct tally *tally = g_hash_table_lookup(holders->tallies, key);

    if (!tally) {
        tally = g_new0(struct tally, 1);
        tally->sure = g_array_new(false, false, sizeof index);
        tally->unsure = g_array_new(false, false, sizeof index);
        g_hash_table_insert(holders->tallies, key, tally);
    }
    g_array_append_val(claim.is_sure ? tally->sure : tally->unsure, index);
}

static void add_claims(struct search *search, guint index, const struct standing *standing)
{
    claims_find(&search->claims, standing, search->found);
    each_element (const struct claim, claim, search->found)
        add_claim(search->holders, index, *claim);
}

static void visit_sleeper(void *context, guint index, const struct goroutine *goroutine,
                          struct stack_copy *copy)
{
    struct search *search = context;

    /* A writer that waits for readers already keeps everybody else out. */
    if (goroutine->wait.kind == GO_WAIT_READERS)
        add_claim(search->holders, index,
                  (struct claim){goroutine->wait.object, GO_HOLD_EXCLUSIVE, true});
    if (goroutine->path->is_of_runtime)
        return;

    const struct standing *standing = standing_of(search->standings, goroutine, copy);

    add_claims(search, index, standing);
    if (standing->awaited && goroutine->status == GO_RUNNABLE)
        g_hash_table_insert(search->holders->heirs, (void *)standing->awaited,
                            (void *)goroutine->path->stack);
}

bool go_hold_that_delays(const struct go_wait *wait, enum go_hold *hold)
{
    switch (wait->kind) {
    case GO_WAIT_MUTEX:
    case GO_WAIT_WRITERS:
    case GO_WAIT_RLOCK:
    case GO_WAIT_ONCE:
        *hold = GO_HOLD_EXCLUSIVE;
        return wait->object;
    case GO_WAIT_READERS:
        *hold = GO_HOLD_SHARED;
        return wait->object;
    case GO_WAIT_GROUP:
        *hold = GO_HOLD_COUNT;
        return wait->object;
    default:
        return false;
    }
}

static bool lacks_some_holder(const struct go_holders *holders)
{
    each_element (const struct goroutine, goroutine, holders->goroutines->all) {
        enum go_hold hold;

        if (!go_hold_that_delays(&goroutine->wait, &hold))
            continue;

        const struct tally *tally =
            g_hash_table_lookup(holders->tallies, claim_key(goroutine->wait.object, hold));

        if (!tally || tally->sure->len == 0)
            return true;
    }
    return false;
}

/* A goroutine that runs is sampled. One that sleeps without having told the runtime is read. */
static bool copy_runner(struct look *look, const struct thread *thread, struct stack_copy *copy)
{
    struct source *source = look->source;
    struct thread_state now = thread->state;

    if (!source->is_instant && !source->read_thread(source, thread->actor.tid, &now))
        return false;
    if (now.run != RUN_STATE_RUNNING || now.flags & THREAD_PREEMPTED || source->is_instant) {
        stack_copy_of_sleeper(copy, thread->process, &now.registers);
        return true;
    }
    return !look->spares_idle && source->catch_runner &&
           source->catch_runner(source, thread->actor.tid, copy);
}

/*
 * False if the thread was caught on a stack of its own, as in the vDSO, and is worth another try.
 */
static bool visit_runner(struct search *search, struct look *look, const struct thread *thread,
                         guint index)
{
    struct go_holders *holders = search->holders;
    struct goroutine *goroutine = &g_array_index(holders->goroutines->all, struct goroutine, index);
    struct stack_copy copy;

    if (!copy_runner(look, thread, &copy))
        return true;

    g_autoptr(Trace) trace = trace_unwind(thread->process, &copy, NULL);

    add_claims(search, index, standing_of_runner(search->standings, goroutine, trace, &copy));
    if (search->found->len > 0)
        g_hash_table_insert(holders->runners, goroutine, (void *)trace_resolve(trace));
    stack_copy_clear(&copy);
    return !trace->truncated || search->found->len > 0 || copy.live;
}

static void visit_runners(struct search *search, struct look *look, const struct thread *any)
{
    const struct go_holders *holders = search->holders;
    const GArray *all = holders->goroutines->all;
    int tries = 0;

    for (guint i = 0; i < all->len && tries < MAX_RUNNERS; i++) {
        const struct goroutine *goroutine = &g_array_index(all, struct goroutine, i);

        if (goroutine->status != GO_RUNNING)
            continue;
        if (tries++ == 0 && !lacks_some_holder(holders))
            return;

        const struct thread *thread = go_thread_of(holders->go, look, any, goroutine);

        for (int catches = 0; thread && catches < MAX_CATCHES; catches++) {
            if (visit_runner(search, look, thread, i))
                break;
        }
    }
}

struct go_holders *go_holders_read(const struct go *go, struct look *look, const struct thread *any)
{
    struct go_holders *holders = g_new0(struct go_holders, 1);

    holders->go = go;
    holders->tallies = g_hash_table_new_full(NULL, NULL, NULL, destroy_tally);
    holders->runners = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)stack_unref);
    holders->heirs = g_hash_table_new(NULL, NULL);
    want_awaited_locks(go, holders->tallies);
    if (g_hash_table_size(holders->tallies) == 0) {
        holders->goroutines = goroutines_read(go, NULL);
        return holders;
    }

    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct claim));
    struct search search = {
        holders,
        {{go->process, go->image, MAX_STEPS}, go->bias, holders->tallies, MAX_MOVES, false},
        standings_create(go),
        found,
    };

    holders->goroutines = goroutines_read(go, &(struct goroutine_visitor){visit_sleeper, &search});
    visit_runners(&search, look, any);
    holders->is_cut_short = search.claims.is_cut_short || standings_are_cut_short(search.standings);
    if (holders->is_cut_short)
        notes_add(look->notes,
                  "The goroutines of pid %u were too many or too various to search them all at "
                  "once, so some holders of its locks may be missing.",
                  go->process->id.pid);
    standings_destroy(search.standings);
    return holders;
}

void go_holders_destroy(struct go_holders *holders)
{
    goroutines_destroy(holders->goroutines);
    g_hash_table_unref(holders->tallies);
    g_hash_table_unref(holders->runners);
    g_hash_table_unref(holders->heirs);
    g_free(holders);
}

/* Only one that waits for a lock or a WaitGroup itself can be in a deadlock. */
static void list_holders(const struct go_holders *holders, const GArray *indexes, bool are_sure,
                         struct go_holding *holding)
{
    holding->holders = g_array_new(false, false, sizeof(struct go_holder));
    holding->count = indexes->len;
    for (int is_blocked = 1; is_blocked >= 0; is_blocked--) {
        each_element (const guint, index, indexes) {
            struct go_holder holder = {
                &g_array_index(holders->goroutines->all, struct goroutine, *index), are_sure};

            if (holding->holders->len < GO_MAX_LISTED_HOLDERS &&
                (holder.goroutine->wait.semaphore != 0) == is_blocked)
                g_array_append_val(holding->holders, holder);
        }
    }
}

/* How many the lock's own state says there are. */
static int32_t count_in_state(const struct go *go, uint64_t lock, enum go_hold hold)
{
    if (hold == GO_HOLD_EXCLUSIVE)
        return (int32_t)peek_number(go->process, lock, 4) & MUTEX_LOCKED;
    return (int32_t)peek_number(
        go->process, lock + (hold == GO_HOLD_SHARED ? READERS_AWAITED : GROUP_COUNTER), 4);
}

static void judge(const struct go_holders *holders, uint64_t lock, enum go_hold hold,
                  struct tally *tally)
{
    struct go_holding *holding = &tally->holding;
    int32_t expected = count_in_state(holders->go, lock, hold);
    bool are_sure = tally->sure->len > 0;

    tally->is_judged = true;
    if (expected <= 0)
        return;
    list_holders(holders, are_sure ? tally->sure : tally->unsure, are_sure, holding);
    holding->needs_all = holding->count <= (guint)expected;
    if (!are_sure)
        holding->doubt = "by a goroutine whose code does not show that it holds the lock";
    else if (tally->unsure->len > 0 || holding->count != (guint)expected || holders->is_cut_short)
        holding->doubt = "by other goroutines than those that lockbpf takes for its holders";
}

const struct go_holding *go_holding_of(struct go_holders *holders, const struct go_wait *wait)
{
    enum go_hold hold;
    struct tally *tally = go_hold_that_delays(wait, &hold)
                              ? g_hash_table_lookup(holders->tallies, claim_key(wait->object, hold))
                              : NULL;

    if (tally && !tally->is_judged)
        judge(holders, wait->object, hold, tally);
    return tally && tally->holding.holders ? &tally->holding : NULL;
}

static const GArray *claimants_of(const struct go_holders *holders, uint64_t lock,
                                  enum go_hold hold)
{
    const struct tally *tally = g_hash_table_lookup(holders->tallies, claim_key(lock, hold));

    if (!tally)
        return NULL;
    return tally->sure->len > 0 ? tally->sure : tally->unsure;
}

static const struct goroutine *goroutine_at(const struct go_holders *holders, const GArray *indexes,
                                            guint place)
{
    return &g_array_index(holders->goroutines->all, struct goroutine,
                          g_array_index(indexes, guint, place));
}

void go_holders_blame(const struct go_holders *holders, uint64_t lock, GPtrArray *stacks)
{
    const GArray *blamed = claimants_of(holders, lock, GO_HOLD_EXCLUSIVE);
    const struct go_wait *own = blamed ? &goroutine_at(holders, blamed, 0)->wait : NULL;
    /* Between two holders, all wait for the next to get a processor. Go's profile blames it too. */
    const struct stack *heir = g_hash_table_lookup(holders->heirs, (void *)lock);

    /* Behind a writer that waits for readers, it is the readers who keep everybody waiting. */
    if (own && own->kind == GO_WAIT_READERS && own->object == lock)
        blamed = claimants_of(holders, lock, GO_HOLD_SHARED);
    if (!blamed && heir)
        g_ptr_array_add(stacks, (void *)stack_ref(heir));
    for (guint i = 0; blamed && i < MIN(blamed->len, GO_MAX_LISTED_HOLDERS); i++) {
        const struct goroutine *holder = goroutine_at(holders, blamed, i);
        const struct stack *stack =
            holder->path ? holder->path->stack : g_hash_table_lookup(holders->runners, holder);

        g_ptr_array_add(stacks, (void *)stack_ref(stack));
    }
}
