/*
 * The GIL as a lock with a holder. To the kernel it is a condition variable whose waiters time out
 * every few milliseconds, so their progress is the GIL's own count of switches.
 */
#include "runtimes/cpython/gil.h"

#include "runtimes/cpython/frames.h"

#define GIL_NAME    "GIL"
#define NOT_CREATED (-1)

/* struct _gil_runtime_state, the same in every version. A free-threaded build has a word first. */
struct gil_state {
    uint64_t interval_us;
    uint64_t last_holder; /* a PyThreadState */
    int32_t locked;
    uint64_t switches;
    char released[48]; /* the condition variable that is waited on for the GIL */
    char mutex[sizeof(pthread_mutex_t)];
    char switched[48]; /* and the one on which a thread that was made to yield sees it taken */
    char switch_mutex[sizeof(pthread_mutex_t)];
};

struct gil {
    uint64_t address;
    uint64_t switches;
    GHashTable *waiting_since; /* by tid, for those that have waited since the last switch */
};

static const struct wait_kind gil_kind = {{"gil", WAIT_LOCK}, NULL};

static void clear_gil(void *gil)
{
    g_hash_table_unref(((struct gil *)gil)->waiting_since);
}

/*
 * Returns a list of struct gil: those seen so far, which samples may need after the process has
 * gone.
 */
static GArray *known_gils(struct process *process)
{
    GArray *gils = g_datalist_get_data(&process->attachments, "gils");

    if (!gils) {
        gils = g_array_new(false, false, sizeof(struct gil));
        g_array_set_clear_func(gils, clear_gil);
        g_datalist_set_data_full(&process->attachments, "gils", gils,
                                 (GDestroyNotify)g_array_unref);
    }
    return gils;
}

static struct gil *gil_around(const GArray *gils, uint64_t address)
{
    each_element (struct gil, gil, gils) {
        if (address - gil->address < sizeof(struct gil_state))
            return gil;
    }
    return NULL;
}

/* An array of their addresses. Since 3.12, an interpreter may have a GIL of its own. */
static GArray *locate_gils(const struct cpython *python)
{
    const struct process *process = python->process;
    const struct cpython_layout *layout = &python->layout;
    GArray *addresses = g_array_new(false, false, sizeof(uint64_t));

    if (layout->runtime.gil)
        return g_array_append_vals(addresses, &(uint64_t){python->runtime + layout->runtime.gil},
                                   1);

    uint64_t interpreter = peek_word(process, python->runtime + layout->runtime.interpreters);

    for (int i = 0; interpreter && i < CPYTHON_MAX_INTERPRETERS; i++) {
        uint64_t address = peek_word(process, interpreter + layout->interpreter.gil);

        if (address && layout->is_free_threaded)
            address += sizeof(uint64_t);
        if (address)
            g_array_append_val(addresses, address);
        interpreter = peek_word(process, interpreter + layout->interpreter.next);
    }
    return addresses;
}

static const GArray *refresh_gils(const struct cpython *python)
{
    g_autoptr(GArray) addresses = locate_gils(python);
    GArray *gils = known_gils(python->process);

    /* The memory of an interpreter that has ended may become some other lock. */
    for (guint i = gils->len; addresses->len > 0 && i-- > 0;) {
        if (!array_has(addresses, g_array_index(gils, struct gil, i).address))
            g_array_remove_index(gils, i);
    }
    each_element (const uint64_t, address, addresses) {
        if (!gil_around(gils, *address))
            g_array_append_vals(gils, &(struct gil){*address, 0, g_hash_table_new(NULL, NULL)}, 1);
    }
    return gils;
}

bool cpython_gil_identify(struct cpython *python, const struct futex_call *call,
                          struct wait_object *object)
{
    const struct gil *gil = gil_around(refresh_gils(python), call->word);

    if (gil)
        *object = (struct wait_object){&gil_kind, gil->address, GIL_NAME};
    return gil;
}

struct claim {
    struct thread *holder; /* NULL if unknown */
    enum evidence evidence;
    bool sampled; /* its trace is from while it held the GIL */
};

/* Whether no other state of its interpreter names the same thread. */
static bool is_only_state(const struct process *process, const struct cpython_layout *layout,
                          uint64_t thread_state, uint64_t maker)
{
    static const uint16_t links[] = {CPYTHON_THREAD_PREVIOUS, CPYTHON_THREAD_NEXT};

    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        uint64_t other = peek_word(process, thread_state + links[i]);

        for (int steps = 0; other; other = peek_word(process, other + links[i])) {
            if (steps++ == CPYTHON_MAX_THREAD_STATES ||
                peek_word(process, other + layout->thread.thread_id) == maker)
                return false;
        }
    }
    return true;
}

/*
 * A thread state names the thread that made it, but a program may lend it to another. A sleeper,
 * which could close a cycle, is believed to be the holder only on further evidence.
 */
static struct claim find_holder(const GPtrArray *threads, const struct cpython *python,
                                uint64_t thread_state)
{
    const struct process *process = python->process;
    const struct cpython_layout *layout = &python->layout;
    uint64_t maker = peek_word(process, thread_state + layout->thread.thread_id);

    each_item (struct thread, named, threads) {
        if (!maker || named->state.pthread != maker)
            continue;
        if (named->state.run == RUN_STATE_RUNNING && !named->state.futex_word)
            return (struct claim){.holder = named, .evidence = EVIDENCE_PROVEN};

        uint64_t anchor = cpython_stack_anchor(python, thread_state);

        if (anchor && cpython_sleeps_below(named, anchor))
            return (struct claim){.holder = named, .evidence = EVIDENCE_PROVEN};
        if (!anchor && is_only_state(process, layout, thread_state, maker))
            return (struct claim){.holder = named, .evidence = EVIDENCE_INFERRED};
    }
    return (struct claim){0};
}

