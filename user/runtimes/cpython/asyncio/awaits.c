#include "runtimes/cpython/asyncio/awaits.h"

#include "runtimes/cpython/containers.h"

#define MAX_HANDLE_WORDS 16
#define MAX_CELLS        8
#define SELF_REFERENCES  2 /* to an awaited future: its task's, and its iterator's */

/* The frame that tells of a wait. */
struct telling_frame {
    struct asyncio *asyncio;
    const struct cpython_frame *frame;
    struct await *await;
};

static uint64_t local(const struct telling_frame *at, const char *name)
{
    uint64_t value = cpython_frame_local(at->asyncio->python, at->frame, name);

    return asyncio_kind_of(at->asyncio, value) & IS_NONE ? 0 : value;
}

static uint64_t of_self(const struct telling_frame *at, const char *name)
{
    return asyncio_attribute(at->asyncio, at->frame->self, name);
}

/* A function's closure has the only link from some futures to those that they stand for. */
static uint64_t enclosed_future(struct asyncio *asyncio, uint64_t future, const char *file,
                                const char *function, uint32_t kind)
{
    struct cpython *python = asyncio->python;
    uint64_t callback = asyncio_first_callback(asyncio, future);

    if (!(asyncio_kind_of(asyncio, callback) & IS_FUNCTION))
        return 0;

    struct cpython_function parts = cpython_function_of(python, callback);
    struct cpython_code *code = cpython_code_ref(python, parts.code);
    uint64_t count =
        cpython_code_is(code, file, function) ? cpython_tuple_length(python, parts.closure) : 0;
    uint64_t found = 0;

    /* The cells are in the order of their names, and the one that we want is the last such. */
    for (uint64_t i = 0; i < MIN(count, MAX_CELLS); i++) {
        uint64_t value = cpython_field(python, cpython_tuple_item(python, parts.closure, i), 0);

        if (value != future && asyncio_kind_of(asyncio, value) & kind)
            found = value;
    }
    g_clear_pointer(&code, cpython_code_unref);
    return found;
}

static uint64_t shielded_by(struct asyncio *asyncio, uint64_t future)
{
    return enclosed_future(asyncio, future, "tasks.py", "_outer_done_callback", IS_FUTURE);
}

/* Takes over `futures`, and finds the tasks that they come down to. */
static void await_futures(struct asyncio *asyncio, GArray *futures, struct await *await)
{
    await->tasks = g_array_new(false, false, sizeof(uint64_t));
    for (guint i = 0; i < futures->len; i++) {
        uint64_t future = g_array_index(futures, uint64_t, i);
        uint32_t kind = asyncio_kind_of(asyncio, future);
        guint room = ASYNCIO_MAX_TASKS - MIN(futures->len, ASYNCIO_MAX_TASKS);

        if (!asyncio_is_pending(asyncio, future))
            continue;

        uint64_t inner = kind & (IS_TASK | IS_GATHERING) ? 0 : shielded_by(asyncio, future);

        if (kind & IS_TASK)
            g_array_append_val(await->tasks, future);
        else if (inner && room > 0)
            g_array_append_val(futures, inner);
        else if (!(kind & IS_GATHERING) ||
                 !cpython_elements(asyncio->python, asyncio_attribute(asyncio, future, "_children"),
                                   room, futures))
            await->is_partial = true;
    }
    g_array_unref(futures);
}

static void await_one(struct asyncio *asyncio, uint64_t future, struct await *await)
{
    await_futures(asyncio,
                  g_array_append_vals(g_array_new(false, false, sizeof future), &future, 1), await);
}

void asyncio_await_all(struct asyncio *asyncio, uint64_t container, struct await *await)
{
    GArray *futures = g_array_new(false, false, sizeof(uint64_t));

    await->is_partial = !cpython_elements(asyncio->python, container, ASYNCIO_MAX_TASKS, futures);
    g_array_sort(futures, compare_starts);
    await_futures(asyncio, futures, await);
}

uint64_t asyncio_queue_serial(struct asyncio *asyncio, uint64_t queue)
{
    return cpython_deque_removals(asyncio->python, queue) + 1;
}

static void queue_in(const struct telling_frame *at, const char *name)
{
    at->await->object = at->frame->self;
    at->await->queue = of_self(at, name);
    at->await->serial = asyncio_queue_serial(at->asyncio, at->await->queue);
}

