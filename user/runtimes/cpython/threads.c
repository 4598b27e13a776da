/*
 * Up to 3.10, each Python frame has an evaluation loop of its own. Since then, one loop runs a
 * frame and all that it calls directly. A loop keeps a structure on the native stack, its anchor:
 * a "cframe" in 3.10 and 3.11, and from 3.12 an entry frame, which is in the chain but has no code.
 */
#include "runtimes/cpython/threads.h"

#include "runtimes/cpython/objects.h"

#define THREAD_STATE_BYTES   1024 /* no version's is larger */
#define MAX_FRAME_BYTES      512  /* up to the first local */
#define OWNER_IS_LOOP        3
#define MAX_FRAMES           65536
#define RUNNER_TRIES         4
#define MAX_MAIN_STACK_BYTES (64 << 20)

/* The words of a struct chain_frame. */
enum {
    WORD_CODE,
    WORD_INSTRUCTION,
    WORD_GLOBALS,
    WORD_SELF,
    WORD_MARK, /* its low byte is `is_entry` or `owner` */
};

struct named_state {
    uint64_t address;
    uint64_t pthread;
};

/* Returns a list of struct named_state, newest first. */
static GArray *list_states(const struct cpython *python)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t interpreter = cpython_peek(python, python->runtime + layout->runtime.interpreters);
    GArray *states = g_array_new(false, false, sizeof(struct named_state));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    uint64_t words[THREAD_STATE_BYTES / sizeof(uint64_t)];

    for (int i = 0; interpreter && i < CPYTHON_MAX_INTERPRETERS; i++) {
        uint64_t state = cpython_peek(python, interpreter + layout->interpreter.threads);

        while (
            state && states->len < CPYTHON_MAX_THREAD_STATES &&
            g_hash_table_add(seen, (void *)state) &&
            process_read(python->process, state, words, layout->thread.thread_id + sizeof *words)) {
            struct named_state named = {state, words[layout->thread.thread_id / sizeof *words]};

            g_array_append_val(states, named);
            state = words[CPYTHON_THREAD_NEXT / sizeof *words];
        }
        interpreter = cpython_peek(python, interpreter + layout->interpreter.next);
    }
    if (interpreter)
        cpython_note_bound(python, CPYTHON_MAX_INTERPRETERS, "interpreters",
                           "the frames, locks and GILs of the oldest were not read");
    if (states->len == CPYTHON_MAX_THREAD_STATES)
        cpython_note_bound(python, CPYTHON_MAX_THREAD_STATES - 1, "thread states",
                           "the frames and locks of the oldest were not read");
    return states;
}

static GHashTable *index_states(const struct cpython *python)
{
    GHashTable *index = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) states = list_states(python);

    each_element (const struct named_state, state, states) {
        GArray *own = g_hash_table_lookup(index, (void *)state->pthread);

        if (!own) {
            own = g_array_new(false, false, sizeof(uint64_t));
            g_hash_table_insert(index, (void *)state->pthread, own);
        }
        if (own->len < CPYTHON_MAX_INTERPRETERS)
            g_array_append_val(own, state->address);
    }
    return index;
}

const GArray *cpython_states_of(struct cpython *python, const struct thread *thread)
{
    if (!python->states || python->states_ns != thread->seen_ns) {
        g_clear_pointer(&python->states, g_hash_table_unref);
        python->states = index_states(python);
        python->states_ns = thread->seen_ns;
    }
    if (!thread->state.pthread)
        return NULL;
    return g_hash_table_lookup(python->states, (void *)thread->state.pthread);
}

bool cpython_has_state(const struct cpython *python, uint64_t pthread)
{
    g_autoptr(GHashTable) index = index_states(python);

    return g_hash_table_contains(index, (void *)pthread);
}

uint64_t cpython_main_state(const struct cpython *python)
{
    g_autoptr(GArray) states = list_states(python);

    return states->len ? g_array_index(states, struct named_state, states->len - 1).address : 0;
}

static struct chain_recipe recipe_for(const struct cpython_layout *layout)
{
    return (struct chain_recipe){
        .next_thread = CPYTHON_THREAD_NEXT,
        .pthread = layout->thread.thread_id,
        .anchor = layout->thread.cframe,
        .first_frame = layout->thread.frame ?: layout->cframe.frame,
        .anchor_has_frame = !layout->thread.frame,
        .caller = layout->frame.previous,
        .words =
            {
                [WORD_CODE] = layout->frame.code,
                [WORD_INSTRUCTION] = layout->frame.instruction,
                [WORD_GLOBALS] = layout->frame.globals,
                [WORD_SELF] = layout->frame.locals,
                [WORD_MARK] = layout->frame.owner ?: layout->frame.is_entry,
            },
    };
}

