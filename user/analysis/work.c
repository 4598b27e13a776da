/*
 * A worker loops. Its outermost recurring wait is for work, and the waits beneath a call that it
 * makes to do the work are inside it, whatever they are made of. So the first test is one of depth.
 *
 * Depth misleads where there is always more work, since the wait for it is then never seen. So an
 * outermost wait is inside work too if a peer ends it while the peers are never all idle, or if a
 * stage that never waits ends it. Whatever is done while holding what others wait for is work.
 *
 * A wait that does not recur tells nothing of a loop, and counts as one for work.
 */
#include "analysis/work.h"

#include "analysis/held_stretch.h"
#include "report/roster.h"

#define RECURRING_WAITS 2
/* Idle programs wake by the clock too, so a wait that nobody ends must come this often a second. */
#define TIMER_RATE 10
#define POLL_RATE  2
/* A call of the program's own outweighs any depth of library code. */
#define PROGRAM_CALL   1024
#define LIBRARY_MARGIN 2
/* Parts of the duration, and of a stage's time. */
#define OCCUPIED_SHARE     0.5
#define BACKPRESSURE_SHARE 0.25
#define NEVER_WAITS_SHARE  0.8
/* A wait that keeps others from a lock or a pool costs them at least this part of its own time. */
#define HOLDING_UP_SHARE 0.1

#define ROLES_FOR_WORK (ROLE_IDLES | ROLE_ACCEPTS | ROLE_AWAITS_SIGNAL)

uint64_t squad_time(const struct squad *squad, enum stint_use use)
{
    uint64_t time_ns = 0;

    each_element (const struct stint, stint, squad->stints)
        time_ns += stint->use == use ? stint->span->time_ns : 0;
    return time_ns;
}

uint64_t squad_working_time(const struct squad *squad)
{
    return squad_time(squad, USE_RUNNING) + squad_time(squad, USE_INSIDE) +
           squad_time(squad, USE_UNMEASURED);
}

bool squads_are_kin(const struct squad *a, const struct squad *b)
{
    return a->team->command == b->team->command && a->team->id.name == b->team->id.name &&
           a->team->id.loop == b->team->id.loop && !a->rank == !b->rank;
}

/* The depth of a stack, as a stint counts it, without its `outer` outermost frames. */
static guint depth_of(const struct stack *stack, size_t outer)
{
    guint programs = 0;
    guint others = 0;

    for (size_t i = MIN(stack_useful_depth(stack), stack->depth - outer); i-- > 0;) {
        const struct frame *frame = &stack->frames[i];

        programs += frame_is_programs(frame);
        others += frame_is_own(frame, OWN_SURELY) && !(frame->roles & ROLE_ENGINE);
    }
    return programs ? programs * PROGRAM_CALL : MIN(others, PROGRAM_CALL - 1);
}

bool stint_is_programs(const struct stint *stint)
{
    return stint->depth >= PROGRAM_CALL;
}

const struct frame *stack_library_frame(const struct stack *stack)
{
    const struct frame *site = stack_work_site(stack);

    for (const struct frame *frame = stack->frames; site && frame < site; frame++) {
        bool is_runtime = frame->roles & (ROLE_RUNTIME | ROLE_ENGINE) ||
                          frame->flags & (FRAME_SIGNAL | FRAME_GAP);

        if (!is_runtime && !frame_is_programs(frame) &&
            (frame->module ? frame->module != site->module : frame->function != NULL))
            return frame;
    }
    return NULL;
}

static bool meets_peers(const struct stint *stint)
{
    return stint_is_programs(stint) && (span_is(stint->span, "barrier") ||
                                        stack_find_role(stint->span->stack, ROLE_COLLECTIVE));
}

bool stint_is_retry(const struct stint *stint)
{
    return g_str_has_suffix(stint->span->type, "sleep") && stack_library_frame(stint->span->stack);
}

/*
 * A GPU's driver that waits does little but read the clock and yield, which are not its own code.
 */
static bool spins(const struct stint *stint)
{
    const struct stack *stack = stint->span->stack;
    const struct frame *driver = stack_find_role(stack, ROLE_GPU_LIBRARY);

    if (stack_find_role(stack, ROLE_SPINS) || (driver && driver != stack->frames))
        return true;
    return stint->squad->rank && stint->meets_peers && !frame_is_programs(stack->frames);
}

