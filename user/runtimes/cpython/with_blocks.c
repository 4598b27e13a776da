/*
 * A `with` statement leaves its object's __exit__ method on the frame's value stack for as long as
 * its body runs. A frame that is in a call does not record how deep that stack is, and above the
 * top lie stale references. So we read only the part that the innermost exception handler would
 * keep, which is certainly alive, and which a `with` has joined only once __enter__ has returned.
 */
#include "runtimes/cpython/with_blocks.h"

#include "runtimes/cpython/objects.h"
#include "runtimes/cpython/releases.h"

#define MAX_BLOCKS 20 /* as the compiler limits nesting, up to 3.10 */

/* Offsets from the end of an object's header. */
#define METHOD_SELF           8
#define DESCRIPTOR_DEFINITION 24

/* What is known of one lock at one look. */
struct inside {
    const struct thread *thread; /* NULL if in doubt */
    GArray *frames;
    guint with; /* the index of the frame that has the statement */
    bool is_checked_thoroughly;
};

struct block {
    int32_t type;
    int32_t handler;
    int32_t depth;
};

static uint32_t depth_of_top_block(const struct cpython *python, uint64_t frame)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t count = peek_number(python->process, frame + layout->frame.block_count, 4);
    struct block block = {0};

    if (count > 0 && count <= MAX_BLOCKS)
        process_read(python->process, frame + layout->frame.blocks + (count - 1) * sizeof block,
                     &block, sizeof block);
    return block.depth;
}

uint64_t cpython_stack_bottom(const struct cpython *python, const struct cpython_frame *frame)
{
    const struct cpython_layout *layout = &python->layout;

    if (layout->frame.blocks)
        return cpython_peek(python, frame->address + layout->frame.value_stack);
    return frame->address + layout->frame.locals +
           cpython_tuple_length(python, frame->code->local_names) * sizeof(uint64_t);
}

uint32_t cpython_kept_values(const struct cpython *python, const struct cpython_frame *frame,
                             uint64_t values[static CPYTHON_MAX_KEPT])
{
    uint64_t bottom = cpython_stack_bottom(python, frame);
    uint32_t depth = python->layout.frame.blocks
                         ? depth_of_top_block(python, frame->address)
                         : cpython_code_kept_depth(python, frame->code, frame->index);

    /* A running thread's depth may be misread. */
    if (depth > CPYTHON_MAX_KEPT && depth <= UINT16_MAX)
        cpython_note_bound(python, CPYTHON_MAX_KEPT, "values in the nested blocks of one function",
                           "the inner `with` statements were not read");
    depth = MIN(depth, CPYTHON_MAX_KEPT);
    return process_read(python->process, bottom, values, depth * sizeof *values) ? depth : 0;
}

static bool defines_exit(const struct cpython *python, uint64_t definition)
{
    return strcmp(peek_text(python->process, cpython_peek(python, definition)).text, "__exit__") ==
           0;
}

static uint64_t lock_of_condition(const struct cpython *python, uint64_t object)
{
    return cpython_has_type(python, object, "Condition")
               ? cpython_attribute(python, object, "_lock")
               : 0;
}

/* The object that the value would unlock, or 0. From 3.14, a method's self is the next value. */
static uint64_t unlocked_by(const struct cpython *python, uint64_t value, uint64_t next)
{
    struct peeked_text type = cpython_type_name(python, value);

    if (strcmp(type.text, "builtin_function_or_method") == 0)
        return cpython_builtin_self(python, value, "__exit__");
    if (strcmp(type.text, "method_descriptor") == 0 &&
        defines_exit(python, cpython_field(python, value, DESCRIPTOR_DEFINITION)))
        return next;
    if (strcmp(type.text, "method") == 0)
        return lock_of_condition(python, cpython_field(python, value, METHOD_SELF));
    if (strcmp(type.text, "function") == 0)
        return lock_of_condition(python, next);
    return 0;
}