static void read_waiters(const struct telling_frame *at)
{
    uint32_t kind = asyncio_kind_of(at->asyncio, at->frame->self);

    /* The task was read after its frames, and has moved on meanwhile. */
    if (local(at, "fut") != at->await->future) {
        at->await->kind = AWAIT_TURN;
        return;
    }
    if (kind & (IS_SEMAPHORE | IS_CONDITION))
        at->await->kind = kind & IS_SEMAPHORE ? AWAIT_SEMAPHORE : AWAIT_CONDITION;
    queue_in(at, "_waiters");
}

static void read_getters(const struct telling_frame *at)
{
    queue_in(at, "_getters");
}

static void read_putters(const struct telling_frame *at)
{
    queue_in(at, "_putters");
}

static void read_self(const struct telling_frame *at)
{
    at->await->object = at->frame->self;
}

/* The time at which a timer is due tells one sleep from the next. uvloop keeps it unboxed. */
static void read_timer(const struct telling_frame *at)
{
    const struct cpython *python = at->asyncio->python;
    uint64_t handle = local(at, "h");
    uint64_t type = cpython_type_of(python, handle);
    uint64_t words = MIN(cpython_size_of(python, type) / sizeof words, MAX_HANDLE_WORDS);
    uint64_t due = asyncio_slot(at->asyncio, handle, "_when");

    at->await->is_timed = true;
    at->await->serial = asyncio_mix(1, cpython_field(python, due, 0));
    for (uint64_t i = 0; !due && i < words; i++)
        at->await->serial =
            asyncio_mix(at->await->serial, cpython_field(python, handle, i * sizeof i));
}

/* Before 3.11 `return_when` cannot be read, so the wait may be for any. */
static void read_wait(const struct telling_frame *at)
{
    asyncio_await_all(at->asyncio, local(at, "fs"), at->await);
    at->await->is_timed = local(at, "timeout");
    at->await->needs_any =
        !cpython_string_is(at->asyncio->python, local(at, "return_when"), "ALL_COMPLETED");
}

/* From 3.12, and without a timeout, it awaits the future itself. */
static void read_wait_for(const struct telling_frame *at)
{
    at->await->is_timed = local(at, "timeout");
    at->await->object = local(at, "fut");
}

static void read_cancel_and_wait(const struct telling_frame *at)
{
    await_one(at->asyncio, local(at, "fut"), at->await);
    at->await->has_cancelled = true;
}

static void read_as_completed(const struct telling_frame *at)
{
    asyncio_await_all(at->asyncio, of_self(at, "_todo") ?: local(at, "todo"), at->await);
    at->await->is_timed = of_self(at, "_timeout_handle");
    at->await->needs_any = at->await->is_partial = true;
}

static void read_group(const struct telling_frame *at)
{
    asyncio_await_all(at->asyncio, of_self(at, "_tasks"), at->await);
    at->await->has_cancelled = cpython_is_true(at->asyncio->python, of_self(at, "_aborting"));
}

static void read_transport(const struct telling_frame *at)
{
    at->await->object = of_self(at, "_transport");
}

static void read_socket(const struct telling_frame *at)
{
    at->await->object = local(at, "sock");
}

static void read_child(const struct telling_frame *at)
{
    at->await->object = cpython_unsigned(at->asyncio->python, of_self(at, "pid"));
}

/*
 * asyncio's own functions. If several of a task's innermost frames are here, the outermost tells.
 */
