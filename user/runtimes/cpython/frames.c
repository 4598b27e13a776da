/*
 * Python's frames are in a list of their own, and go into the native stack in the place of the
 * evaluation loops that run them. Where unwinding did not find a loop, its frames join those of the
 * next one out. After the last native frame come all that are left, so that none is ever lost.
 */
#include "runtimes/cpython/frames.h"

#include "util/notes.h"

/* How -X perf names the trampoline that it puts under each Python function. */
#define TRAMPOLINE_PREFIX "py::"

/* Packages that only start a program. */
static const char *const launchers[] = {"click", "typer", "fire", "absl", "pkg_resources", NULL};

/* The interpreter's frames that tell why it called Python code. The others only pass calls on. */
static const char *const telling_functions[] = {"*collect*", "*Signals*", "*inalize*", NULL};

/* The functions that stand between a line of Python and the native function that it calls. */
static const char *const calling_functions[] = {
    "*PyObject_*Call*", "*vectorcall*", "*Vectorcall*", "*_StackRef*", "cfunction_call", NULL};

static bool has_origin(const GArray *frames, enum code_origin origin)
{
    each_element (const struct cpython_frame, frame, frames) {
        if (frame->code->origin == origin)
            return true;
    }
    return false;
}

/*
 * Where the whole program is installed in site-packages, the outermost package of a stack counts
 * as its own code. Otherwise this returns NULL.
 */
static name_t find_own_package(struct cpython *python, const GArray *frames)
{
    python->has_own_code |= has_origin(frames, ORIGIN_PROGRAM);
    if (python->has_own_code || !has_origin(frames, ORIGIN_PACKAGE))
        return NULL;

    g_autoptr(GArray) main_frames =
        cpython_frames_of_state(python, cpython_main_state(python), NULL);

    python->has_own_code = has_origin(main_frames, ORIGIN_PROGRAM);
    for (guint i = frames->len; !python->has_own_code && i-- > 0;) {
        name_t package = cpython_frame_at(frames, i)->code->package;

        if (package && !g_strv_contains(launchers, package))
            return package;
    }
    return NULL;
}

static bool is_library_code(const struct cpython_code *code, name_t own_package)
{
    if (code->origin == ORIGIN_PACKAGE)
        return code->package != own_package;
    return code->origin == ORIGIN_STANDARD;
}

/* The frame borrows the code's names. */
static struct frame name_frame(const struct cpython *python, const struct cpython_frame *frame,
                               name_t own_package)
{
    return (struct frame){
        .function = frame->code->qualified_name,
        .file = frame->code->file,
        .line = cpython_code_line(python, frame->code, frame->index),
        .flags = is_library_code(frame->code, own_package) ? FRAME_SYSTEM : 0,
        .roles = frame->code->roles,
    };
}

const struct stack *cpython_stack_of(struct cpython *python, const GArray *frames)
{
    g_autofree struct frame *named = g_new(struct frame, frames->len);
    name_t own_package = find_own_package(python, frames);

    for (guint i = 0; i < frames->len; i++)
        named[i] = name_frame(python, cpython_frame_at(frames, i), own_package);
    return stack_create(named, frames->len, false);
}

static bool is_named_loop(const struct cpython *python, const struct trace_frame *frame)
{
    return frame->site && frame->site->image == python->image && frame->site->name &&
           g_str_has_prefix(frame->site->name, "_PyEval_EvalFrameDefault");
}

/* Both lists go outwards, so one pass over the native frames finds every loop. */
struct loop_search {
    const struct cpython *python;
    struct trace *trace;
    size_t next;
    uint32_t loops_passed;
};

/* The native frame whose part of the stack has the anchor, if that can be a loop. */
static struct trace_frame *find_loop_at(struct loop_search *search, uint64_t anchor)
{
    const struct cpython *python = search->python;

