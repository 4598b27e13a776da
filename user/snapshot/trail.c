#include "snapshot/trail.h"

#include <sys/syscall.h>

#include "look/family.h"
#include "util/syscall_names.h"
#include "waits/kernel/activity.h"

#define MIN_SAMPLES      4
#define MIN_NEW_CHILDREN 2
#define MIN_PAST_WAKES   6
#define BUSY_ONE_PART_IN                                                                           \
    5 /* a thread that uses this share of a processor is busy, sleeps or not                       \
       */

/* Less than this share may be no more than the timeouts of a thread that never gets its turn. */
#define TURNS_ONE_PART_IN 50

struct trail {
    struct look *look;
    int pid;
    int tid;
    uint64_t start_ns;
    struct thread_usage at_start;
    GPtrArray *stacks;
    GHashTable *children; /* every pid that it has had since the start */
    guint first_children;
    char child_name[TASK_NAME_BYTES]; /* empty until a new child is seen to run a program */
    uint64_t switches;                /* at the last sample */
    guint samples;
    guint running; /* this and the next three count samples */
    guint queued;
    guint napping;
    guint reaping;
};

static bool is_in(const struct thread *thread, const char *const *calls)
{
    const char *name =
        thread->state.syscall == NO_SYSCALL ? NULL : syscall_name(thread->state.syscall);

    return name && g_strv_contains(calls, name);
}

#define IS_IN(thread, ...) is_in(thread, (const char *const[]){__VA_ARGS__, NULL})

/* A sleep with a timeout, and with no descriptor that could bring work. */
static bool is_napping(const struct thread *thread)
{
    if (thread->state.futex_word)
        return thread_argument(thread, 3) != 0;
    if (IS_IN(thread, "select", "pselect6"))
        return (int)thread_argument(thread, 0) == 0 && thread_argument(thread, 4) != 0;
    if (IS_IN(thread, "poll", "ppoll"))
        return (int)thread_argument(thread, 1) == 0 && (int)thread_argument(thread, 2) != -1 &&
               thread_argument(thread, 2) != 0;
    return IS_IN(thread, "nanosleep", "clock_nanosleep");
}

static bool is_reaping(const struct thread *thread)
{
    return IS_IN(thread, "wait4", "waitid");
}

/*
 * A runtime's threads wait for their turn in short timeouts, which are no polling of the program's.
 */
static bool awaits_turn(const struct look *look, const struct thread *thread)
{
    struct address_range words;

    each_item (const struct wait_family, family, look->families) {
        if (thread->state.futex_word && family->find_retried_words &&
            family->find_retried_words(thread->process, &words) &&
            thread->state.futex_word - words.start < words.bytes)
            return true;
    }
    return false;
}

bool trail_takes_turns(const struct look *look, const struct thread *thread)
{
    return thread->actor.wait.waited_ns < LONG_WAIT_NS && awaits_turn(look, thread);
}

bool trail_may_poll(const struct look *look, const struct thread *thread)
{
    const struct wait *wait = &thread->actor.wait;

    /* A chain goes on through a wait that has a holder. */
    return thread->state.run <= RUN_STATE_ASLEEP && is_napping(thread) &&
           (!wait->type || wait->holders->len == 0) &&
           look->now_ns - thread->still_since_ns < LONG_WAIT_NS;
}

static bool read_usage(const struct look *look, const struct thread *thread,
                       struct thread_usage *usage)
{
    return look->source->read_usage(look->source, thread->actor.pid, thread->actor.tid, usage);
}

/* A loop that sleeps a second starts only one child while we sample, so its past has to tell. */
static bool has_woken_often(uint64_t wakes, uint64_t age_ns)
{
    return wakes >= MIN_PAST_WAKES && age_ns / wakes < 2 * LONG_WAIT_NS;
}

