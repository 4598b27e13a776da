/*
 * A follower and its leader run the same loop: take the lock, wait for work, release, do the work.
 * So the waiter's code leads on to the call that the leader is in, with no release on the way. A
 * worker that waits for a lock inside its work fails that test, however idle its peers are.
 *
 * Some waits are for work wherever they are made, as accept() is. Others, such as a condition
 * variable, may be for the reply to a request, and count only when the loop itself makes them.
 */
#include "waits/idle/leaders.h"

#include <sys/syscall.h>

#include "code/paths.h"
#include "look/explain.h"
#include "look/family.h"
#include "util/syscall_names.h"
#include "waits/kernel/descriptors.h"
#include "waits/libraries/bare_locks.h"

#define MAX_STEPS         2000
#define MAX_FRAMES        12
#define MAX_CANDIDATES    256
#define MAX_KNOWN_STACKS  256
#define MAX_RELEASE_BYTES 256 /* a larger function may take and release locks of its own */

enum purpose {
    PURPOSE_OTHER,
    PURPOSE_MAYBE_WORK,
    PURPOSE_QUEUE, /* the queue may be a pool of connections, if it lies deep inside the work */
    PURPOSE_WORK,
};

struct meaning {
    const char *pattern;
    enum purpose purpose;
};

static const struct meaning by_syscall[] = {
    {"accept*", PURPOSE_WORK},          {"epoll_*wait*", PURPOSE_WORK},
    {"rt_sigtimedwait", PURPOSE_WORK},  {"msgrcv", PURPOSE_QUEUE},
    {"mq_timedreceive", PURPOSE_QUEUE}, {0},
};

static const struct meaning by_wait_type[] = {
    {"queue", PURPOSE_QUEUE},
    {"idle", PURPOSE_QUEUE},
    {"cond*", PURPOSE_MAYBE_WORK},
    {"semaphore", PURPOSE_MAYBE_WORK},
    {"park", PURPOSE_MAYBE_WORK},
    {"futex", PURPOSE_MAYBE_WORK},
    {"Object.wait", PURPOSE_MAYBE_WORK},
    {0},
};

static const char *const releasing_functions[] = {"*nlock*", "*drop_in_place*Guard*",
                                                  "_ZNSt*lock*D?Ev", "__aarch64_swp*_rel"};

static enum purpose look_up(const struct meaning *meaning, const char *name)
{
    while (meaning->pattern && !(name && pattern_matches(meaning->pattern, name)))
        meaning++;
    return meaning->purpose;
}

/* The purpose of a wait in a futex or in poll(), by the library's function that makes it. */
static enum purpose purpose_by_roles(uint64_t roles)
{
    if (roles & ROLE_ACCEPTS)
        return PURPOSE_WORK;
    return roles & ROLE_TAKES_FROM_QUEUE ? PURPOSE_QUEUE : PURPOSE_OTHER;
}

/* A connection's peer or a file may be slow, but a pipe, a terminal or a datagram brings jobs. */
static bool reads_jobs(struct look *look, const struct thread *thread)
{
    struct system *system = look->system;
    int tid = thread->actor.tid;
    g_autofree char *path = system->path_of(system, tid, (int)thread_argument(thread, 0));
    struct socket_facts facts;
    uint64_t inode;

    if (path && sscanf(path, "socket:[%" SCNu64, &inode) == 1)
        return system->find_socket && system->find_socket(system, tid, inode, &facts) &&
               !facts.is_open_stream;
    return path && (g_str_has_prefix(path, "pipe:") || g_str_has_prefix(path, "/dev/pts/"));
}

/* Without descriptors, poll() and select() are ways to sleep. */
static enum purpose purpose_of_call(struct look *look, struct thread *thread)
{
    const char *call = syscall_name(thread->state.syscall) ?: "";
    const struct wait *wait = &thread->actor.wait;

    if (thread->state.run != RUN_STATE_ASLEEP || thread->state.flags & THREAD_UNINTERRUPTIBLE)
        return PURPOSE_OTHER;
    if (thread->state.syscall == SYS_futex) {
        look_explain(look, thread);
        return wait->type && wait->type->class == WAIT_IDLE
                   ? look_up(by_wait_type, wait->type->name)
                   : PURPOSE_OTHER;
    }
    if ((g_str_has_suffix(call, "poll") && thread_argument(thread, 1) > 0) ||
        (strstr(call, "select") && thread_argument(thread, 0) > 0) ||
        (descriptors_direction_of(thread) == DIRECTION_READ && reads_jobs(look, thread)))
        return PURPOSE_MAYBE_WORK;
    return look_up(by_syscall, call);
}

/*
 * Returns a list of const struct frame, innermost first: the frames of an interpreter or of
 * generated code.
 */