    for (size_t i = search->next; i + 1 < search->trace->depth; i++) {
        struct trace_frame *frame = &search->trace->frames[i];

        if (anchor < frame->sp || anchor >= frame[1].sp)
            continue;
        search->next = i + 1;
        /* In a stripped build, the parts of the loop that the compiler moved away have no name. */
        if (is_named_loop(python, frame) ||
            (frame->site && frame->site->image == python->image && !frame->site->name))
            return frame;
        return NULL;
    }
    search->next = search->trace->depth;
    return NULL;
}

static struct trace_frame *find_loop(struct loop_search *search, const struct cpython_frame *frame)
{
    if (frame->anchor)
        return find_loop_at(search, frame->anchor);
    while (search->next < search->trace->depth) {
        struct trace_frame *native = &search->trace->frames[search->next++];

        if (is_named_loop(search->python, native) && search->loops_passed++ == frame->loop)
            return native;
    }
    return NULL;
}

/* Takes the frames that no loop was found for. `is_whole` if they reach the outermost. */
static void put_beyond(const struct cpython *python, GArray *left, bool is_whole,
                       struct trace *trace)
{
    struct frame gap = frame_gap("native frames not read");

    if (trace->depth == 0)
        notes_add(image_cache_notes(python->process->images),
                  "Some stacks have only Python's frames. The native ones need registers, which "
                  "for a running thread need perf_event_open.");
    else if (trace->truncated)
        g_array_prepend_val(left, gap);
    trace->beyond = stack_create((struct frame *)left->data, left->len, !is_whole);
    frame_clear(&gap);
}

/* Frames without a loop are kept only if they `are_own`. */
static void place_frames(struct cpython *python, const GArray *frames, bool are_own, bool is_whole,
                         struct trace *trace)
{
    g_autoptr(GArray) group = g_array_new(false, false, sizeof(struct frame));
    struct loop_search search = {.python = python, .trace = trace};
    name_t own_package = find_own_package(python, frames);

    for (guint i = 0; i < frames->len; i++) {
        const struct cpython_frame *frame = cpython_frame_at(frames, i);
        const struct cpython_frame *caller = cpython_frame_at(frames, i + 1);
        struct frame named = name_frame(python, frame, own_package);

        g_array_append_val(group, named);
        if (caller && caller->loop == frame->loop)
            continue;

        struct trace_frame *loop = find_loop(&search, frame);
        struct frame gap = {0};

        if (!loop || loop->generated)
            continue;
        if (!caller && !is_whole) {
            gap = frame_gap("Python frames not read");
            g_array_append_val(group, gap);
        }
        loop->generated = stack_create((struct frame *)group->data, group->len, false);
        g_array_set_size(group, 0);
        frame_clear(&gap);
    }
    if (group->len > 0 && are_own && !trace->beyond)
        put_beyond(python, group, is_whole, trace);
}

/* Code that the JIT or -X perf has generated only stands for the Python frames that it runs. */
static void hide_generated_code(struct trace *trace)
{
    for (struct trace_frame *frame = trace->frames; frame < trace->frames + trace->depth; frame++) {
        const struct stack *named = frame->generated;
        name_t function = named && named->depth > 0 ? named->frames[0].function : NULL;
        struct frame unnamed = {.offset = frame->pc, .flags = FRAME_SYSTEM};

        if (frame->site || (function && !g_str_has_prefix(function, TRAMPOLINE_PREFIX)))
            continue;
        frame->generated = stack_create(&unnamed, function ? 0 : 1, false);
        stack_unref(named);
    }
}

/* Whether it is installed, and not the program's own extension or a program that embeds Python. */
static bool is_library(const struct cpython *python, const struct image *image)
{
    const char *path = image_path(image);

    if (image == python->image)
        return g_str_has_prefix(image_name(image), "python") ||
               g_str_has_prefix(image_name(image), "libpython");
    return strstr(path, "-packages/") || strstr(path, "/lib-dynload/") ||
           g_str_has_prefix(path, "/usr/lib/") || g_str_has_prefix(path, python->libraries);
}