bool trail_may_respawn(const struct look *look, const struct thread *thread)
{
    struct system *system = look->system;
    uint64_t limit_ns = LONG_WAIT_NS / MIN_NEW_CHILDREN;
    struct thread_usage usage;

    if (thread->state.run != RUN_STATE_ASLEEP || (!is_reaping(thread) && !IS_IN(thread, "read")) ||
        look->now_ns - thread->still_since_ns >= LONG_WAIT_NS)
        return false;

    if (read_usage(look, thread, &usage) && has_woken_often(usage.sleeps, usage.age_ns))
        limit_ns = LONG_WAIT_NS;

    g_autoptr(GArray) children = system->children_of(system, thread->actor.tid);
    int youngest = children->len > 0 ? g_array_index(children, int, children->len - 1) : 0;

    /* A parent may read each child's output before it collects the child. */
    if (!youngest)
        return is_reaping(thread);
    return !look->source->read_usage(look->source, youngest, youngest, &usage) ||
           usage.age_ns < limit_ns;
}

/* A child has its parent's name until it calls exec. */
static void note_program(struct trail *trail, int child)
{
    struct source *source = trail->look->source;
    struct thread_usage usage;

    if (!*trail->child_name && source->read_usage(source, child, child, &usage) &&
        strcmp(usage.name, trail->at_start.name) != 0)
        g_strlcpy(trail->child_name, usage.name, sizeof trail->child_name);
}

static void note_children(struct trail *trail)
{
    struct system *system = trail->look->system;
    g_autoptr(GArray) children = system->children_of(system, trail->tid);

    each_element (const int, child, children) {
        if (g_hash_table_add(trail->children, GINT_TO_POINTER(*child)) && trail->samples > 0)
            note_program(trail, *child);
    }
}

struct trail *trail_create(struct look *look, const struct thread *thread)
{
    struct trail trail = {
        .look = look, .pid = thread->actor.pid, .tid = thread->actor.tid, .start_ns = now_ns()};

    if (!read_usage(look, thread, &trail.at_start))
        return NULL;
    trail.stacks = g_ptr_array_new_with_free_func((GDestroyNotify)stack_unref);
    trail.children = g_hash_table_new(NULL, NULL);
    note_children(&trail);
    trail.first_children = g_hash_table_size(trail.children);
    return g_memdup2(&trail, sizeof trail);
}

void trail_destroy(struct trail *trail)
{
    g_ptr_array_unref(trail->stacks);
    g_hash_table_unref(trail->children);
    g_free(trail);
}

static bool has_function(const struct stack *stack, const struct frame *wanted)
{
    for (size_t i = 0; i < stack->depth; i++) {
        if (stack->frames[i].function == wanted->function &&
            stack->frames[i].module == wanted->module)
            return true;
    }
    return false;
}

static bool is_own_function(const struct frame *frame, enum own_certainty certainty)
{
    return frame->function && !(frame->flags & FRAME_GAP) && frame_is_own(frame, certainty);
}

/* Those of `stacks` that have the function of `frame`. They are borrowed. */
static GPtrArray *select_stacks(const GPtrArray *stacks, const struct frame *frame)
{
    GPtrArray *selected = g_ptr_array_new();

    each_item (const struct stack, stack, stacks) {
        if (has_function(stack, frame))
            g_ptr_array_add(selected, (void *)stack);
    }
    return selected;
}

/*
 * An interpreter's frames are read while they change, so a few stacks lose their outer ones. This
 * gives the stacks that reach the outermost function that most of them have, or NULL.
 */
static GPtrArray *select_whole(const GPtrArray *stacks, enum own_certainty certainty)
{
    const struct frame *tried = NULL;

    each_item (const struct stack, stack, stacks) {
        size_t depth = stack_useful_depth(stack);

        while (depth > 0 && !is_own_function(&stack->frames[depth - 1], certainty))
            depth--;
        if (depth == 0 || (tried && tried->function == stack->frames[depth - 1].function))
            continue;
        tried = &stack->frames[depth - 1];

        g_autoptr(GPtrArray) whole = select_stacks(stacks, tried);

        if (whole->len >= 2 && 4 * whole->len >= 3 * stacks->len)
            return g_steal_pointer(&whole);
    }
    return NULL;
}

/* The innermost function of the program's own that all whole stacks have, or NULL. */
static name_t find_common_function(const GPtrArray *stacks, enum own_certainty certainty)
{
    g_autoptr(GPtrArray) whole = select_whole(stacks, certainty);
    const struct stack *first = whole ? whole->pdata[0] : NULL;

    for (size_t i = 0; first && i < first->depth; i++) {
        if (!is_own_function(&first->frames[i], certainty))
            continue;

        g_autoptr(GPtrArray) sharing = select_stacks(whole, &first->frames[i]);

        if (sharing->len == whole->len)
            return first->frames[i].function;
    }
    return NULL;
}

