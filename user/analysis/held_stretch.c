/*
 * The hold is a stretch of the innermost function that both the wait and the release are under. If
 * no release was seen, it is the rest of the function that waited. In a function that only
 * releases, it is what comes before that.
 *
 * The calls that take and release are no part of it. A call that releases a lock and also waits, as
 * a condition's or a queue's does, has let go of the lock for that wait.
 */
#include "analysis/held_stretch.h"

#include "report/bottleneck.h"

/* Where a call stands in its function: by its line, and within a line by its address. */
static uint64_t position_of(const struct frame *frame)
{
    return (uint64_t)frame->line << 32 | (frame->module ? (uint32_t)frame->offset : 0);
}

static const struct frame *find_function(const struct stack *stack, const struct frame *wanted)
{
    for (size_t i = 0; i < stack->depth; i++) {
        if (frames_share_function(&stack->frames[i], wanted))
            return &stack->frames[i];
    }
    return NULL;
}

/*
 * Whether one call has both taken and released. An interpreter's frame has only a line, which may
 * also be that of a block's entry and exit, but those call two different functions.
 */
static bool is_one_call(const struct stack *taken, const struct frame *from,
                        const struct stack *release, const struct frame *until)
{
    if (position_of(from) != position_of(until))
        return false;
    return from->module ||
           (from > taken->frames && until > release->frames && frame_is_of_language(from - 1) &&
            frames_share_function(from - 1, until - 1));
}

bool held_stretch_has(const struct span *wait, const struct stack *stack)
{
    const struct stack *taken = wait->stack;
    const struct stack *release = wait->release;
    bool has_release = release && release->depth > 0;
    const struct frame *end = taken->frames + taken->depth;
    const struct frame *releaser = has_release ? stack_work_site(release) : NULL;
    const struct frame *in_releaser =
        releaser && releaser->function && !find_function(taken, releaser)
            ? find_function(stack, releaser)
            : NULL;

    if (in_releaser)
        return position_of(in_releaser) < position_of(releaser);
    for (const struct frame *from = stack_work_site(taken); from && from < end; from++) {
        const struct frame *until = has_release ? find_function(release, from) : NULL;

        if (!from->function || !frame_is_programs(from) || (has_release && !until))
            continue;

        const struct frame *at = find_function(stack, from);

        if (!at || position_of(at) <= position_of(from) ||
            (until && is_one_call(taken, from, release, until)))
            return false;
        /* A block's exit is on the line that opens it, and a compiler may move a release up. */
        return !until || position_of(until) <= position_of(from) ||
               position_of(at) < position_of(until);
    }
    return false;
}
