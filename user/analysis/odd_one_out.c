/*
 * Finds the few among peers that are somewhere else than the rest.
 *
 * Peers are the ranks of a job, or processes of one program that are equally far from its first
 * one, or threads of a process that began in the same function. So a master is no peer of its
 * workers, nor a main thread of its pool. Peers are compared by their place: the frames of the
 * program's own code.
 *
 * Peers that work in step, such as ranks, should all be in one place when any has waited for long.
 * A server's workers are in different places all day, so there the rule is much stricter.
 */
#include "analysis/detector.h"
#include "analysis/snapshot_parts.h"
#include "report/roster.h"
#include "util/notes.h"

#define MAX_LEADS          3 /* among processes, and as many among threads */
#define FEWEST_IN_MAJORITY 3
#define MAX_GENERATIONS    64

/* Calls in which a server waits for its next request. */
#define SERVING_ROLES (ROLE_MAY_AWAIT_REQUEST | ROLE_TAKES_FROM_QUEUE | ROLE_RUNS_TASKS)

struct comparison {
    const struct scene *scene;
    GHashTable *launchers; /* processes with a rank whose children have other ranks */
    bool of_threads;
    guint leads_left;
};

static const struct report_process *process_of(const struct comparison *comparison,
                                               const struct member *member)
{
    return roster_find(comparison->scene->roster, member->thread->host, member->thread->pid);
}

static const struct report_process *parent_of(const struct comparison *comparison,
                                              const struct report_process *process)
{
    return roster_find(comparison->scene->roster, process->host, process->parent);
}

/* A rank's children, such as data loaders, inherit its variable. So may the launcher, from srun. */
static bool is_rank(const struct comparison *comparison, const struct report_process *process)
{
    if (!process || !process->rank || g_hash_table_contains(comparison->launchers, process))
        return false;

    const struct report_process *parent = parent_of(comparison, process);

    return !parent || parent->rank != process->rank || parent->command != process->command ||
           g_hash_table_contains(comparison->launchers, parent);
}

static guint generation_of(const struct comparison *comparison,
                           const struct report_process *process)
{
    guint generation = 0;

    while ((process = parent_of(comparison, process)) && generation < MAX_GENERATIONS)
        generation++;
    return generation;
}

/* Equal for peers; NULL for a thread that has none in this comparison. */
static char *peer_key(const struct comparison *comparison, const struct member *member)
{
    const struct snapshot_thread *thread = member->thread;
    const struct report_process *process = process_of(comparison, member);
    const struct frame *origin = origin_of(member->group->stack);

    if (!process || snapshot_thread_is_main(thread) == comparison->of_threads)
        return NULL;
    if (!comparison->of_threads && is_rank(comparison, process))
        return g_strdup_printf("ranks of %p", process->command);
    if (!origin)
        return NULL;
    if (!comparison->of_threads)
        return g_strdup_printf("%p %p %p %u", process->command, origin->function, origin->file,
                               generation_of(comparison, process));
    if (!origin->function)
        return NULL;
    return g_strdup_printf("%p %p %p", process, origin->function, origin->file);
}

static char *place_key(const struct snapshot_group *group)
{
    const struct stack *stack = group->stack;
    bool has_programs = stack_own_frame(stack, OWN_SURELY);
    bool is_moving = snapshot_is_on_processor(group);
    GString *key = g_string_new(NULL);

    for (size_t i = 0; stack && i < stack->depth; i++) {
        if (frame_is_own(&stack->frames[i], OWN_SURELY) || (!has_programs && !is_moving))
            key_add_frame(key, &stack->frames[i], i > 0 || !is_moving);
    }
    return g_string_free(key, false);
}

static bool is_in_collective(const GArray *place)
{
    return stack_find_role(first_member(place)->group->stack, ROLE_COLLECTIVE);
}

static bool is_serving(const GArray *place)
{
    return stack_find_role(first_member(place)->group->stack, SERVING_ROLES);
}

/* Whether most of these peers have stayed where they are. A collective call may poll, so spinning
 * counts. */
static bool is_stuck(const GArray *place)
{
    guint stuck = 0;

    each_element (const struct member, member, place) {
        stuck += may_have_waited_long(member->thread) || member->group->state == STATE_SPINNING;
    }
    return 2 * stuck > place->len;
}

/* The largest first; of two as large, the one that waits for the other. */
static int compare_places(const void *left, const void *right)
{
    const GArray *a = *(GArray *const *)left;
    const GArray *b = *(GArray *const *)right;

    if (a->len != b->len)
        return COMPARE(b->len, a->len);
    if (is_in_collective(a) != is_in_collective(b))
        return is_in_collective(a) ? -1 : 1;
    if (is_stuck(a) != is_stuck(b))
        return is_stuck(a) ? -1 : 1;
    return COMPARE(first_member(a)->thread->tid, first_member(b)->thread->tid);
}

/*
 * The leader of an idle pool holds its followers' lock, or waits at another line of their function.
 */
static bool is_idle_leader(const GArray *odd, const GArray *majority)
{
    const struct snapshot_group *group = first_member(odd)->group;
    const struct snapshot_group *followers = first_member(majority)->group;

    if (followers->is_waiting_for_work && followers->waits_for.type &&
        followers->waits_for.held_by->len > 0)
        return true;

    const struct frame *leading = stack_own_frame(group->stack, OWN_SURELY);
    const struct frame *following = stack_own_frame(followers->stack, OWN_SURELY);

    return group->is_waiting_for_work && leading && following &&
           leading->function == following->function;
}