/* Whether it has handed work on, and waits for that to be taken or done. */
static bool is_output(const struct stint *stint)
{
    uint64_t roles = ROLE_FILLS_QUEUE | (stint_is_programs(stint) ? ROLE_AWAITS_FUTURE : 0);

    return stint->span->waits >= RECURRING_WAITS &&
           (stint->span->is_output || stack_find_role(stint->span->stack, roles));
}

static enum stint_use use_by_itself(const struct stint *stint)
{
    const struct span *span = stint->span;

    if (span_is(span, SPAN_UNMEASURED))
        return USE_UNMEASURED;
    if (span_is(span, SPAN_RUNNING) && !spins(stint))
        return USE_RUNNING;
    if (span_is(span, SPAN_RUNNING))
        return stint->depth > 0 ? USE_INSIDE : USE_FOR_WORK;
    if (span->is_idle || span_is(span, "stopped"))
        return USE_FOR_WORK;
    if (span->is_lock || span_is(span, "disk") || span_is(span, "memory") || is_output(stint) ||
        stint->meets_peers)
        return USE_INSIDE;
    if (stint->depth == 0 || span->waits < RECURRING_WAITS ||
        stack_find_role(span->stack, ROLES_FOR_WORK))
        return USE_FOR_WORK;
    return USE_UNDECIDED;
}

static bool is_over_share(uint64_t time_ns, double share, uint64_t whole_ns)
{
    return (double)time_ns >= share * (double)whole_ns;
}

static uint64_t total_time(const struct squad *squad)
{
    return squad_working_time(squad) + squad_time(squad, USE_FOR_WORK) +
           squad_time(squad, USE_UNDECIDED);
}

static bool comes_at_rate(const struct stint *stint, double per_second)
{
    return (double)stint->span->waits * NS_PER_S >=
           per_second * (double)stint->squad->team->duration_ns;
}

static bool has_language_frames(const struct stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        if (frame_is_of_language(&stack->frames[i]))
            return true;
    }
    return false;
}

/* Whether `inner` is under more calls than `outer`, from where their stacks part. */
static bool is_deeper(const struct stack *inner, const struct stack *outer)
{
    size_t shared = 0;

    /* The first samples of a process may lack its interpreter's frames. */
    if (outer->depth == 0 || outer->truncated ||
        has_language_frames(inner) != has_language_frames(outer))
        return false;
    while (shared < MIN(inner->depth, outer->depth)) {
        const struct frame *a = &inner->frames[inner->depth - 1 - shared];
        const struct frame *b = &outer->frames[outer->depth - 1 - shared];

        if (!frames_share_function(a, b) || (!a->function && a->offset != b->offset))
            break;
        shared++;
    }

    guint depth = depth_of(inner, shared);

    /* Among libraries' frames, one way of waiting for work is often a call longer than another. */
    return depth > depth_of(outer, shared) + (depth < PROGRAM_CALL ? LIBRARY_MARGIN : 0);
}

/* Whether some of the same threads also wait further out in their loop. */
static bool has_outer_wait(const struct stint *inner)
{
    each_element (const struct stint, outer, inner->squad->stints) {
        const struct span *span = outer->span;

        if ((outer->use == USE_FOR_WORK || outer->use == USE_UNDECIDED) &&
            outer->depth < inner->depth && span->seen_in & inner->span->seen_in &&
            (span->waits >= RECURRING_WAITS || !stint_is_programs(outer)) &&
            is_deeper(inner->span->stack, span->stack))
            return true;
    }
    return false;
}

