/*
 * A suspended coroutine has whatever it awaits on top of its value stack. Further down lies the
 * __aexit__ of each `async with` that it is inside, as with_blocks.c describes. If the manager of
 * one is a generator, or a loop iterates over one, then that generator's blocks are the task's too.
 */
#include "runtimes/cpython/asyncio/coroutines.h"

#include "runtimes/cpython/with_blocks.h"

#define WORD           sizeof(uint64_t)
#define MAX_CHAIN      1024
#define MAX_GENERATORS 32 /* that one task's blocks lead to */
#define METHOD_SELF    8
#define TAGGED_NUMBER  2 /* a bit of a value that is no reference, from 3.14 */

static uint64_t frame_of(const struct asyncio *asyncio, uint64_t generator)
{
    const struct cpython *python = asyncio->python;

    return asyncio->layout->frame ? generator + python->layout.header + asyncio->layout->frame
                                  : cpython_field(python, generator, 0);
}

enum frame_state {
    FRAME_NEW,
    FRAME_SUSPENDED,
    FRAME_RUNS_OR_ENDED
};

static enum frame_state state_of(const struct asyncio *asyncio, uint64_t generator)
{
    const struct cpython *python = asyncio->python;
    const struct asyncio_layout *layout = asyncio->layout;
    uint64_t holder =
        layout->frame ? generator + python->layout.header : frame_of(asyncio, generator);
    int state = (int8_t)peek_number(python->process, holder + layout->frame_state, 1);

    if (python->layout.minor == 9)
        return state || !holder ? FRAME_RUNS_OR_ENDED : FRAME_SUSPENDED;
    if (state >= layout->executing)
        return FRAME_RUNS_OR_ENDED;
    return state > layout->created ? FRAME_SUSPENDED : FRAME_NEW;
}

/* The address after the last value on a suspended frame's stack. */
static uint64_t stack_end(const struct asyncio *asyncio, uint64_t frame)
{
    const struct cpython *python = asyncio->python;
    const struct cpython_layout *layout = &python->layout;
    uint64_t top = cpython_peek(python, frame + asyncio->layout->stack_top);

    if (layout->minor == 9 || layout->minor >= 14)
        return top;
    if (layout->minor == 10)
        return cpython_peek(python, frame + layout->frame.value_stack) + (uint32_t)top * WORD;
    return frame + layout->frame.locals + (uint32_t)top * WORD;
}

static uint64_t awaited_by(const struct asyncio *asyncio, uint64_t frame)
{
    uint64_t end = stack_end(asyncio, frame);
    uint64_t top = cpython_peek(asyncio->python, end - WORD);

    /* From 3.15, an index or a null lies above it. */
    if (asyncio->python->layout.minor >= 15 && (!cpython_untag(top) || top & TAGGED_NUMBER))
        top = cpython_peek(asyncio->python, end - 2 * WORD);
    return cpython_untag(top);
}

static void reverse(GArray *frames)
{
    struct cpython_frame *all = (struct cpython_frame *)frames->data;

    for (guint i = 0; i < frames->len / 2; i++) {
        struct cpython_frame outer = all[i];

        all[i] = all[frames->len - 1 - i];
        all[frames->len - 1 - i] = outer;
    }
}

bool asyncio_read_frames(struct asyncio *asyncio, uint64_t coroutine, GArray *frames)
{
    uint64_t object = coroutine;
    int steps = 0;

    g_array_set_size(frames, 0);
    for (; steps < MAX_CHAIN; steps++) {
        uint32_t kind = asyncio_kind_of(asyncio, object);

        if (kind & IS_WRAPPER) {
            object = cpython_field(asyncio->python, object, 0);
            continue;
        }
        if (!(kind & IS_GENERATOR))
            break;

        enum frame_state state = state_of(asyncio, object);
        uint64_t frame = frame_of(asyncio, object);

        if (state == FRAME_RUNS_OR_ENDED)
            return false;
        if (!cpython_frames_add(asyncio->python, frame, frames) || state == FRAME_NEW)
            break;
        object = awaited_by(asyncio, frame);
    }
    if (steps == MAX_CHAIN)
        cpython_note_bound(asyncio->python, MAX_CHAIN, "coroutines in one task",
                           "its wait was not read");
    reverse(frames);
    return true;
}

struct blocks {
    struct asyncio *asyncio;
    const GArray *frames;
    GArray *held;
    GArray *generators; /* of uint64_t: those whose blocks are still to be read */
    bool has_timeout;
};

/* A timeout of None has no timer, and each library has its own name for that. */
static bool has_timer(struct asyncio *asyncio, uint64_t manager)
{
    static const char *const names[] = {"_timeout_handler", "_timeout_handle"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (asyncio_kind_of(asyncio, cpython_attribute(asyncio->python, manager, names[i])) &
            IS_NONE)
            return false;
    }
    return true;
}