static const struct awaiting_function {
    const char *file;
    const char *name;
    void (*read)(const struct telling_frame *at);
    enum await_kind kind;
    bool only_if_innermost; /* it may await any coroutine */
} functions[] = {
    {"tasks.py", "sleep", read_timer, .kind = AWAIT_TIMER},
    {"locks.py", "acquire", read_waiters, .kind = AWAIT_LOCK, true},
    {"locks.py", "wait", read_waiters, .kind = AWAIT_EVENT, true},
    {"queues.py", "get", read_getters, .kind = AWAIT_GET},
    {"queues.py", "put", read_putters, .kind = AWAIT_PUT},
    {"queues.py", "join", read_self, .kind = AWAIT_JOIN},
    {"tasks.py", "_wait", read_wait, .kind = AWAIT_TASKS},
    {"tasks.py", "wait_for", read_wait_for, .kind = AWAIT_FUTURE, true},
    {"tasks.py", "_cancel_and_wait", read_cancel_and_wait, .kind = AWAIT_TASKS},
    {"tasks.py", "_wait_for_one", read_as_completed, .kind = AWAIT_TASKS},
    {"taskgroups.py", "__aexit__", read_group, .kind = AWAIT_GROUP},
    {"streams.py", "_wait_for_data", read_transport, .kind = AWAIT_READ},
    {"streams.py", "drain", read_transport, .kind = AWAIT_WRITE},
    {"selector_events.py", "sock_recv", read_socket, .kind = AWAIT_READ},
    {"selector_events.py", "sock_recv_into", read_socket, .kind = AWAIT_READ},
    {"selector_events.py", "sock_recvfrom", read_socket, .kind = AWAIT_READ},
    {"selector_events.py", "sock_sendall", read_socket, .kind = AWAIT_WRITE},
    {"selector_events.py", "sock_connect", read_socket, .kind = AWAIT_WRITE},
    {"selector_events.py", "sock_accept", read_self, .kind = AWAIT_SERVING},
    {"base_events.py", "serve_forever", read_self, .kind = AWAIT_SERVING, true},
    {"subprocess.py", "wait", read_child, .kind = AWAIT_CHILD},
};

static const struct awaiting_function *find_function(const struct cpython_frame *frame,
                                                     bool is_innermost)
{
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        if ((is_innermost || !functions[i].only_if_innermost) &&
            strcmp(frame->code->name, functions[i].name) == 0 &&
            strcmp(frame->code->file, functions[i].file) == 0)
            return &functions[i];
    }
    return NULL;
}

static void explain_frames(struct asyncio *asyncio, const GArray *frames, struct await *await)
{
    const struct awaiting_function *function = NULL;
    struct telling_frame at = {.asyncio = asyncio, .await = await};
    bool is_innermost = true;

    each_element (const struct cpython_frame, frame, frames) {
        if (frame->code->origin != ORIGIN_STANDARD)
            break;

        const struct awaiting_function *found = find_function(frame, is_innermost);

        if (found) {
            function = found;
            at.frame = frame;
        }
        /* A future that is written in Python is awaited in a frame of its own. */
        is_innermost &= cpython_code_is(frame->code, "futures.py", "__await__");
    }
    if (function) {
        await->kind = function->kind;
        function->read(&at);
    }
}

/* `task.cancel()` and then `await task` is how programs stop one. */
static bool has_cancelled(struct asyncio *asyncio, const GArray *frames, const GArray *tasks)
{
    const struct cpython_frame *frame = cpython_frame_at(frames, 0);
    struct asyncio_task task;

    if (!frame || tasks->len == 0)
        return false;
    /* Before 3.11 a task does not count its cancellations, so only the awaiting code can tell. */
    if (!asyncio->layout->cancellations)
        return cpython_code_awaits_after(asyncio->python, frame->code, frame->index, "cancel");
    return asyncio_read_task(asyncio, g_array_index(tasks, uint64_t, 0), &task) &&
           task.is_being_cancelled && cpython_code_mentions(asyncio->python, frame->code, "cancel");
}

static void explain_future(struct asyncio *asyncio, const GArray *frames, uint64_t future,
                           struct await *await)
{
    uint32_t kind = asyncio_kind_of(asyncio, future);

    if (kind & (IS_TASK | IS_GATHERING) || shielded_by(asyncio, future)) {
        await->kind = kind & IS_GATHERING ? AWAIT_GATHER : AWAIT_TASKS;
        await_one(asyncio, future, await);
        await->has_cancelled = has_cancelled(asyncio, frames, await->tasks);
        return;
    }
    await->object = enclosed_future(asyncio, future, "futures.py", "_call_check_cancel", IS_FUTURE);
    if (await->object)
        await->kind = AWAIT_EXECUTOR;
    else if (cpython_references(asyncio->python, future) <= SELF_REFERENCES)
        await->kind = AWAIT_NOTHING;
}

void asyncio_explain(struct asyncio *asyncio, const GArray *frames, uint64_t future,
                     struct await *await)
{
    *await = (struct await){.kind = AWAIT_FUTURE, .future = future};
    explain_frames(asyncio, frames, await);
    if (await->kind == AWAIT_FUTURE)
        explain_future(asyncio, frames, await->object ?: future, await);
}