static GPtrArray *language_frames_of(struct look *look, struct thread *thread)
{
    GPtrArray *frames = g_ptr_array_new();
    struct trace *trace = thread->trace;

    if (!trace->has_interpreted)
        families_annotate(look, thread, trace);
    for (size_t i = 0; i <= trace->depth; i++) {
        const struct stack *stack = i < trace->depth ? trace->frames[i].generated : trace->beyond;

        for (size_t j = 0; stack && j < stack->depth; j++) {
            if (frame_is_of_language(&stack->frames[j]))
                g_ptr_array_add(frames, (void *)&stack->frames[j]);
        }
    }
    return frames;
}

static enum purpose purpose_of(struct look *look, struct thread *thread)
{
    enum purpose purpose = purpose_of_call(look, thread);

    if (purpose == PURPOSE_OTHER || !look_trace(thread))
        return PURPOSE_OTHER;

    g_autoptr(GPtrArray) frames = language_frames_of(look, thread);

    each_item (const struct frame, frame, frames) {
        if (frame_is_own(frame, OWN_SURELY))
            break;
        purpose = MAX(purpose, purpose_by_roles(frame->roles));
    }
    for (size_t i = 0; frames->len == 0 && i < MIN(thread->trace->depth, MAX_FRAMES); i++) {
        const char *function = trace_function(thread->trace, i);

        if (strstr(function, "::"))
            purpose =
                MAX(purpose,
                    purpose_by_roles(frame_roles_of((struct frame_names){.function = function})));
    }
    return purpose;
}

/* ---- Interpreted and generated code, by its lines ---- */

static GPtrArray *own_frames_of(struct look *look, struct thread *thread)
{
    GPtrArray *frames = language_frames_of(look, thread);

    for (guint i = frames->len; i-- > 0;) {
        if (!frame_is_own(frames->pdata[i], OWN_SURELY))
            g_ptr_array_remove_index(frames, i);
    }
    return frames;
}

/* How many functions lie between the thread's start and this frame. A lambda only passes on. */
static guint count_callers(const GPtrArray *frames, guint index)
{
    guint count = 0;

    while (++index < frames->len)
        count += !strstr(((const struct frame *)frames->pdata[index])->function, "ambda");
    return count;
}

static bool follows_by_lines(const GPtrArray *waiter, const GPtrArray *leader, enum purpose purpose)
{
    for (guint i = 0; i < MIN(waiter->len, MAX_FRAMES); i++) {
        for (guint j = 0; j < MIN(leader->len, MAX_FRAMES); j++) {
            const struct frame *waits = waiter->pdata[i];
            const struct frame *leads = leader->pdata[j];

            if (waits->function != leads->function || waits->file != leads->file)
                continue;
            if (waits->line > leads->line || (waits->line == leads->line && i > 0 && j > 0))
                return false;
            return purpose == PURPOSE_WORK ||
                   MIN(count_callers(waiter, i), count_callers(leader, j)) <=
                       (purpose == PURPOSE_QUEUE ? 1 : 0);
        }
    }
    return false;
}

/* ---- Native code, by its paths ---- */

struct way_on {
    const struct trace *trace;
    GHashTable *calls;
    bool enters; /* a hand-written lock's release may be a function of any name */
};

/* Processes that share a program share its images, wherever they map them. */
static void *key_of_call(const struct image *image, uint64_t return_address)
{
    return (void *)((uint64_t)image * 0x9e3779b97f4a7c15ULL ^ return_address);
}

/* A futex lock is released by swapping 0 in. A path is marked once it has swapped to take it. */
static bool releases(struct path_step *step)
{
    int swapped_in = step->instruction.swapped_in;

    for (size_t i = 0; step->calls && i < G_N_ELEMENTS(releasing_functions); i++) {
        if (pattern_matches(releasing_functions[i], step->callee))
            return true;
    }
    if (swapped_in == NO_REGISTER)
        return false;

    struct path_value value = step->registers[swapped_in];
    bool has_taken = step->mark;

    step->mark = 1;
    if (value.knowledge == KNOWN_AS_CONSTANT)
        return value.number == 0;
    /* Queues compare and swap values that they compute. A plain swap overwrites its register. */
    return has_taken && step->instruction.writes & REGISTER_BIT(swapped_in);
}

static bool calls_small_function(const struct path_step *step)
{
    struct symbol callee;

    return step->can_enter && image_function_at(step->image, step->instruction.target, &callee) &&
           callee.size <= MAX_RELEASE_BYTES;
}

static enum path_turn collect_call(struct path_step *step, void *context)
{
    struct way_on *way = context;

    if (releases(step) || path_is_call_of(step, way->trace))
        return PATH_STOP;
    if (step->calls)
        g_hash_table_add(way->calls, key_of_call(step->image, step->instruction.next));
    return way->enters && calls_small_function(step) ? PATH_ENTER : PATH_GO_ON;
}

