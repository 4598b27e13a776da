#include "analysis/describe.h"

#define MAX_CLAUSES 6

static struct thread *member(const struct problem *problem, guint index)
{
    return problem->members->pdata[index];
}

static bool holds_already(const struct finding_thread *portrait, const struct wait *wait)
{
    each_element (const struct holding, holding, portrait->holds) {
        if (holding->address == wait->address)
            return true;
    }
    return false;
}

/* Lists the problem's locks that the thread holds, and starts its caption with them. */
static void add_holdings(const struct problem *problem, const struct thread *thread,
                         const struct portraitist *portraitist, struct finding_thread *portrait)
{
    g_autoptr(GString) caption = g_string_new(NULL);

    for (guint i = 0; i < problem->waiters; i++) {
        const struct wait *wait = &member(problem, i)->wait;

        if (wait->type->class != WAIT_LOCK || wait->holders_only_delay ||
            !wait_has_holder(wait, thread->tid) || holds_already(portrait, wait))
            continue;

        g_autofree char *label = wait_label(wait);
        struct holding holding = {name_new(wait->type->name), name_ref(wait->name), wait->address,
                                  portraitist->acquisition(thread, wait, portraitist->context)};

        g_string_append_printf(caption, "%s %s", caption->len ? " and" : "holds",
                               wait->name ?: label);
        g_array_append_val(portrait->holds, holding);
    }
    if (caption->len && portrait->doing)
        g_string_append_printf(caption, ", %s", portrait->doing);
    if (caption->len)
        name_set(&portrait->doing, caption->str);
}

struct finding_thread *thread_describe(GPtrArray *list, const struct thread *thread,
                                       const struct portraitist *portraitist)
{
    struct finding_thread *portrait = finding_add_thread(list);
    struct awaited *awaited = &portrait->waits_for;
    const struct wait *wait = &thread->wait;

    portrait->pid = thread->pid;
    portrait->tid = thread->tid;
    portrait->name = name_ref(thread->name);
    portraitist->portray(thread, portrait, portraitist->context);
    if (wait->role)
        name_set(&portrait->doing, wait->role);
    if (!wait->type)
        return portrait;
    awaited->type = name_new(wait->type->name);
    awaited->name = name_ref(wait->name);
    awaited->address = wait->address;
    awaited->text = name_ref(wait->text);
    awaited->evidence = wait->evidence;
    awaited->timed = wait->timed;
    awaited->waited_ns = wait->waited_ns;
    each_element (const struct holder, holder, wait->holders)
        g_array_append_val(awaited->held_by, holder->tid);
    return portrait;
}

static name_t write_reason(const struct problem *problem)
{
    g_autoptr(GPtrArray) clauses = g_ptr_array_new();

    for (guint i = 0; i < problem->waiters && clauses->len < MAX_CLAUSES; i++) {
        name_t clause = member(problem, i)->wait.reason;

        if (clause && !g_ptr_array_find(clauses, clause, NULL))
            g_ptr_array_add(clauses, (void *)clause);
    }
    if (clauses->len == 0)
        return NULL;
    g_ptr_array_add(clauses, NULL);

    g_autofree char *sentence = g_strjoinv("; ", (char **)clauses->pdata);

    return name_printf("%s.", sentence);
}

static name_t summarise_deadlock(const struct problem *problem)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < MIN(problem->waiters, MAX_CLAUSES); i++) {
        const struct thread *thread = member(problem, i);

        g_string_append_printf(text, "%s %d (%s) waits for %s", i ? ";" : "Thread", thread->tid,
                               thread->name, thread->wait.text);
    }
    if (problem->waiters > MAX_CLAUSES)
        g_string_append_printf(text, "; and so on through %u threads", problem->waiters);
    return name_printf("%s.", text->str);
}

static name_t summarise(const struct problem *problem)
{
    const struct thread *first = member(problem, 0);

    if (problem->kind == FINDING_DEADLOCK)
        return summarise_deadlock(problem);
    if (problem->waiters == 1)
        return name_printf("Thread %d (%s) waits for %s.", first->tid, first->name,
                           first->wait.text);
    return name_printf("%u threads wait for %s.", problem->waiters, first->wait.text);
}

/* What a thread came back through, on its way to a lock that it holds. */
static const char *reentry_hint(const struct stack *stack)
{
    for (size_t i = 0; stack && i < stack->depth; i++) {
        if (stack->frames[i].flags & FRAME_SIGNAL)
            return "a signal handler wants a lock that the interrupted code holds. Call only "
                   "async-signal-safe functions in it, or block the signal around the lock.";
        if (g_strcmp0(stack->frames[i].function, "exit") == 0)
            return "exit() was called with the lock held, and an exit handler or destructor "
                   "wants it. Release the lock before exit(), or leave with _exit().";
    }
    return NULL;
}

static const char *choose_hint(const struct problem *problem, const struct finding *finding)
{
    const struct finding_thread *first = finding->threads->pdata[0];
    bool alone = problem->kind == FINDING_DEADLOCK && problem->waiters == 1;

    if (alone && reentry_hint(first->stack))
        return reentry_hint(first->stack);
    for (guint i = 0; problem->kind != FINDING_STALL && i < problem->waiters; i++) {
        if (member(problem, i)->wait.hint)
            return member(problem, i)->wait.hint;
    }
    if (alone)
        return "the thread wants a lock that one of its outer frames holds. Release it before "
               "calling back, or give the inner code a variant that does not lock.";
    if (problem->kind == FINDING_DEADLOCK)
        return "take these locks in the same order everywhere, or release one before taking the "
               "next.";
    if (problem->kind == FINDING_ABANDONED)
        return "release the lock on every way out of its owner: early returns, pthread_exit() "
               "and cancellation.";
    if (first->waits_for.held_by->len > 0)
        return "the holder's stack shows what keeps the lock. Move that work outside it.";
    if (member(problem, 0)->wait.type->class == WAIT_RENDEZVOUS)
        return member(problem, 0)->wait.hint;
    return "the holder is unknown, so this may be a deadlock. Compare it with the other stalls.";
}

/* A set of tids. It spares each of a crowd of waiters a pass over all the others. */
static GHashTable *holders_in(const struct problem *problem)
{
    GHashTable *holders = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < problem->waiters; i++) {
        each_element (const struct holder, holder, member(problem, i)->wait.holders)
            g_hash_table_add(holders, GINT_TO_POINTER(holder->tid));
    }
    return holders;
}

struct finding *problem_describe(const struct problem *problem,
                                 const struct portraitist *portraitist)
{
    struct finding *finding = finding_create(problem->kind);
    g_autoptr(GHashTable) holders = holders_in(problem);

    finding->pid = member(problem, 0)->pid;
    finding->command = name_ref(member(problem, 0)->command);
    for (guint i = 0; i < problem->waiters; i++)
        finding->evidence = MAX(finding->evidence, member(problem, i)->wait.evidence);
    each_item (const struct thread, thread, problem->members) {
        struct finding_thread *portrait = thread_describe(finding->threads, thread, portraitist);

        if (g_hash_table_contains(holders, GINT_TO_POINTER(thread->tid)))
            add_holdings(problem, thread, portraitist, portrait);
    }
    each_item (const struct thread, thread, problem->behind)
        thread_describe(finding->blocked_behind, thread, portraitist);
    finding->summary = summarise(problem);
    finding->reason = write_reason(problem);
    finding->hint = name_new(choose_hint(problem, finding));
    return finding;
}