/*
 * Of peers that may be a server's workers. One that took a job while the rest were idle already is
 * only working. One that the rest have come to wait for since is a straggler.
 */
static bool is_lone_straggler(const GPtrArray *places)
{
    const GArray *majority = places->pdata[0];
    const GArray *odd = places->pdata[1];
    uint64_t odd_ns = first_member(odd)->thread->blocked_ns;

    if (places->len > 2 || odd->len > 1 || majority->len < FEWEST_IN_MAJORITY || !is_stuck(odd) ||
        is_serving(majority) || is_serving(odd) || is_idle_leader(odd, majority))
        return false;
    each_element (const struct member, member, majority) {
        if (!member->thread->is_age_unknown && member->thread->blocked_ns <= odd_ns + odd_ns / 10)
            return true;
    }
    return false;
}

static bool deserves_lead(const GPtrArray *places, bool are_ranks)
{
    const GArray *majority = places->pdata[0];

    if (!is_stuck(majority))
        return false;
    /* A pool may park on a barrier while one of its workers waits for a client. */
    if (is_in_collective(majority))
        return are_ranks || !first_member(majority)->group->is_waiting_for_work ||
               !is_serving(places->pdata[1]);
    if (!are_ranks)
        return is_lone_straggler(places);
    if (is_serving(majority) && is_serving(places->pdata[1]))
        return false;
    return majority->len > 1 || is_stuck(places->pdata[1]);
}

/* Adds the peers of one place as a party, and tells where they are apart from `other`. */
static void add_party(const struct comparison *comparison, struct lead *lead, const GArray *place,
                      const GArray *other)
{
    const struct member *first = first_member(place);
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(int64_t));
    guint count;

    each_element (const struct member, member, place) {
        int64_t number =
            lead->is_of_ranks ? rank_number(process_of(comparison, member)) : member->thread->tid;

        g_array_append_val(numbers, number);
    }

    bool is_one_process = comparison->of_threads || place->len == 1;
    g_autofree char *process =
        is_one_process ? roster_name(comparison->scene->roster, first->thread) : NULL;
    g_autofree char *ranges = format_ranges(numbers, &count);
    g_autofree char *where = contrast_place(first->group, first_member(other)->group);

    lead_add_party(lead, (struct party){.id = first->thread->id,
                                        .process = process,
                                        .count = place->len,
                                        .numbers = ranges,
                                        .doing = where});
}

static void point_at(struct lead *lead, const GArray *place)
{
    each_element (const struct member, member, place) {
        if (member->thread->host == lead->host)
            g_array_append_val(lead->actors, member->thread->id);
    }
}

static void add_lead(struct comparison *comparison, const GArray *odd, const GArray *majority,
                     guint peers, bool are_ranks)
{
    struct lead *lead = leads_add(comparison->scene->leads, LEAD_KINDS, NULL);

    lead->is_of_ranks = are_ranks;
    lead->total = peers;
    add_party(comparison, lead, odd, majority);
    add_party(comparison, lead, majority, odd);
    lead->host = name_ref(first_member(odd)->thread->host);
    point_at(lead, odd);
    /* With no majority, either side may be the wrong one. */
    if (odd->len == majority->len)
        point_at(lead, majority);
    comparison->leads_left--;
}

static void compare_peers(struct comparison *comparison, const GArray *peers)
{
    bool are_ranks =
        !comparison->of_threads && is_rank(comparison, process_of(comparison, first_member(peers)));
    g_auto(Partition) places = partition_create(sizeof(struct member));

    each_element (const struct member, member, peers) {
        g_autofree char *key = place_key(member->group);

        partition_add(&places, key, member);
    }
    g_ptr_array_sort(places.parts, compare_places);
    if (places.parts->len > 1 && deserves_lead(places.parts, are_ranks)) {
        if (places.parts->len - 1 > comparison->leads_left)
            notes_add(comparison->scene->report->notes,
                      "More %s differ from their peers than the %d leads on that name.",
                      comparison->of_threads ? "threads" : "processes", MAX_LEADS);
        for (guint i = places.parts->len; i-- > 1 && comparison->leads_left > 0;)
            add_lead(comparison, places.parts->pdata[i], places.parts->pdata[0], peers->len,
                     are_ranks);
    }
}

static void compare_all(const struct scene *scene, bool of_threads)
{
    g_autoptr(GHashTable) launchers = roster_launchers(scene->roster);
    g_auto(Partition) peers = partition_create(sizeof(struct member));
    struct comparison comparison = {scene, launchers, of_threads, MAX_LEADS};

    each_item (const struct snapshot_group, group, scene->report->snapshot) {
        const struct snapshot_thread *last = NULL;
        g_autofree char *key = NULL;

        each_element (const struct snapshot_thread, thread, group->threads) {
            struct member member = {group, thread};

            /* One group's tasks in one process have the same key. */
            if (!last || !last->task || !thread->task || last->pid != thread->pid ||
                last->host != thread->host) {
                g_free(key);
                key = peer_key(&comparison, &member);
            }
            last = thread;
            if (key)
                partition_add(&peers, key, &member);
        }
    }
    each_item (const GArray, part, peers.parts)
        compare_peers(&comparison, part);
}

void detect_odd_processes(const struct scene *scene)
{
    compare_all(scene, false);
}

void detect_odd_threads(const struct scene *scene)
{
    compare_all(scene, true);
}
