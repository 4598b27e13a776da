#include "analysis/chain_words.h"

#include "util/duration.h"

static name_t describe(const struct cast_actor *actor)
{
    const struct snapshot_group *group = actor->group;
    const struct snapshot_thread *thread = actor->thread;
    bool has_age = thread->blocked_ns >= LONG_WAIT_NS;
    struct duration_text age = duration_format(thread->blocked_ns);
    name_t awaited = group->waits_for.text;

    if (g_strcmp0(group->waits_for.type, "waitpid") == 0)
        awaited = "its child";
    else if (thread->doing)
        awaited = group->doing ? NULL : thread->doing;
    if (awaited)
        return has_age ? name_printf("has waited %s for %s", age.text, awaited)
                       : name_printf("waits for %s", awaited);
    if (group->state == STATE_ZOMBIE)
        return name_new("has exited");

    name_t doing = thread->doing ?: group->doing ?: WORD_NAME(state_names, group->state);

    return has_age ? name_printf("has spent %s %s", age.text, doing) : name_printf("is %s", doing);
}

/* A stripped program that only waits for a child, as shells and make do. */
static bool is_go_between(const struct cast_actor *actor)
{
    const struct stack *stack = actor->group->stack;
    const struct frame *own = stack_own_frame(stack, OWN_SURELY);

    if (!cast_awaits_child(actor) || (own && own->file))
        return false;
    for (size_t i = 0; stack && i < stack->depth; i++) {
        if (!stack->frames[i].function && frame_is_own(&stack->frames[i], OWN_SURELY))
            return true;
    }
    return !own;
}

/* `process` may be NULL. */
static void copy_arguments(struct chain_step *step, const struct report_process *process)
{
    if (!process || !process->arguments)
        return;
    each_item (const char, argument, process->arguments)
        g_ptr_array_add(step->arguments, (void *)name_ref(argument));
}

/* One step stands for all the tasks that queue for its lock. */
static void add_queue_length(struct chain_step *step, const struct cast_actor *actor)
{
    const struct awaited *own = &actor->group->waits_for;
    guint count = 0;

    if (!step->task || !own->is_lock || !own->address)
        return;
    each_item (const struct cast_actor, other, actor->crew->actors)
        count += other->thread->task && other->group->waits_for.address == own->address;
    if (count < 2)
        return;

    g_autofree char *whole = g_strdup_printf("%s, as one of %u tasks", step->doing, count);

    name_set(&step->doing, whole);
}

static void add_step(GPtrArray *chain, const struct link *link, bool is_last)
{
    const struct cast_actor *actor = link->actor;
    struct chain_step *step = chain_add_step(chain);

    step->host = name_ref(actor->thread->host);
    step->id = actor->thread->id;
    step->name = name_ref(actor->thread->name);
    copy_arguments(step, actor->crew->process);
    step->doing = name_ref(link->telling.doing) ?: describe(actor);
    if (link->telling.remark) {
        g_autofree char *whole = g_strjoin(*link->telling.remark == '(' ? " " : ", ", step->doing,
                                           link->telling.remark, NULL);

        name_set(&step->doing, whole);
    }
    add_queue_length(step, actor);
    step->part = actor->thread->part;
    step->others = link->others;
    step->is_guess = link->is_guess;
    step->is_go_between = !is_last && is_go_between(actor);
    step->hint = name_new(link->telling.hint);
    if (!step->is_go_between)
        chain_step_set_site(step, actor->group->stack);
}

const struct report_process *walk_outsider(const struct walk *walk)
{
    const struct cast_actor *actor = walk_end(walk)->actor;

    if (walk->returns_to)
        return NULL;
    each_element (const struct report_process, process, walk->cast->report->outsiders) {
        each_element (const struct actor_id, id, cast_holders(actor)) {
            if (id->tid == process->pid && process->host == actor->thread->host)
                return process;
        }
    }
    return NULL;
}

static void add_outsider(GPtrArray *chain, const struct report_process *process)
{
    struct chain_step *step = chain_add_step(chain);

    step->host = name_ref(process->host);
    step->id = (struct actor_id){.pid = process->pid, .tid = process->pid};
    step->name = name_ref(process->command);
    step->doing =
        name_printf("is outside the target; add -p %d to follow the chain there", process->pid);
    copy_arguments(step, process);
}

GPtrArray *walk_steps(const struct walk *walk)
{
    GPtrArray *chain = chain_create();
    const struct report_process *outsider = walk_outsider(walk);

    for (guint i = 0; i < walk->length; i++)
        add_step(chain, &walk->links[i], i + 1 == walk->length);
    if (outsider)
        add_outsider(chain, outsider);
    return chain;
}

static bool has_guess(const struct walk *walk)
{
    for (guint i = 0; i < walk->length; i++) {
        if (walk->links[i].is_guess)
            return true;
    }
    return false;
}

name_t walk_headline(const struct walk *walk, const struct chain_step *last)
{
    g_autofree char *start = cast_name(walk->cast, walk->links[0].actor);
    g_autofree char *end = cast_name(walk->cast, walk_end(walk)->actor);
    g_autoptr(GString) text = g_string_new(NULL);

    if (walk_end(walk)->telling.headline)
        return name_ref(walk_end(walk)->telling.headline);
    if (walk->returns_to) {
        g_autofree char *other = cast_name(walk->cast, walk->returns_to);

        return name_printf("%s waits for %s, which %s for it in turn.", end, other,
                           has_guess(walk) ? "may be waiting" : "waits");
    }
    if (walk->length > 1)
        g_string_printf(text, "%s %s for %s, which", start,
                        has_guess(walk) ? "may be waiting" : "waits", end);
    else
        g_string_assign(text, end);
    g_string_append_printf(text, " %s", last->doing);
    if (last->site)
        g_string_append_printf(text, ", in %s", last->site);
    return name_printf("%s.", text->str);
}

/* A sentence, or NULL if lockbpf reads all that the process runs. The caller frees it. */
static char *say_unread_runtime(const struct crew *crew)
{
    if (!crew->process || !crew->process->unread_runtime)
        return NULL;
    return g_strdup_printf("lockbpf does not read %s, in which the cause may lie.",
                           crew->process->unread_runtime);
}

/* Does nothing if the text has the sentence, as that of a saved report may. */
static void append_sentence(name_t *text, const char *sentence)
{
    if (!sentence || (*text && strstr(*text, sentence)))
        return;

    g_autofree char *whole = *text ? g_strjoin(" ", *text, sentence, NULL) : NULL;

    name_set(text, whole ?: sentence);
}

void walk_hint_at_unread_runtime(const struct walk *walk, struct chain_step *last)
{
    g_autofree char *sentence = say_unread_runtime(walk_end(walk)->actor->crew);

    append_sentence(&last->hint, sentence);
}

/* A lead with no chain ends at its first actor. */
void lead_name_unread_runtime(const struct cast *cast, struct lead *lead)
{
    const struct cast_actor *end = NULL;

    if (lead->chain->len == 0 && lead->actors->len > 0)
        end = cast_find(cast, lead->host, g_array_index(lead->actors, struct actor_id, 0));
    each_item (const struct chain_step, step, lead->chain)
        end = cast_find(cast, step->host, step->id) ?: end;

    g_autofree char *sentence = end && !lead->foreign ? say_unread_runtime(end->crew) : NULL;

    append_sentence(&lead->text, sentence);
}