/* Condition.wait() lets go of its lock, and the program's own code may call release(). */
static bool may_have_let_go(const struct blocks *blocks, const struct cpython_frame *with,
                            uint64_t lock)
{
    struct asyncio *asyncio = blocks->asyncio;
    bool is_inside = true;

    each_element (const struct cpython_frame, frame, blocks->frames) {
        if (cpython_code_is(frame->code, "locks.py", "wait") &&
            asyncio_attribute(asyncio, frame->self, "_lock") == lock)
            return true;
        if (is_inside && frame != with && frame->code->origin != ORIGIN_STANDARD &&
            cpython_code_mentions(asyncio->python, frame->code, "release"))
            return true;
        is_inside &= frame != with;
    }
    return cpython_code_mentions(asyncio->python, with->code, "release");
}

static void add_generator(struct blocks *blocks, uint64_t generator)
{
    if (blocks->generators->len < MAX_GENERATORS &&
        asyncio_kind_of(blocks->asyncio, generator) & IS_GENERATOR &&
        !array_has(blocks->generators, generator))
        g_array_append_val(blocks->generators, generator);
}

static void add_manager(struct blocks *blocks, const struct cpython_frame *frame, uint64_t manager)
{
    struct asyncio *asyncio = blocks->asyncio;
    uint32_t kind = asyncio_kind_of(asyncio, manager);
    uint64_t lock = kind & IS_CONDITION ? asyncio_attribute(asyncio, manager, "_lock") : manager;

    if (kind & (IS_LOCK | IS_SEMAPHORE | IS_CONDITION) && !may_have_let_go(blocks, frame, lock))
        g_array_append_val(blocks->held, lock);
    if (kind & IS_GENERATOR_MANAGER)
        add_generator(blocks, asyncio_attribute(asyncio, manager, "gen"));
    blocks->has_timeout |= kind & IS_TIMEOUT && has_timer(asyncio, manager);
}

static void add_blocks(struct blocks *blocks, const struct cpython_frame *frame, bool is_suspended)
{
    const struct cpython *python = blocks->asyncio->python;
    struct cpython_frame resumed = *frame;
    uint64_t values[CPYTHON_MAX_KEPT + 1];

    /*
     * In 3.12 a frame stays at its yield, whose handler also keeps a block that is being entered.
     */
    resumed.index += is_suspended && python->layout.minor == 12;

    uint32_t depth = cpython_kept_values(python, &resumed, values);

    values[depth] = 0;
    for (uint32_t i = 0; i < depth; i++) {
        uint64_t value = cpython_untag(values[i]);
        uint32_t kind = asyncio_kind_of(blocks->asyncio, value);

        if (kind & IS_METHOD)
            add_manager(blocks, frame, cpython_field(python, value, METHOD_SELF));
        else if (kind & IS_FUNCTION && python->layout.minor >= 14)
            add_manager(blocks, frame, cpython_untag(values[i + 1]));
    }
}

/* No handler keeps what an `async for` iterates over, so this needs a suspended frame's whole
 * stack. */
static void add_iterated(struct blocks *blocks, const struct cpython_frame *frame)
{
    const struct cpython *python = blocks->asyncio->python;
    uint64_t bottom = cpython_stack_bottom(python, frame);
    uint64_t count = (stack_end(blocks->asyncio, frame->address) - bottom) / WORD;

    for (uint64_t i = 0; count <= CPYTHON_MAX_KEPT && i + 1 < count; i++) {
        uint64_t value = cpython_untag(cpython_peek(python, bottom + i * WORD));

        if (asyncio_kind_of(blocks->asyncio, value) & IS_ASYNC_GENERATOR)
            add_generator(blocks, value);
    }
}

static bool has_frame(const GArray *frames, uint64_t address)
{
    each_element (const struct cpython_frame, frame, frames) {
        if (frame->address == address)
            return true;
    }
    return false;
}

bool asyncio_read_blocks(struct asyncio *asyncio, const GArray *frames, bool are_suspended,
                         GArray *held)
{
    g_autoptr(GArray) generators = g_array_new(false, false, sizeof(uint64_t));
    struct blocks blocks = {asyncio, frames, held, generators, false};

    each_element (const struct cpython_frame, frame, frames) {
        add_blocks(&blocks, frame, are_suspended);
        if (are_suspended)
            add_iterated(&blocks, frame);
    }
    for (guint i = 0; i < generators->len; i++) {
        uint64_t generator = g_array_index(generators, uint64_t, i);
        uint64_t frame = frame_of(asyncio, generator);
        g_autoptr(GArray) own = cpython_frames_create();

        if (state_of(asyncio, generator) == FRAME_SUSPENDED && !has_frame(frames, frame) &&
            cpython_frames_add(asyncio->python, frame, own))
            add_blocks(&blocks, cpython_frame_at(own, 0), true);
    }
    return blocks.has_timeout;
}