static uint64_t time_waited(const struct look *look, const struct thread *waiter, struct gil *gil)
{
    void *tid = GINT_TO_POINTER(waiter->actor.tid);
    uint64_t since_ns = MIN((uint64_t)g_hash_table_lookup(gil->waiting_since, tid) ?: UINT64_MAX,
                            look->now_ns - look_time_waited(look, waiter));

    g_hash_table_insert(gil->waiting_since, tid, (void *)since_ns);
    return look->now_ns - since_ns;
}

static void explain(const struct look *look, struct thread *waiter, struct gil *gil,
                    struct claim claim)
{
    struct wait *wait = &waiter->actor.wait;
    g_autoptr(GString) text = g_string_new("the GIL");

    /* A waiter that is the holder has most likely taken the GIL since the look. */
    if (claim.holder == waiter &&
        !g_hash_table_contains(gil->waiting_since, GINT_TO_POINTER(waiter->actor.tid)))
        claim = (struct claim){0};
    wait_begin(wait, &gil_kind.type, (uint64_t)process_key(waiter->process->id), gil->address);
    wait->name = name_new(GIL_NAME);
    wait->waited_ns = time_waited(look, waiter, gil);
    wait->blamed_by_looks = claim.sampled;
    wait->joins_retries = true;
    wait->hint = "release the GIL before taking a native lock or waiting for a thread "
                 "(Py_BEGIN_ALLOW_THREADS, py::gil_scoped_release), or release that lock before "
                 "calling into Python.";
    waiter->actor.progress = gil->switches;
    waiter->explained = true;
    if (claim.holder) {
        int tid = claim.holder->actor.tid;

        wait_add_holder(wait, tid, 0);
        wait->evidence = claim.evidence;
        g_string_append_printf(text, ", held by %d%s", tid,
                               claim.holder == waiter ? " itself" : "");
        wait_set_reason(wait, "the GIL names a thread state that %d %s", tid,
                        claim.evidence == EVIDENCE_PROVEN ? "is using" : "made");
    } else {
        g_string_append(text, ", whose holder is unknown");
        wait_set_reason(wait, "the GIL names no thread state that a living thread is known to use");
    }
    wait->text = name_new(text->str);
}

static struct address_range condition_of(const struct gil *gil)
{
    return (struct address_range){gil->address + offsetof(struct gil_state, released),
                                  sizeof((struct gil_state){0}.released)};
}

/*
 * The GIL is let go in the evaluation loop or before the next blocking call, after whatever kept it
 * has returned. So the blame goes to the holder's stack as it is now.
 */
static bool sample_holder(struct look *look, struct thread *holder, const struct gil *gil)
{
    struct gil_state after;

    if (!holder->trace || look->now_ns - holder->still_since_ns < SETTLED_WAIT_NS) {
        trace_destroy(holder->trace);
        holder->trace = look_fresh_trace(look, holder);
    }
    if (!holder->trace)
        holder->trace = trace_create_empty();
    cpython_annotate(holder, holder->trace);
    return process_read(holder->process, gil->address, &after, sizeof after) && after.locked &&
           after.switches == gil->switches;
}

/* Returns false if the memory is no GIL. */
static bool survey_gil(struct look *look, const GPtrArray *threads, const struct cpython *python,
                       struct gil *gil)
{
    const struct process *process = python->process;
    struct address_range condition = condition_of(gil);
    struct claim claim = {0};
    bool sought = false;
    struct gil_state state;

    if (!process_read(process, gil->address, &state, sizeof state) || state.locked == NOT_CREATED)
        return true;
    if (state.locked != 0 && state.locked != 1)
        return false;
    if (state.switches != gil->switches)
        g_hash_table_remove_all(gil->waiting_since);
    gil->switches = state.switches;
    /*
     * A thread sets `locked` before `last_holder`, under the mutex. A later look would show that.
     */
    if (look->source->is_instant && state.mutex[0])
        state.last_holder = 0;
    each_item (struct thread, thread, threads) {
        if (thread->state.futex_word - condition.start >= condition.bytes)
            continue;
        if (!sought && state.locked) {
            claim = find_holder(threads, python, state.last_holder);
            claim.sampled = claim.holder && thread->state.wait.start_ns &&
                            sample_holder(look, claim.holder, gil);
        }
        sought = true;
        explain(look, thread, gil, claim);
    }
    return true;
}

bool cpython_gil_survey(struct cpython *python, struct look *look, const GPtrArray *threads)
{
    const GArray *gils = refresh_gils(python);

    each_element (struct gil, gil, gils) {
        if (!survey_gil(look, threads, python, gil))
            return false;
    }
    return true;
}

bool cpython_gil_is_awaited(const struct wait *wait)
{
    return wait->type == &gil_kind.type;
}

bool cpython_gil_retried_words(struct process *process, struct address_range *words)
{
    const struct cpython *python = cpython_readable(process);
    const GArray *gils = python ? refresh_gils(python) : NULL;

    if (!gils || gils->len == 0)
        return false;
    *words = condition_of(&g_array_index(gils, struct gil, 0));
    return true;
}