static bool is_beneath_work(const struct work *work G_GNUC_UNUSED, const struct stint *stint)
{
    const struct span *span = stint->span;
    const struct squad *waker = stint->waker;
    bool reads = span_is(span, "network") || span_is(span, "pipe");

    /* A pool's workers that always have a task are never seen to wait for one. */
    if (reads && stack_find_role(span->stack, ROLE_RUNS_TASKS) && comes_at_rate(stint, TIMER_RATE))
        return true;
    if (!has_outer_wait(stint))
        return false;
    if (reads || span_is(span, "child"))
        return true;
    if (span_is(span, "poll"))
        return comes_at_rate(stint, POLL_RATE);
    if (!waker)
        return comes_at_rate(stint, TIMER_RATE);
    /* What a mostly idle team hands over now and then is work, however deep it is taken. */
    return squads_are_kin(waker, stint->squad) ||
           is_over_share(squad_working_time(waker), OCCUPIED_SHARE, total_time(waker));
}

/* Whether, between them, the threads of the wait's loop are nearly always at something else. */
static bool peers_are_occupied(const struct work *work, const struct stint *wait)
{
    uint64_t occupied_ns = 0;
    guint threads = 0;

    each_item (const struct squad, squad, wait->squad->neighbours) {
        threads += squad->team->threads;
        each_element (const struct stint, stint, squad->stints) {
            bool may_be_work = stint->use == USE_UNDECIDED &&
                               !stack_find_role(stint->span->stack, ROLE_MAY_AWAIT_REQUEST) &&
                               held_stretch_has(wait->span, stint->span->stack);

            if (may_be_work || stint->use == USE_RUNNING || stint->use == USE_INSIDE)
                occupied_ns += stint->span->time_ns;
        }
    }
    return threads > 1 && is_over_share(occupied_ns, OCCUPIED_SHARE, work->duration_ns);
}

static bool waits_for_peer(const struct work *work, const struct stint *stint)
{
    bool is_by_peer = stint->waker && squads_are_kin(stint->waker, stint->squad);

    return stint_is_programs(stint) && (is_by_peer || stint_is_retry(stint)) &&
           peers_are_occupied(work, stint);
}

static bool waits_for_busy_stage(const struct work *work G_GNUC_UNUSED, const struct stint *stint)
{
    uint64_t own_ns = 0;

    if (!stint_is_programs(stint) || !stint->waker || squads_are_kin(stint->waker, stint->squad))
        return false;
    each_element (const struct stint, of_stage, stint->waker->stints) {
        if (of_stage->use == USE_RUNNING ||
            (of_stage->use == USE_INSIDE && !of_stage->waker && !of_stage->meets_peers))
            own_ns += of_stage->span->time_ns;
    }
    return own_ns > 0 && is_over_share(own_ns, NEVER_WAITS_SHARE, total_time(stint->waker)) &&
           is_over_share(own_ns, OCCUPIED_SHARE, stint->waker->team->duration_ns);
}

/* Asks of all before it changes any, so that the order of the spans does not matter. */
static void move_inside(struct work *work, bool (*test)(const struct work *, const struct stint *))
{
    g_autoptr(GPtrArray) inside = g_ptr_array_new();

    each_item (struct squad, squad, work->squads) {
        each_element (struct stint, stint, squad->stints) {
            if (stint->use == USE_UNDECIDED && test(work, stint))
                g_ptr_array_add(inside, stint);
        }
    }
    each_item (struct stint, stint, inside)
        stint->use = USE_INSIDE;
}

/* Peers that meet in each round have no wait for work: all else in the round is their work. */
static bool is_in_lockstep(const struct work *work, const struct stint *stint)
{
    uint64_t meeting_ns = 0;

    if (stint->waker && !squads_are_kin(stint->waker, stint->squad))
        return false;
    each_item (const struct squad, squad, stint->squad->neighbours) {
        each_element (const struct stint, other, squad->stints)
            meeting_ns += other->meets_peers && other->span->samples >= RECURRING_WAITS
                              ? other->span->time_ns
                              : 0;
    }
    return is_over_share(meeting_ns, BACKPRESSURE_SHARE, work->duration_ns);
}

/*
 * Places in the code are weak evidence, since a queue's own wait also lies between its lock and its
 * unlock. So the waits that a stint seems to hold up must cost something beside its own time.
 */
static bool holds_up(struct stint *stint, const struct stint *wait)
{
    if (!held_stretch_has(wait->span, stint->span->stack))
        return false;
    stint->held_up_ns += wait->span->time_ns / stint->squad->neighbours->len;
    return is_over_share(stint->held_up_ns, HOLDING_UP_SHARE, stint->span->time_ns);
}

