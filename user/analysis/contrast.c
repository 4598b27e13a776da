/* Words for where a thread is, which tell it from another that is nearly in the same place. */
#include "analysis/snapshot_parts.h"

static bool has_frames(const struct snapshot_group *group)
{
    return group->stack && group->stack->depth > 0;
}

/* The index of the frame that a place is named after. */
static size_t naming_index(const struct stack *stack)
{
    const struct frame *programs = stack_own_frame(stack, OWN_SURELY);

    if (programs)
        return programs - stack->frames;
    /* An interpreted program that is installed as a package is all library code. */
    for (size_t i = 0; i < stack->depth; i++) {
        if (frame_is_of_language(&stack->frames[i]))
            return i;
    }
    return (stack_own_frame(stack, OWN_POSSIBLY) ?: stack->frames) - stack->frames;
}

/*
 * The index of the innermost frame, native libraries aside, at which `stack` differs from `other`.
 */
static size_t parting_index(const struct stack *stack, const struct stack *other)
{
    size_t first = naming_index(stack);

    for (size_t i = first, j = naming_index(other); i < stack->depth && j < other->depth;
         i++, j++) {
        const struct frame *mine = &stack->frames[i];
        const struct frame *theirs = &other->frames[j];

        if ((frame_is_own(mine, OWN_SURELY) || frame_is_of_language(mine)) &&
            (mine->function != theirs->function || mine->line != theirs->line))
            return i;
    }
    return first;
}

static char *describe_call(const struct stack *stack, size_t index)
{
    const struct frame *caller = &stack->frames[index];
    g_autofree char *function = frame_label(caller);
    GString *text = g_string_new("in ");

    if (index > 0 && stack->frames[index - 1].function)
        g_string_append_printf(text, "%s from ", stack->frames[index - 1].function);
    g_string_append(text, function);
    if (caller->file) {
        const char *file = frame_short_file(caller);

        g_string_append_printf(text, " (%s:%u)", file, caller->line);
    }
    return g_string_free(text, false);
}

char *contrast_place(const struct snapshot_group *group, const struct snapshot_group *other)
{
    if (!has_frames(group))
        return g_strdup_printf("%s with no stack to read", WORD_NAME(state_names, group->state));

    const struct frame *frame = &group->stack->frames[naming_index(group->stack)];
    g_autofree char *function = frame_label(frame);

    if (has_frames(other) &&
        other->stack->frames[naming_index(other->stack)].function == frame->function)
        return describe_call(group->stack, parting_index(group->stack, other->stack));
    return g_strconcat("in ", function, NULL);
}
