#include "waits/regions.h"

#include "process/tail_calls.h"

#define MAX_STEPS         30000
#define MAX_WRAPPER_DEPTH 5
#define MAX_ANSWERS       10000

struct walk {
    const struct process *process;
    struct image *image;
    const struct protocol *protocol;
    uint64_t lock; /* as the image counts addresses */
    int steps_left;
    GHashTable *summaries; /* a function's start to its enum action, plus one */
};

struct path {
    uint64_t address;
    enum region region;
    uint64_t constants[REGISTER_COUNT]; /* 0 where unknown */
};

/* What a call does to the lock. */
enum action {
    ACTION_NONE,
    ACTION_TAKES,
    ACTION_TAKES_THIS, /* whatever its argument */
    ACTION_RELEASES,
};

struct outcome {
    bool arrived;
    bool releases;
    enum region weakest; /* of the paths that arrived */
};

static struct outcome explore(struct walk *walk, uint64_t start, uint64_t goal, int depth);

static bool is_among(const char *name, const char *const names[2])
{
    return name && (g_strcmp0(name, names[0]) == 0 || g_strcmp0(name, names[1]) == 0);
}

/* A wrapper takes the lock if it returns holding it, and releases one that it did not take. */
static enum action summarise(struct walk *walk, uint64_t function, int depth)
{
    void *known = g_hash_table_lookup(walk->summaries, (void *)function);
    enum action action = ACTION_NONE;

    if (known || depth == MAX_WRAPPER_DEPTH)
        return known ? GPOINTER_TO_INT(known) - 1 : ACTION_NONE;
    g_hash_table_insert(walk->summaries, (void *)function, GINT_TO_POINTER(ACTION_NONE + 1));

    struct outcome outcome = explore(walk, function, 0, depth + 1);

    if (outcome.releases)
        action = ACTION_RELEASES;
    else if (outcome.arrived && outcome.weakest != REGION_NONE)
        action = outcome.weakest == REGION_OF_THIS_LOCK ? ACTION_TAKES_THIS : ACTION_TAKES;
    g_hash_table_insert(walk->summaries, (void *)function, GINT_TO_POINTER(action + 1));
    return action;
}

static void make_call(struct walk *walk, const struct destination *callee, struct path *path,
                      struct outcome *outcome, int depth)
{
    uint64_t argument = path->constants[REGISTER_ARGUMENT];
    bool takes = is_among(callee->name, walk->protocol->acquire);
    bool is_primitive = takes || is_among(callee->name, walk->protocol->release);
    enum action action = takes ? ACTION_TAKES : ACTION_RELEASES;

    if (is_primitive && argument && argument != walk->lock)
        return;
    if (!is_primitive)
        action =
            callee->image == walk->image ? summarise(walk, callee->address, depth) : ACTION_NONE;
    if (action == ACTION_RELEASES) {
        outcome->releases |= path->region == REGION_NONE;
        path->region = REGION_NONE;
    } else if (action != ACTION_NONE) {
        bool certain = action == ACTION_TAKES_THIS || argument == walk->lock;

        path->region = MAX(path->region, certain ? REGION_OF_THIS_LOCK : REGION_OF_SOME_LOCK);
    }
}

static void track_constants(struct path *path, const struct instruction *step)
{
    uint64_t base = step->read == NO_REGISTER ? 0 : path->constants[step->read];
    bool is_known = step->effect == EFFECT_SET && (step->read == NO_REGISTER || base);

    if (step->written != NO_REGISTER && step->effect != EFFECT_NONE)
        path->constants[step->written] = is_known ? base + step->constant : 0;
    for (int i = 0; step->flow == FLOW_CALL && i < REGISTER_COUNT; i++)
        path->constants[i] = code_register_is_preserved(i) ? path->constants[i] : 0;
}

static void arrive(struct outcome *outcome, const struct path *path)
{
    outcome->weakest = outcome->arrived ? MIN(outcome->weakest, path->region) : path->region;
    outcome->arrived = true;
}

/* Follows every path from `start` to the instruction that covers `goal`, or to a return if 0. */
static struct outcome explore(struct walk *walk, uint64_t start, uint64_t goal, int depth)
{
    g_autoptr(GArray) paths = g_array_new(false, false, sizeof(struct path));
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    struct path path = {.address = start};
    struct outcome outcome = {0};
    struct symbol function = {0};
    struct destination callee;
    struct instruction step;

    image_function_at(walk->image, start, &function);
    for (g_array_append_val(paths, path); paths->len > 0 && walk->steps_left-- > 0;) {
        path = g_array_index(paths, struct path, paths->len - 1);
        g_array_set_size(paths, paths->len - 1);
        if (!g_hash_table_add(visited, (void *)(path.address << 2 | path.region)) ||
            !code_decode(walk->image, path.address, &step))
            continue;

        bool leaves = step.flow != FLOW_CALL && step.target - start >= function.size;
        bool calls = (step.flow == FLOW_CALL || leaves) &&
                     find_destination(walk->process, walk->image, &step, NULL, &callee);
        struct path after = path;

        if (goal - step.address < step.next - step.address)
            arrive(&outcome, &path);
        if (calls)
            make_call(walk, &callee, &after, &outcome, depth);
        if (!goal && (step.flow == FLOW_RETURN || (calls && step.flow == FLOW_JUMP)))
            arrive(&outcome, &after);
        path = step.flow == FLOW_CALL ? after : path;
        track_constants(&path, &step);
        path.address = step.target;
        if (step.target && step.flow != FLOW_CALL && !leaves)
            g_array_append_val(paths, path);
        path.address = step.next;
        if (step.flow != FLOW_JUMP && step.flow != FLOW_RETURN && step.flow != FLOW_TRAP &&
            step.next - start < function.size)
            g_array_append_val(paths, path);
    }
    return outcome;
}

static enum region read_region(const struct process *process, const struct trace_frame *frame,
                               const struct protocol *protocol, uint64_t lock)
{
    const struct site *site = frame->site;
    uint64_t bias = frame->pc - (site->kind == SITE_RETURN) - site->address;
    g_autoptr(GHashTable) summaries = g_hash_table_new(NULL, NULL);
    struct walk walk = {process, site->image, protocol, lock - bias, MAX_STEPS, summaries};
    struct outcome outcome = explore(&walk, site->function.start, site->address, 0);

    return outcome.arrived && walk.steps_left > 0 ? outcome.weakest : REGION_NONE;
}

enum region region_of(struct process *process, const struct trace_frame *frame,
                      const struct protocol *protocol, uint64_t lock)
{
    if (!frame->pc || !frame->site || frame->site->function.size == 0 ||
        (image_libc(frame->site->image) != LIBC_NONE && !image_is_static(frame->site->image)))
        return REGION_NONE;

    GHashTable *answers = g_datalist_get_data(&process->attachments, "regions");
    g_autofree char *question =
        g_strdup_printf("%" PRIx64 " %" PRIx64 " %u", frame->pc, lock, process->modules_version);
    void *answer;

    if (!answers || g_hash_table_size(answers) >= MAX_ANSWERS) {
        answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_datalist_set_data_full(&process->attachments, "regions", answers,
                                 (GDestroyNotify)g_hash_table_unref);
    }
    if (!g_hash_table_lookup_extended(answers, question, NULL, &answer)) {
        answer = GINT_TO_POINTER(read_region(process, frame, protocol, lock));
        g_hash_table_insert(answers, g_steal_pointer(&question), answer);
    }
    return GPOINTER_TO_INT(answer);
}
