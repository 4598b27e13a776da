#include "snapshot/surroundings.h"

#include "frames/roles.h"
#include "look/family.h"
#include "waits/idle/progress.h"
#include "waits/kernel/channels.h"

#define MAX_PROCESSES 1024

struct search {
    struct look *look;
    GHashTable *pids;
    GArray *pending; /* of int */
};

static bool is_target(const struct look *look, int pid)
{
    const GPtrArray *threads = look_threads_of(look, pid);

    return threads && ((const struct actor *)threads->pdata[0])->is_target;
}

static void add(struct search *search, int pid)
{
    if (is_target(search->look, pid) && search->pending->len < MAX_PROCESSES &&
        g_hash_table_add(search->pids, GINT_TO_POINTER(pid)))
        g_array_append_val(search->pending, pid);
}

static void add_waits(struct search *search, const struct thread *thread)
{
    const struct wait *wait = &thread->actor.wait;

    if (search->look->now_ns < progress_last_ns(thread) + LONG_WAIT_NS)
        return;

    g_autoptr(GArray) channels = channels_read(search->look, thread);

    for (guint i = 0; wait->holders && i < wait->holders->len; i++) {
        const struct thread *holder =
            look_thread(search->look, g_array_index(wait->holders, struct holder, i).tid);

        if (holder)
            add(search, holder->actor.pid);
    }
    each_element (const struct channel, channel, channels) {
        each_element (const struct channel_peer, peer, channel->peers)
            add(search, peer->pid);
    }
}

static void add_children(struct search *search, int parent)
{
    struct system *system = search->look->system;
    g_autoptr(GArray) threads = system->threads_of(system, parent);

    each_element (const int, tid, threads) {
        g_autoptr(GArray) children = system->children_of(system, *tid);

        each_element (const int, child, children)
            add(search, *child);
    }
}

GHashTable *surroundings_of(struct look *look, const struct hang_sign *sign)
{
    if (sign->kind == SIGN_COMMAND)
        return NULL;

    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(int));
    struct search search = {look, g_hash_table_new(NULL, NULL), pending};
    int parent = look->system->status_of(look->system, sign->pid).parent;

    add(&search, sign->pid);
    if (sign->backlog) {
        each_value (void, pid, sign->backlog->owners)
            add(&search, GPOINTER_TO_INT(pid));
    } else {
        add_children(&search, parent);
        add(&search, parent);
    }
    for (guint i = 0, family = pending->len; i < pending->len; i++) {
        int pid = g_array_index(pending, int, i);

        if (i < family)
            add_children(&search, pid);
        each_item (const struct thread, thread, look_threads_of(look, pid))
            add_waits(&search, thread);
    }
    return search.pids;
}

GArray *surroundings_children_of(struct look *look, int parent)
{
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    struct search search = {look, pids, g_array_new(false, false, sizeof(int))};

    add_children(&search, parent);
    return search.pending;
}

void surroundings_add_siblings(struct look *look, int pid, GHashTable *pids)
{
    struct system *system = look->system;
    g_autoptr(GArray) siblings = system->children_of(system, system->status_of(system, pid).parent);
    g_autofree char *own = system->name_of ? system->name_of(system, pid) : NULL;

    each_element (const int, sibling, siblings) {
        g_autofree char *name = own ? system->name_of(system, *sibling) : NULL;

        if (!is_target(look, *sibling) && g_strcmp0(name, own) == 0)
            g_hash_table_add(pids, GINT_TO_POINTER(*sibling));
    }
}

/*
 * A hash of the callers of the outermost call that may wait for peers or a GPU; 0 if there is none.
 */
static uint64_t find_spin_site(const struct stack *stack)
{
    uint64_t site = 1;

    for (size_t i = stack->depth; i-- > 0;) {
        const struct frame *frame = &stack->frames[i];

        if (frame->roles & (ROLE_COLLECTIVE | ROLE_GPU_LIBRARY))
            return site ?: 1;
        site = (site * 31 + frame->offset) * 31 + frame->line;
    }
    return 0;
}

void surroundings_follow_spin(struct look *look, struct thread *thread)
{
    g_autoptr(Trace) trace = look_fresh_trace(look, thread);
    const struct stack *stack = trace ? families_read_stack(look, thread, trace) : NULL;

    if (!stack)
        return;

    uint64_t site = find_spin_site(stack);

    if (site != thread->headway.spin_site)
        thread->headway.spin_since_ns = look->now_ns;
    thread->headway.spin_site = site;
    stack_unref(stack);
}

static bool has_collective_frame(const struct trace *trace)
{
    for (size_t i = 0; trace && i < trace->depth; i++) {
        struct frame_names names = {.function = trace_function(trace, i), .module = ""};

        if (frame_roles_of(names) & ROLE_COLLECTIVE)
            return true;
    }
    return false;
}

bool surroundings_show_collective(struct look *look, struct thread *main)
{
    struct headway *headway = &main->headway;

    /* The library of any rank has threads of its own. */
    if (look_threads_of(look, main->actor.pid)->len < 2 || main->state.run == RUN_STATE_RUNNING)
        return false;
    if (headway->examined_ns <= progress_last_ns(main)) {
        headway->examined_ns = look->now_ns;
        headway->is_in_collective = has_collective_frame(look_trace(main));
    }
    return headway->is_in_collective;
}
