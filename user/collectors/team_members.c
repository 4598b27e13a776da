#include "collectors/team_members.h"

/* Samples wait to be resolved, so a thread is remembered for a while after the last look at it. */
#define REMEMBERED_NS (6 * NS_PER_S)

static void destroy_member(void *member)
{
    stack_unref(((struct member *)member)->release);
    g_free(member);
}

void members_init(struct members *members, struct run *run)
{
    *members = (struct members){
        .run = run,
        .tallies = team_tallies_create(run->settings->spares_idle),
        .by_tid = g_hash_table_new_full(NULL, NULL, NULL, destroy_member),
    };
}

void members_deinit(struct members *members)
{
    g_hash_table_unref(members->by_tid);
    team_tallies_destroy(members->tallies);
}

struct member *members_find(const struct members *members, int tid)
{
    return g_hash_table_lookup(members->by_tid, GINT_TO_POINTER(tid));
}

/* "worker-12" gives "worker-N". The caller owns the result. */
static name_t name_without_numbers(const char *name)
{
    g_autoptr(GString) stem = g_string_new(NULL);

    for (size_t i = 0; i < TASK_NAME_BYTES && name[i]; i++) {
        if (!g_ascii_isdigit(name[i]))
            g_string_append_c(stem, name[i]);
        else if (i == 0 || !g_ascii_isdigit(name[i - 1]))
            g_string_append_c(stem, 'N');
    }
    return name_new(stem->str);
}

static const struct frame *find_loop(const struct stack *stack)
{
    for (size_t i = stack && !stack->truncated ? stack_useful_depth(stack) : 0; i-- > 0;) {
        const struct frame *frame = &stack->frames[i];

        if (frame->roles & ROLE_RUNS_TASKS ||
            (frame_is_own(frame, OWN_SURELY) && !(frame->roles & ROLE_ENGINE)))
            return frame;
    }
    return NULL;
}

/* NULL if there are too many. `stack` may be NULL. */
static struct team_tally *team_of(struct members *members, struct member *member,
                                  const struct stack *stack)
{
    const struct frame *loop = member->team && member->team->id.loop ? NULL : find_loop(stack);

    if (member->team && !loop)
        return member->team;

    const struct process *process =
        process_table_find(&members->run->look.processes, member->process);
    name_t command = process ? process->command : NULL;
    g_autofree char *label = loop ? frame_label(loop) : NULL;
    bool is_unnamed = command && strncmp(command, member->name, TASK_NAME_BYTES) == 0;
    struct team_id id = {(int)member->process.pid,
                         is_unnamed ? name_ref(command) : name_without_numbers(member->name),
                         name_new(label)};

    member->team = team_tallies_find(members->tallies, id, command);
    if (member->team)
        member->bit = 1ULL << member->team->threads++ % 64;
    name_unref(id.name);
    name_unref(id.loop);
    return member->team;
}

static void hand_in_time(struct members *members, struct member *member)
{
    bool has_time = member->unreported_cpu_ns > 0 || member->team;
    struct team_tally *team = has_time ? team_of(members, member, NULL) : NULL;

    if (team) {
        team->cpu_ns += member->unreported_cpu_ns;
        team->life_ns += member->unreported_life_ns;
    }
    member->unreported_cpu_ns = member->unreported_life_ns = 0;
}

struct member *members_see(struct members *members, struct process_id process, int tid,
                           const char *name)
{
    struct member *member = members_find(members, tid);

    if (member && (process_key(member->process) != process_key(process) ||
                   strncmp(member->name, name, TASK_NAME_BYTES) != 0)) {
        hand_in_time(members, member);
        member = NULL;
    }
    if (!member) {
        member = g_new0(struct member, 1);
        member->process = process;
        memcpy(member->name, name, TASK_NAME_BYTES);
        g_hash_table_insert(members->by_tid, GINT_TO_POINTER(tid), member);
    }
    member->seen_ns = MAX(members->run->look.now_ns, members->run->started_ns);
    return member;
}

struct span_tally *members_tally(struct members *members, struct member *member,
                                 const struct span *like)
{
    struct team_tally *team = team_of(members, member, like->stack);
    struct span_tally *tally = team ? team_tally_span(members->tallies, team, like) : NULL;

    members->run->lost[LOSS_STACKS] += !tally;
    if (tally)
        tally->span.seen_in |= member->bit;
    return tally;
}

bool members_count_time(struct members *members, const struct thread_state *state)
{
    struct member *member = members_see(members, state->process, state->tid, state->name);
    uint64_t now = members->run->look.now_ns;
    bool has_run = member->looked_ns && state->cpu_ns > member->cpu_ns;

    if (member->looked_ns && state->cpu_ns >= member->cpu_ns) {
        member->unreported_cpu_ns += state->cpu_ns - member->cpu_ns;
        member->unreported_life_ns += now - member->looked_ns;
    }
    member->looked_ns = now;
    member->cpu_ns = state->cpu_ns;
    return has_run;
}

static gboolean retire_if_gone(void *tid G_GNUC_UNUSED, void *value, void *self)
{
    struct members *members = self;
    struct member *member = value;

    if (member->seen_ns + REMEMBERED_NS > members->run->look.now_ns)
        return false;
    hand_in_time(members, member);
    return true;
}

void members_retire_gone(struct members *members)
{
    if (members->swept_ns != members->run->look.now_ns)
        g_hash_table_foreach_remove(members->by_tid, retire_if_gone, members);
    members->swept_ns = members->run->look.now_ns;
}

static struct team_tally *team_of_tid(int tid, void *members)
{
    const struct member *member = members_find(members, tid);

    return member ? member->team : NULL;
}

void members_report(struct members *members, struct report *report)
{
    each_value (struct member, member, members->by_tid)
        hand_in_time(members, member);
    team_tallies_report(members->tallies, team_of_tid, members,
                        capture_uses_scheduler(members->run->capture), report);
}

void members_reset(struct members *members)
{
    each_value (struct member, member, members->by_tid)
        member->team = NULL;
    team_tallies_reset(members->tallies);
}