/* The calls that the waiter may make while it has the lock. All with its stack share the answer. */
static GHashTable *calls_under_lock(const struct thread *waiter)
{
    const struct trace *trace = waiter->trace;
    GData **attachments = &waiter->process->attachments;
    GHashTable *known = g_datalist_get_data(attachments, "calls under locks");
    uint64_t key = waiter->process->modules_version;

    if (!known || g_hash_table_size(known) >= MAX_KNOWN_STACKS) {
        known = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
        g_datalist_set_data_full(attachments, "calls under locks", known,
                                 (GDestroyNotify)g_hash_table_unref);
    }
    for (size_t i = 0; i < MIN(trace->depth, MAX_FRAMES); i++)
        key = key * 1000003 + trace->frames[i].pc;

    struct way_on way = {trace, g_hash_table_lookup(known, (void *)key),
                         bare_lock_is_guess(waiter->actor.wait.type)};

    if (!way.calls) {
        /* In a static program, every kind of wait passes through the innermost function. */
        size_t first = MAX(path_skip_libc(trace), 1);

        way.calls = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(known, (void *)key, way.calls);
        paths_search(&(struct path_search){waiter->process, trace, NULL, first, MAX_FRAMES / 2, 0,
                                           MAX_STEPS, collect_call, &way});
    }
    return way.calls;
}

static enum path_turn seek_call_of(struct path_step *step, void *trace)
{
    return path_is_call_of(step, trace) ? PATH_FOUND : PATH_GO_ON;
}

struct loop_query {
    const struct thread *leader;
    size_t frame;
    const struct thread *waiter;
};

/* Whether the leader's function comes round to the call that the waiter is making. */
static int has_loop(void *context)
{
    const struct loop_query *query = context;

    return paths_search(&(struct path_search){query->leader->process, query->leader->trace, NULL,
                                              query->frame, 1, 0, MAX_STEPS, seek_call_of,
                                              query->waiter->trace}) == PATHS_FOUND;
}

static bool follows_by_paths(struct look *look, const struct thread *waiter,
                             const struct thread *leader, enum purpose purpose)
{
    GHashTable *calls = calls_under_lock(waiter);

    for (size_t i = 0; i < MIN(leader->trace->depth, MAX_FRAMES); i++) {
        const struct site *site = leader->trace->frames[i].site;

        if (!site || !g_hash_table_contains(calls, key_of_call(site->image, site->address + 1)))
            continue;

        g_autofree char *question = g_strdup_printf("loop %d %p", leader->actor.tid, calls);

        return purpose >= PURPOSE_QUEUE ||
               look_remember(look, question, has_loop, &(struct loop_query){leader, i, waiter});
    }
    return false;
}

struct purpose_query {
    struct look *look;
    struct thread *thread;
};

static int find_purpose(void *context)
{
    const struct purpose_query *query = context;

    return purpose_of(query->look, query->thread);
}

static bool follows(struct look *look, struct thread *waiter, struct thread *leader)
{
    g_autofree char *question = g_strdup_printf("purpose %d", leader->actor.tid);
    enum purpose purpose =
        look_remember(look, question, find_purpose, &(struct purpose_query){look, leader});

    if (purpose == PURPOSE_OTHER || !look_trace(waiter))
        return false;

    g_autoptr(GPtrArray) waiting = own_frames_of(look, waiter);
    g_autoptr(GPtrArray) leading = own_frames_of(look, leader);

    return waiting->len > 0 ? follows_by_lines(waiting, leading, purpose)
                            : follows_by_paths(look, waiter, leader, purpose);
}

struct leader_query {
    struct look *look;
    struct thread *waiter;
};

/* The tid of a thread in the waiter's process that it follows, or 0. */
static int find_unnamed_leader(void *context)
{
    const struct leader_query *query = context;
    guint tried = 0;

    each_item (struct thread, thread, look_threads_of(query->look, query->waiter->actor.pid)) {
        const struct wait_type *type = thread->actor.wait.type;

        if (type && type->class == WAIT_LOCK)
            continue;
        if (tried++ == MAX_CANDIDATES)
            break;
        if (follows(query->look, query->waiter, thread))
            return thread->actor.tid;
    }
    return 0;
}

bool leader_is_followed_by(struct look *look, struct thread *waiter)
{
    const struct wait *wait = &waiter->actor.wait;

    each_element (const struct holder, holder, wait->holders) {
        struct thread *leader = look_thread_of(look, holder->id);

        if (leader && follows(look, waiter, leader))
            return true;
    }
    if (wait->holders->len > 0 || wait->gone_holder || !look_trace(waiter))
        return false;

    /* Waiters at one depth for one lock share the search, and each is then checked by itself. */
    g_autofree char *question = g_strdup_printf("leader %" PRIx64 " %" PRIx64 " %zu", wait->scope,
                                                wait->address, waiter->trace->depth);
    struct thread *leader = look_thread(look, look_remember(look, question, find_unnamed_leader,
                                                            &(struct leader_query){look, waiter}));

    return leader && follows(look, waiter, leader);
}
