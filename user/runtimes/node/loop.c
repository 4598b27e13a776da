/*
 * The main thread and each worker run a loop of their own, and execSync() runs one more inside a
 * callback. A loop's address is the argument of uv_run(), which keeps it in a register, so the
 * functions that it calls have saved it on the stack.
 */
#include "runtimes/node/loop.h"

#include <unistd.h>

#include "model/lead.h"
#include "process/peek.h"
#include "runtimes/node/layout.h"
#include "runtimes/node/libuv.h"
#include "util/duration.h"
#include "util/notes.h"
#include "util/syscall_names.h"
#include "waits/kernel/activity_files.h"

#define SEARCHED_WORDS    512
#define MAX_NAMED_HANDLES 3

#define RUNS_PROGRAM "node::SpinEventLoop*"
#define RUNS_CHILD   "node::SyncProcessRunner::*"

/* The outermost frame of uv_run() that has such a caller, or -1. */
static ssize_t find_run(const struct trace *trace, const char *caller)
{
    for (ssize_t i = trace ? (ssize_t)trace->depth - 2 : -1; i >= 0; i--) {
        if (strcmp(trace_function(trace, i), "uv_run") == 0 &&
            pattern_matches(caller, trace_function(trace, i + 1)))
            return i;
    }
    return -1;
}

static bool find_loop(const struct thread *thread, const char *caller, struct libuv_loop *loop)
{
    ssize_t run = find_run(thread->trace, caller);
    uint64_t words[SEARCHED_WORDS];

    if (run < 0 || !process_read(thread->process, thread->trace->frames[run].sp - sizeof words,
                                 words, sizeof words))
        return false;
    for (size_t i = SEARCHED_WORDS; i-- > 0;) {
        if (words[i] > PAGE_BYTES && words[i] % sizeof *words == 0 &&
            libuv_read_loop(thread->process, words[i], loop))
            return true;
    }
    return false;
}

/* A thread that has just been woken is still in its call, though /proc does not show that. */
static bool is_polling(struct look *look, const struct thread *thread,
                       const struct libuv_loop *loop)
{
    struct thread present = *thread;

    if (!look->source->is_instant &&
        !look->source->read_thread(look->source, thread->actor.tid, &present.state))
        return true;
    if (present.state.syscall != NO_SYSCALL &&
        pattern_matches("epoll_*wait*", syscall_name(present.state.syscall) ?: ""))
        return (int)thread_argument(&present, 0) == loop->poll_fd;
    /* So a loop is taken to run a callback only if its stack has left libuv for one. */
    for (ssize_t i = find_run(thread->trace, RUNS_PROGRAM); i >= 0; i--) {
        if (g_str_has_prefix(trace_function(thread->trace, i), "v8::"))
            return false;
    }
    return true;
}

static bool has_metrics(const struct thread *thread)
{
    const struct site *run = thread->trace->frames[find_run(thread->trace, RUNS_PROGRAM)].site;
    struct symbol symbol;

    return image_export(run->image, "uv_metrics_info", &symbol);
}

/* The first thread of the first child that the look has, or all 0. */
static struct actor_id find_child(struct look *look, const struct thread *thread,
                                  const GArray *handles)
{
    g_autoptr(GArray) children = look->system->children_of(look->system, thread->actor.tid);

    each_element (const struct handle, handle, handles) {
        for (guint i = 0; handle->kind == HANDLE_CHILD && i < children->len; i++) {
            const struct thread *child = look_thread(look, g_array_index(children, int, i));

            if (child && (int)child->process->inner_pid == handle->pid)
                return child->actor.id;
        }
    }
    return (struct actor_id){0};
}

/* Another thread of the process that has such a function in its stack, or all 0. */
static struct actor_id find_peer(const struct look *look, const struct thread *thread,
                                 const char *function)
{
    const struct thread *oldest = NULL;

    each_item (const struct thread, peer, look_threads_of(look, thread->actor.pid)) {
        for (size_t i = 0; peer != thread && peer->trace && i < peer->trace->depth; i++) {
            if (pattern_matches(function, trace_function(peer->trace, i)) &&
                (!oldest || peer->still_since_ns < oldest->still_since_ns))
                oldest = peer;
        }
    }
    return oldest ? oldest->actor.id : (struct actor_id){0};
}

/* The caller frees it. */
static char *describe_handle(struct look *look, const struct thread *thread,
                             const struct handle *handle)
{
    switch (handle->kind) {
    case HANDLE_CHILD:
        return g_strdup("a child process");
    case HANDLE_TIMER:
        return g_strdup_printf("a timer that is due within %s",
                               duration_format(MAX(handle->due_ns, NS_PER_MS)).text);
    case HANDLE_WATCH:
        return handle->path
                   ? g_strconcat("a watch on ", peek_text(thread->process, handle->path).text, NULL)
                   : g_strdup("a watch on a file");
    case HANDLE_STREAM:
    case HANDLE_IPC: {
        GString *text = g_string_new(NULL);

        activity_append_descriptor(text, look, thread, handle->fd);
        return g_string_free(text, false);
    }
    case HANDLE_WAKER:
        return g_strdup("a worker thread or a message port");
    default:
        return g_strdup("a handle of libuv's");
    }
}

