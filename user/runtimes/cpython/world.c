/*
 * Without a GIL, a thread is "attached" while it may touch Python's objects. To collect garbage or
 * to fork, a requester stops the world: it suspends the detached threads, and waits until each
 * attached one has suspended itself. One that blocks in native code without detaching never does.
 *
 * Each interpreter has a structure for that, and _PyRuntime has one for all of them. No table says
 * where, and they move between releases, so they are found by their shape while one is in use.
 */
#include "runtimes/cpython/world.h"

#include "runtimes/cpython/waits.h"

#define ATTACHED     1
#define MUTEX_LOCKED 1
/* 3.13 and 3.14 have the structure between 10 and 11 KiB into its container. */
#define SEARCH_START 8192
#define SEARCH_WORDS 768

/* struct _stoptheworld_state */
struct stop {
    uint8_t mutex;
    uint8_t is_requested;
    uint8_t has_stopped;
    uint8_t is_global;
    uint8_t event;
    uint8_t padding[3];
    uint64_t countdown;
    uint64_t requester; /* a thread state */
};

static bool is_under_way(const struct stop *stop)
{
    return stop->mutex & MUTEX_LOCKED && stop->is_requested == 1 && stop->has_stopped <= 1 &&
           stop->is_global <= 1 && stop->countdown <= CPYTHON_MAX_THREAD_STATES &&
           stop->requester >= PAGE_BYTES;
}

static struct thread *thread_with_state(struct cpython *python, const GPtrArray *threads,
                                        uint64_t wanted)
{
    each_item (struct thread, thread, threads) {
        const GArray *states = cpython_states_of(python, thread);

        if (states && array_has(states, wanted))
            return thread;
    }
    return NULL;
}

/* The requester of a stop that is under way in an interpreter or the runtime, or NULL. */
static struct thread *find_stop(struct cpython *python, const GPtrArray *threads,
                                uint64_t container, struct stop *stop)
{
    uint64_t words[SEARCH_WORDS];

    if (!process_read(python->process, container + SEARCH_START, words, sizeof words))
        return NULL;
    for (size_t i = 0; i + sizeof *stop / sizeof *words <= SEARCH_WORDS; i++) {
        memcpy(stop, &words[i], sizeof *stop);

        struct thread *requester =
            is_under_way(stop) ? thread_with_state(python, threads, stop->requester) : NULL;

        if (requester)
            return requester;
    }
    return NULL;
}

static struct thread *find_any_stop(struct cpython *python, const GPtrArray *threads,
                                    struct stop *stop)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t interpreter = cpython_peek(python, python->runtime + layout->runtime.interpreters);
    struct thread *requester = find_stop(python, threads, python->runtime, stop);

    for (int i = 0; !requester && interpreter && i < CPYTHON_MAX_INTERPRETERS; i++) {
        requester = find_stop(python, threads, interpreter, stop);
        interpreter = cpython_peek(python, interpreter + layout->interpreter.next);
    }
    return requester;
}

/*
 * A state may be lent to another thread. As for the GIL, a sleeper needs evidence that it is not.
 */
static bool is_user_of(const struct cpython *python, const struct thread *thread,
                       const GArray *states, uint64_t state)
{
    uint64_t anchor = cpython_stack_anchor(python, state);

    if (thread->state.run == RUN_STATE_RUNNING)
        return true;
    return anchor ? cpython_sleeps_below(thread, anchor) : states->len == 1;
}

static void sort_thread(struct cpython *python, const struct stop *stop, struct thread *thread,
                        struct safepoint *safepoint)
{
    const GArray *states = cpython_states_of(python, thread);
    uint64_t interpreter = cpython_peek(python, stop->requester + CPYTHON_THREAD_INTERPRETER);

    for (guint i = 0; states && i < states->len; i++) {
        uint64_t state = g_array_index(states, uint64_t, i);
        uint64_t attachment = state + python->layout.thread.attachment;

        if (!stop->is_global &&
            cpython_peek(python, state + CPYTHON_THREAD_INTERPRETER) != interpreter)
            continue;
        if (cpython_parked_on(python, thread) == attachment) {
            g_ptr_array_add(safepoint->parked, thread);
            return;
        }
        if (!stop->has_stopped && peek_number(python->process, attachment, 4) == ATTACHED &&
            is_user_of(python, thread, states, state)) {
            g_ptr_array_add(safepoint->late, thread);
            return;
        }
    }
}

/*
 * Nothing counts the stops. But a late thread must run before one can end, and a parked thread is
 * woken when it has. So the longest sleep among those stands for this stop.
 */
static uint64_t serial_of(const struct look *look, const struct safepoint *safepoint)
{
    const GPtrArray *lists[] = {safepoint->late, safepoint->parked};
    const struct thread *witness = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        each_item (const struct thread, thread, lists[i]) {
            if (thread->state.run != RUN_STATE_RUNNING &&
                (!witness || thread->still_since_ns < witness->still_since_ns))
                witness = thread;
        }
    }
    if (!witness)
        return look->now_ns;
    return witness->state.switches << 32 | (uint64_t)witness->actor.tid << 1 |
           (safepoint->late->len > 0);
}

static bool read_safepoint(struct look *look, const GPtrArray *threads, struct safepoint *safepoint)
{
    struct cpython *python = cpython_readable(((struct thread *)threads->pdata[0])->process);
    struct stop stop;

    if (!python || !python->layout.is_free_threaded)
        return false;
    safepoint->coordinator = find_any_stop(python, threads, &stop);
    if (!safepoint->coordinator)
        return true;
    each_item (struct thread, thread, threads) {
        if (thread != safepoint->coordinator)
            sort_thread(python, &stop, thread, safepoint);
    }
    safepoint_set_serial(safepoint, serial_of(look, safepoint));
    return true;
}

static struct lateness explain_lateness(const struct trace *trace G_GNUC_UNUSED)
{
    return (struct lateness){
        "in native code, and attached to the interpreter",
        g_strdup("a free-threaded Python still waits for attached threads. Detach before taking a "
                 "native lock or making a long call (Py_BEGIN_ALLOW_THREADS, "
                 "py::gil_scoped_release).")};
}

const struct safepoint_runtime cpython_safepoints = {
    .name = "Python stop-the-world",
    .operation = "a stop of the world",
    .goal = "a point where Python can stop",
    .coordinator_spinning = "stopping the world",
    .coordinator_asleep = "stopping the world",
    .pending = "a stop of the world is pending",
    .unsafe = "attached to the interpreter",
    .read = read_safepoint,
    .explain = explain_lateness,
};