static bool is_among(const struct site *site, const char *const *patterns)
{
    for (const char *const *pattern = patterns; site->name && *pattern; pattern++) {
        if (pattern_matches(*pattern, site->name))
            return true;
    }
    return false;
}

static const struct stack *fade(const struct trace_frame *frame)
{
    const struct stack *source = site_frames(frame->site);
    g_autofree struct frame *faded = g_memdup2(source->frames, source->depth * sizeof *faded);

    for (size_t i = 0; i < source->depth; i++)
        faded[i].flags |= FRAME_SYSTEM | (frame->pc ? 0 : FRAME_TAIL_CALL);
    return stack_create(faded, source->depth, false);
}

/* Marks the libraries' frames as libc's are, and drops the interpreter's between Python's own. */
static void fade_libraries(const struct cpython *python, struct trace *trace)
{
    bool is_below_python = false;

    for (struct trace_frame *frame = trace->frames; frame < trace->frames + trace->depth; frame++) {
        const struct site *site = frame->site;

        if (!site || site->rule.is_signal || !is_library(python, site->image))
            continue;

        bool is_interpreter = site->image == python->image;
        bool only_calls = is_below_python ? !is_among(site, telling_functions)
                                          : is_among(site, calling_functions);

        if (frame->generated)
            is_below_python |= is_interpreter && frame->generated->depth > 0 &&
                               !frame->generated->frames[0].module;
        else if (is_interpreter && only_calls && frame > trace->frames &&
                 !is_named_loop(python, frame))
            frame->generated = stack_create(NULL, 0, false);
        else
            frame->generated = fade(frame);
    }
}

static uint64_t outermost_of(const GArray *frames)
{
    return frames->len > 0 ? cpython_frame_at(frames, frames->len - 1)->address : 0;
}

/*
 * A generator that yields while it is read forgets its caller, and so passes for the outermost
 * frame. The true one stays the same, so a running thread is read twice.
 */
static GArray *read_rooted_frames(struct cpython *python, const struct thread *thread,
                                  uint64_t state, bool *is_whole)
{
    g_autoptr(GArray) first = cpython_frames_of_state(python, state, is_whole);

    if (thread->state.run != RUN_STATE_RUNNING || first->len == 0 || !*is_whole)
        return g_steal_pointer(&first);

    bool is_second_whole;
    g_autoptr(GArray) second = cpython_frames_of_state(python, state, &is_second_whole);
    bool was_cut =
        is_second_whole && second->len > first->len && outermost_of(second) != outermost_of(first);

    return was_cut ? g_steal_pointer(&second) : g_steal_pointer(&first);
}

void cpython_annotate(const struct thread *thread, struct trace *trace)
{
    struct cpython *python = cpython_readable(thread->process);

    if (!python || trace->has_interpreted)
        return;

    const GArray *states = cpython_states_of(python, thread);

    for (guint i = 0; states && i < states->len; i++) {
        bool is_whole;
        g_autoptr(GArray) frames =
            read_rooted_frames(python, thread, g_array_index(states, uint64_t, i), &is_whole);

        place_frames(python, frames, cpython_runs_frames(thread, frames), is_whole, trace);
        trace->has_interpreted |= frames->len > 0;
    }
    if (trace->has_interpreted)
        hide_generated_code(trace);
    fade_libraries(python, trace);
}

void cpython_annotate_sample(struct sampled_thread *thread, struct trace *trace)
{
    struct cpython *python = cpython_readable(thread->process);

    if (!python)
        return;

    g_autoptr(GArray) frames = cpython_frames_of_sample(python, thread);

    if (frames->len > 0) {
        place_frames(python, frames, true, thread->chain->depth < MAX_CHAIN_FRAMES, trace);
        hide_generated_code(trace);
    }
    fade_libraries(python, trace);
}