/* The most telling kinds come first. A child's two pipes read alike, and are named once. */
static name_t describe_handles(struct look *look, const struct thread *thread,
                               const GArray *handles)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) text = g_string_new(NULL);

    for (enum handle_kind kind = 0; kind < HANDLE_KINDS; kind++) {
        each_element (const struct handle, handle, handles) {
            if (handle->kind == kind && names->len < MAX_NAMED_HANDLES)
                g_ptr_array_add(names, describe_handle(look, thread, handle));
        }
    }
    for (guint i = 0, next; i < names->len; i = next) {
        for (next = i + 1; next < names->len && g_str_equal(names->pdata[i], names->pdata[next]);)
            next++;
        if (i > 0)
            g_string_append(text, next == handles->len ? " and " : ", ");
        g_string_append(text, names->pdata[i]);
        if (next - i > 1)
            g_string_append_printf(text, " (%u of them)", next - i);
    }
    if (names->len < handles->len)
        g_string_append_printf(text, " and %u more", handles->len - names->len);
    return name_new(text->str);
}

/*
 * Whether the handles show that the program is there to be given work, or is in the middle of it.
 */
static bool expects_work(const struct look *look, const struct thread *thread,
                         const GArray *handles)
{
    guint counts[HANDLE_KINDS] = {0};
    bool reads_input = false;

    each_element (const struct handle, handle, handles) {
        counts[handle->kind]++;
        reads_input |= handle->kind == HANDLE_STREAM && handle->fd == STDIN_FILENO;
    }
    if (counts[HANDLE_LISTENER] > 0 || reads_input || counts[HANDLE_IPC] > counts[HANDLE_CHILD])
        return true;
    /* A timer wakes a finished program too, but anything else that does may be bringing it data. */
    return counts[HANDLE_TIMER] + counts[HANDLE_WATCH] < handles->len &&
           !look->source->is_instant && look_time_waited(look, thread) < LONG_WAIT_NS;
}

static bool has_kind(const GArray *handles, enum handle_kind kind)
{
    each_element (const struct handle, handle, handles) {
        if (handle->kind == kind)
            return true;
    }
    return false;
}

static void read_waiting(struct look *look, const struct thread *thread,
                         const struct libuv_loop *loop, struct loop_reading *reading)
{
    g_autoptr(GArray) handles = libuv_read_handles(thread->process, loop);

    reading->state = LOOP_WAITS;
    if (!handles && look_time_waited(look, thread) >= LONG_WAIT_NS)
        notes_add(look->notes, "The handles of an event loop in pid %d could not be read.",
                  thread->actor.pid);
    if (!handles || has_kind(handles, HANDLE_LISTENER))
        return;
    if (loop->requests > 0)
        reading->awaits = find_peer(look, thread, "uv__*_work");
    if (!reading->awaits.tid)
        reading->awaits = find_child(look, thread, handles);
    /* A worker waits for messages, and so has no end of its own. */
    if (thread->actor.tid != thread->actor.pid)
        return;
    if (!reading->awaits.tid && has_kind(handles, HANDLE_WAKER))
        reading->awaits = find_peer(look, thread, "node::worker::Worker::Run");
    if (loop->requests == 0 && handles->len > 0 && !expects_work(look, thread, handles)) {
        reading->state = LOOP_LINGERS;
        reading->kept_by = describe_handles(look, thread, handles);
    }
}

bool node_read_loop(struct look *look, const struct thread *thread, struct loop_reading *reading)
{
    struct libuv_loop loop;

    if (!v8_is_in(thread->process))
        return false;
    each_item (struct thread, peer, look_threads_of(look, thread->actor.pid)) {
        if (peer == thread || thread->actor.tid == thread->actor.pid)
            peer->trace = peer->trace ?: look_fresh_trace(look, peer);
    }

    bool has_loop = find_loop(thread, RUNS_PROGRAM, &loop);

    if (has_loop && is_polling(look, thread, &loop)) {
        read_waiting(look, thread, &loop, reading);
        return true;
    }
    /* A program's first script runs before its loop does, and so blocks nothing. */
    reading->state = has_loop ? LOOP_RUNS : LOOP_WAITS;
    reading->turn = has_loop ? libuv_turn(thread->process, &loop, has_metrics(thread)) : 0;
    if (!find_loop(thread, RUNS_CHILD, &loop))
        return has_loop;

    g_autoptr(GArray) handles = libuv_read_handles(thread->process, &loop);

    if (handles)
        reading->awaits = find_child(look, thread, handles);
    return true;
}