/* Condition.wait() lets go of its lock. Event.wait() and Barrier.wait() only call it. */
static bool is_waiting_without(const struct cpython *python, const struct cpython_frame *frame,
                               uint64_t lock)
{
    if (!cpython_code_is(frame->code, "threading.py", "wait") ||
        cpython_attribute(python, frame->self, "_cond"))
        return false;

    uint64_t released = cpython_attribute(python, frame->self, "_lock");

    return released == lock || !released;
}

static bool has_let_go(const struct cpython *python, const GArray *frames, guint with,
                       uint64_t lock)
{
    for (guint i = 0; i <= with; i++) {
        if (is_waiting_without(python, cpython_frame_at(frames, i), lock))
            return true;
    }
    return false;
}

static void destroy_inside(void *inside)
{
    g_array_unref(((struct inside *)inside)->frames);
    g_free(inside);
}

static void add_blocks_of_frame(struct cpython *python, const struct thread *thread, GArray *frames,
                                guint index)
{
    uint64_t values[CPYTHON_MAX_KEPT + 1] = {0};
    uint32_t depth = cpython_kept_values(python, cpython_frame_at(frames, index), values);

    for (uint32_t i = 0; i < depth; i++) {
        uint64_t lock = unlocked_by(python, cpython_untag(values[i]), cpython_untag(values[i + 1]));

        if (!cpython_has_type(python, lock, "_thread.lock") ||
            has_let_go(python, frames, index, lock))
            continue;

        bool is_in_doubt = g_hash_table_contains(python->with_blocks, (void *)lock) ||
                           cpython_frames_may_release(python, frames, index);
        struct inside inside = {is_in_doubt ? NULL : thread, g_array_ref(frames), .with = index};

        g_hash_table_insert(python->with_blocks, (void *)lock, g_memdup2(&inside, sizeof inside));
    }
}

/*
 * Returns a list of uint64_t: what the frames keep for their blocks, with each method's self in its
 * place.
 */
static GArray *list_managers(const struct cpython *python, const struct inside *inside)
{
    GArray *managers = g_array_new(false, false, sizeof(uint64_t));
    uint64_t values[CPYTHON_MAX_KEPT];

    for (guint i = 0; i <= inside->with; i++) {
        for (uint32_t left =
                 cpython_kept_values(python, cpython_frame_at(inside->frames, i), values);
             left-- > 0;) {
            uint64_t value = cpython_untag(values[left]);

            if (cpython_has_type(python, value, "method"))
                value = cpython_field(python, value, METHOD_SELF);
            if (!cpython_has_type(python, value, "function"))
                g_array_append_val(managers, value);
        }
    }
    return managers;
}

static void check_thoroughly(struct cpython *python, struct inside *inside, uint64_t lock)
{
    g_autoptr(GArray) managers = list_managers(python, inside);

    if (cpython_helpers_may_release(python, inside->frames, inside->with, managers, lock))
        inside->thread = NULL;
    inside->is_checked_thoroughly = true;
}

const struct thread *cpython_thread_inside(struct cpython *python, const struct look *look,
                                           uint64_t lock, bool thorough)
{
    const GPtrArray *threads = look_threads_of(look, python->process->id.pid);

    if (!python->with_blocks || python->with_blocks_ns != look->now_ns) {
        g_clear_pointer(&python->with_blocks, g_hash_table_unref);
        python->with_blocks = g_hash_table_new_full(NULL, NULL, NULL, destroy_inside);
        python->with_blocks_ns = look->now_ns;
        each_item (const struct thread, thread, threads) {
            g_autoptr(GArray) frames = cpython_frames_of_thread(python, thread);

            for (guint i = 0; i < frames->len; i++)
                add_blocks_of_frame(python, thread, frames, i);
        }
    }

    struct inside *inside = g_hash_table_lookup(python->with_blocks, (void *)lock);

    /* If a lone thread has let go, nobody else is there to have taken the lock. */
    if (inside && inside->thread && thorough && !inside->is_checked_thoroughly && threads->len > 1)
        check_thoroughly(python, inside, lock);
    return inside ? inside->thread : NULL;
}