/* Marks what the wait shows to be work: that of a holder, or of a stage whose input is full. */
static void mark_work_behind(const struct stint *wait)
{
    struct squad *other = wait->waker ?: wait->squad;
    bool backs_up =
        is_output(wait) && wait->waker &&
        is_over_share(wait->span->time_ns, BACKPRESSURE_SHARE, wait->squad->team->duration_ns);
    bool is_ended_by_holder =
        wait->waker && (wait->span->is_lock || squads_are_kin(other, wait->squad));
    bool holds = !wait->span->is_held_to_run && !wait->meets_peers &&
                 (is_ended_by_holder || stint_is_retry(wait));

    each_item (struct squad, squad, other->neighbours) {
        if (!holds && !(backs_up && squad == other))
            continue;
        each_element (struct stint, stint, squad->stints) {
            if (stint->use == USE_UNDECIDED &&
                (backs_up && squad == other ? stint->waker != wait->squad : holds_up(stint, wait)))
                stint->use = USE_INSIDE;
        }
    }
}

static void destroy_squad(void *squad)
{
    g_array_unref(((struct squad *)squad)->stints);
    g_ptr_array_unref(((struct squad *)squad)->neighbours);
    g_free(squad);
}

static void add_stints(struct squad *squad, GHashTable *by_team)
{
    each_element (const struct span, span, squad->team->spans) {
        struct stint stint = {span, squad, .depth = depth_of(span->stack, 0)};

        if (span->woken_ns > span->time_ns / 2)
            stint.waker =
                g_hash_table_lookup(by_team, &(struct team){squad->team->host, .id = span->waker});
        stint.meets_peers = meets_peers(&stint);
        stint.use = use_by_itself(&stint);
        g_array_append_val(squad->stints, stint);
    }
}

/* `known` is from a description of kin on one host to the list that they share. */
static void join_neighbours(struct squad *squad, GHashTable *known)
{
    const struct team *team = squad->team;
    g_autofree char *kin = g_strdup_printf("%p %p %p %p %d", team->host, team->command,
                                           team->id.name, team->id.loop, !squad->rank);
    GPtrArray *list = g_hash_table_lookup(known, kin);

    squad->neighbours = list ? g_ptr_array_ref(list) : g_ptr_array_new();
    g_ptr_array_add(squad->neighbours, squad);
    g_hash_table_insert(known, g_steal_pointer(&kin), squad->neighbours);
}

static struct work gather(const struct report *report)
{
    struct work work = {.squads = g_ptr_array_new_with_free_func(destroy_squad)};
    g_autoptr(GHashTable) by_team = g_hash_table_new(team_hash, team_equal);
    g_autoptr(GHashTable) kin = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) roster = roster_create(report);

    each_item (struct team, team, report->teams) {
        const struct report_process *process = roster_find(roster, team->host, team->id.pid);
        struct squad squad = {team, process ? process->rank : NULL,
                              .stints = g_array_new(false, false, sizeof(struct stint))};

        g_ptr_array_add(work.squads, g_memdup2(&squad, sizeof squad));
        g_hash_table_insert(by_team, team, work.squads->pdata[work.squads->len - 1]);
        work.duration_ns = MAX(work.duration_ns, team->duration_ns);
    }
    each_item (struct squad, squad, work.squads) {
        add_stints(squad, by_team);
        join_neighbours(squad, kin);
    }
    return work;
}

struct work work_judge(const struct report *report)
{
    struct work work = gather(report);

    move_inside(&work, is_beneath_work);
    move_inside(&work, is_in_lockstep);
    move_inside(&work, waits_for_peer);
    each_item (struct squad, squad, work.squads) {
        each_element (const struct stint, stint, squad->stints) {
            if (stint->use == USE_INSIDE)
                mark_work_behind(stint);
        }
    }
    move_inside(&work, waits_for_busy_stage);
    each_item (struct squad, squad, work.squads) {
        each_element (struct stint, stint, squad->stints)
            stint->use = stint->use ?: USE_FOR_WORK;
    }
    return work;
}

void work_clear(struct work *work)
{
    g_ptr_array_unref(work->squads);
}