bool cpython_chain_recipe(struct process *process, struct chain_recipe *recipe)
{
    const struct cpython *python = cpython_readable(process);

    if (!python)
        return false;

    const struct cpython_layout *layout = &python->layout;
    uint64_t interpreter = cpython_peek(python, python->runtime + layout->runtime.interpreters);

    *recipe = recipe_for(layout);
    /* The main interpreter is the last. */
    for (int i = 0; interpreter && i < CPYTHON_MAX_INTERPRETERS; i++) {
        recipe->threads = interpreter + layout->interpreter.threads;
        interpreter = cpython_peek(python, interpreter + layout->interpreter.next);
    }
    return recipe->threads != 0;
}

static uint64_t cframe_of(const struct cpython *python, uint64_t state)
{
    uint16_t offset = python->layout.thread.cframe;

    return offset ? cpython_peek(python, state + offset) : 0;
}

/* Whether the frame is the one half as far along. Any loop comes to that within two rounds. */
static bool closes_loop(const GArray *chain, uint64_t frame)
{
    return chain->len > 0 &&
           g_array_index(chain, struct chain_frame, (chain->len - 1) / 2).address == frame;
}

/* Fills in the words of the frame at `frame->address`. */
static bool read_frame(const struct cpython *python, const struct chain_recipe *recipe,
                       struct chain_frame *frame, uint64_t *caller)
{
    char bytes[MAX_FRAME_BYTES] = {0};

    if (!process_read(python->process, frame->address, bytes,
                      python->layout.frame.locals + sizeof(uint64_t)))
        return false;
    for (int i = 0; i < CHAIN_FRAME_WORDS; i++)
        memcpy(&frame->words[i], bytes + recipe->words[i], sizeof(uint64_t));
    memcpy(caller, bytes + recipe->caller, sizeof *caller);
    return true;
}

/*
 * Returns a list of struct chain_frame: what the kernel would copy for a sample. `is_whole` may be
 * NULL.
 */
static GArray *read_chain(const struct cpython *python, uint64_t state, bool *is_whole)
{
    struct chain_recipe recipe = recipe_for(&python->layout);
    uint64_t holder = recipe.anchor_has_frame ? cframe_of(python, state) : state;
    struct chain_frame frame = {.address = cpython_peek(python, holder + recipe.first_frame)};
    GArray *chain = g_array_new(false, false, sizeof frame);
    uint64_t caller;

    while (frame.address && chain->len < MAX_FRAMES && !closes_loop(chain, frame.address) &&
           read_frame(python, &recipe, &frame, &caller)) {
        g_array_append_val(chain, frame);
        frame.address = caller;
    }
    if (frame.address && chain->len == MAX_FRAMES)
        cpython_note_bound(python, MAX_FRAMES, "frames in one thread",
                           "the outer ones and their locks were not read");
    if (is_whole)
        *is_whole = !frame.address;
    return chain;
}

static bool is_entry_frame(const struct cpython_layout *layout, const struct chain_frame *frame)
{
    return layout->frame.owner && (uint8_t)frame->words[WORD_MARK] == OWNER_IS_LOOP;
}

static bool is_last_of_loop(const struct cpython_layout *layout, const struct chain_frame *frame)
{
    if (layout->frame.owner)
        return is_entry_frame(layout, frame);
    return !layout->frame.is_entry || (uint8_t)frame->words[WORD_MARK];
}

uint64_t cpython_stack_anchor(const struct cpython *python, uint64_t state)
{
    if (python->layout.thread.cframe) {
        uint64_t cframe = cframe_of(python, state);

        /* Outside the evaluation loop, it points to a member of the state itself. */
        return cframe - state < THREAD_STATE_BYTES ? 0 : cframe;
    }

    g_autoptr(GArray) chain = read_chain(python, state, NULL);

    each_element (const struct chain_frame, frame, chain) {
        /* From 3.15, every chain ends in an entry frame that lies in the state itself. */
        if (is_entry_frame(&python->layout, frame) && frame->address - state >= THREAD_STATE_BYTES)
            return frame->address;
    }
    return 0;
}

/* A libc thread's stack ends at its `struct pthread`; the first thread's lies above that. */
bool cpython_sleeps_below(const struct thread *thread, uint64_t address)
{
    uint64_t bottom = thread->state.registers.value[REGISTER_SP];
    uint64_t top = thread->state.pthread;

    return address - bottom < (top > bottom ? top - bottom : MAX_MAIN_STACK_BYTES);
}

static void clear_frame(void *frame)
{
    cpython_code_unref(((struct cpython_frame *)frame)->code);
}

GArray *cpython_frames_create(void)
{
    GArray *frames = g_array_new(false, false, sizeof(struct cpython_frame));

    g_array_set_clear_func(frames, clear_frame);
    return frames;
}