static enum motion_kind judge(const struct trail *trail, const struct motion *motion)
{
    bool is_habit = motion->children > 0 && has_woken_often(motion->total_wakes, motion->age_ns);

    /* A loop that reads each child's output may never be caught while it collects one. */
    bool is_stream = motion->children >= MIN_NEW_CHILDREN && 2 * motion->children > trail->samples;

    if (is_stream || (trail->reaping > 0 && (motion->children >= MIN_NEW_CHILDREN || is_habit)))
        return MOTION_RESPAWNS;
    /* On a crowded machine a thread may always want a processor, and seldom get one. */
    if (motion->cpu_ns * BUSY_ONE_PART_IN >= motion->sampled_ns ||
        (2 * trail->running > trail->samples && (!trail->napping || !motion->wakes)))
        return MOTION_BUSY;
    if (!trail->napping && 2 * (trail->running + trail->queued) > trail->samples &&
        motion->cpu_ns * TURNS_ONE_PART_IN >= motion->sampled_ns)
        return MOTION_BUSY;
    if (motion->wakes > 0 && trail->napping > 0 &&
        trail->napping + trail->running + trail->queued == trail->samples)
        return MOTION_POLLS;
    return MOTION_UNKNOWN;
}

static void conclude(const struct trail *trail, struct motion *result)
{
    struct source *source = trail->look->source;
    struct thread_usage usage;

    if (trail->samples < MIN_SAMPLES || !source->read_usage(source, trail->pid, trail->tid, &usage))
        return;

    struct motion motion = {
        .sampled_ns = now_ns() - trail->start_ns,
        .cpu_ns = usage.cpu_ns - trail->at_start.cpu_ns,
        .bytes = usage.bytes - MIN(trail->at_start.bytes, usage.bytes),
        .wakes = usage.sleeps - trail->at_start.sleeps,
        .children = g_hash_table_size(trail->children) - trail->first_children,
        .age_ns = usage.age_ns,
        .total_cpu_ns = usage.cpu_ns,
        .total_wakes = usage.sleeps,
    };

    motion.kind = judge(trail, &motion);
    if (motion.kind == MOTION_UNKNOWN)
        return;
    motion.under = name_ref(find_common_function(trail->stacks, OWN_SURELY)
                                ?: find_common_function(trail->stacks, OWN_POSSIBLY));
    if (motion.kind == MOTION_RESPAWNS && *trail->child_name)
        motion.child = name_new(trail->child_name);
    *result = motion;
}

/* A sleeper's stack is read once for each sleep. An interpreter's frames need no native ones. */
static void add_stack(struct trail *trail, struct thread *present, struct trace *caught)
{
    bool has_moved = trail->stacks->len == 0 || present->state.switches != trail->switches;
    bool is_on_processor = present->state.run == RUN_STATE_RUNNING && !present->state.futex_word &&
                           !(present->state.flags & THREAD_PREEMPTED);

    trail->switches = present->state.switches;
    if (!caught && !has_moved && !is_on_processor)
        return;

    g_autoptr(Trace) fresh =
        caught || is_on_processor ? NULL : look_fresh_trace(trail->look, present);
    const struct stack *stack = families_read_stack(trail->look, present, caught ?: fresh);

    if (stack)
        g_ptr_array_add(trail->stacks, (void *)stack);
}

bool trail_add_sample(struct trail *trail, struct thread *present, struct trace *caught,
                      struct motion *motion)
{
    bool is_running = present->state.run == RUN_STATE_RUNNING && !present->state.futex_word;
    bool is_queued = awaits_turn(trail->look, present);
    bool naps = !is_running && !is_queued && is_napping(present);

    if (!is_running && !naps && activity_is_waiting_for_work(present)) {
        motion->kind = MOTION_SERVES;
        return false;
    }
    trail->samples++;
    trail->running += is_running;
    trail->queued += is_queued;
    trail->napping += naps;
    trail->reaping += !is_running && is_reaping(present);
    note_children(trail);
    add_stack(trail, present, caught);
    if (now_ns() - trail->start_ns < LONG_WAIT_NS)
        return true;
    conclude(trail, motion);
    return false;
}