static void add_frame(struct cpython *python, const struct chain_frame *raw, uint32_t loop,
                      GArray *frames)
{
    struct cpython_frame frame = {
        .address = raw->address,
        .code = cpython_code_ref(python, cpython_untag(raw->words[WORD_CODE])),
        .globals = raw->words[WORD_GLOBALS],
        .self = cpython_untag(raw->words[WORD_SELF]),
        .loop = loop,
    };

    if (!frame.code)
        return;
    frame.index = cpython_code_index(python, frame.code, raw->words[WORD_INSTRUCTION]);
    g_array_append_val(frames, frame);
}

bool cpython_frames_add(struct cpython *python, uint64_t address, GArray *frames)
{
    struct chain_recipe recipe = recipe_for(&python->layout);
    struct chain_frame raw = {.address = address};
    guint count = frames->len;
    uint64_t caller;

    if (address && read_frame(python, &recipe, &raw, &caller))
        add_frame(python, &raw, 0, frames);
    return frames->len > count;
}

uint64_t cpython_frame_local(const struct cpython *python, const struct cpython_frame *frame,
                             const char *name)
{
    int index = frame ? cpython_code_local(python, frame->code, name) : -1;
    uint64_t slot =
        index < 0 ? 0 : frame->address + python->layout.frame.locals + index * sizeof slot;
    uint64_t value = cpython_untag(cpython_peek(python, slot));

    return cpython_has_type(python, value, "cell") ? cpython_field(python, value, 0) : value;
}

static GArray *decode_chain(struct cpython *python, const struct chain_frame *chain, size_t depth,
                            uint64_t cframe, struct stack_copy *stack)
{
    const struct cpython_layout *layout = &python->layout;
    GArray *frames = cpython_frames_create();
    uint32_t loop = 0;
    guint anchored = 0;

    for (size_t i = 0; i < depth; i++) {
        const struct chain_frame *raw = &chain[i];
        uint64_t anchor = is_entry_frame(layout, raw) ? raw->address : cframe;

        if (!is_entry_frame(layout, raw))
            add_frame(python, raw, loop, frames);
        if (!is_last_of_loop(layout, raw))
            continue;
        while (anchored < frames->len)
            g_array_index(frames, struct cpython_frame, anchored++).anchor = anchor;
        if (cframe && !stack_copy_read(stack, cframe + layout->cframe.previous, &cframe))
            cframe = 0;
        loop++;
    }
    return frames;
}

static size_t count_with_code(const struct cpython_layout *layout, const GArray *chain)
{
    size_t count = 0;

    each_element (const struct chain_frame, frame, chain)
        count += !is_entry_frame(layout, frame);
    return count;
}

static GArray *read_frames(struct cpython *python, uint64_t state, bool *is_whole)
{
    g_autoptr(GArray) chain = read_chain(python, state, is_whole);
    struct stack_copy stack = {.live = python->process};
    GArray *frames = decode_chain(python, (const struct chain_frame *)chain->data, chain->len,
                                  cframe_of(python, state), &stack);

    *is_whole &= frames->len == count_with_code(&python->layout, chain);
    stack_copy_clear(&stack);
    return frames;
}

GArray *cpython_frames_of_state(struct cpython *python, uint64_t state, bool *is_whole)
{
    bool was_whole;
    GArray *frames = read_frames(python, state, &was_whole);

    /* A running thread may free a frame while we follow it. */
    for (int i = 1; is_whole && !was_whole && i < RUNNER_TRIES; i++) {
        g_array_unref(frames);
        frames = read_frames(python, state, &was_whole);
    }
    if (is_whole)
        *is_whole = was_whole;
    return frames;
}

bool cpython_runs_frames(const struct thread *thread, const GArray *frames)
{
    const struct cpython_frame *innermost = cpython_frame_at(frames, 0);
    bool has_registers =
        thread->state.run != RUN_STATE_RUNNING && !(thread->state.flags & THREAD_WITHHELD);

    return innermost && (!innermost->anchor || !has_registers ||
                         cpython_sleeps_below(thread, innermost->anchor));
}

GArray *cpython_frames_of_thread(struct cpython *python, const struct thread *thread)
{
    const GArray *states = cpython_states_of(python, thread);

    for (guint i = 0; states && i < states->len; i++) {
        g_autoptr(GArray) frames =
            cpython_frames_of_state(python, g_array_index(states, uint64_t, i), NULL);

        if (cpython_runs_frames(thread, frames))
            return g_steal_pointer(&frames);
    }
    return cpython_frames_create();
}

GArray *cpython_frames_of_sample(struct cpython *python, struct sampled_thread *thread)
{
    const struct frame_chain *chain = thread->chain;

    if (!chain)
        return cpython_frames_create();
    return decode_chain(python, chain->frames, chain->depth, chain->anchor, &thread->stack);
}
