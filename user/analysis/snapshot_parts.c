#include "analysis/snapshot_parts.h"

void partition_init(struct partition *partition)
{
    partition->parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    partition->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void partition_deinit(struct partition *partition)
{
    g_ptr_array_unref(partition->parts);
    g_hash_table_unref(partition->by_key);
}

void partition_add(struct partition *partition, const char *key, struct member member)
{
    GArray *part = g_hash_table_lookup(partition->by_key, key);

    if (!part) {
        part = g_array_new(false, false, sizeof member);
        g_ptr_array_add(partition->parts, part);
        g_hash_table_insert(partition->by_key, g_strdup(key), part);
    }
    g_array_append_val(part, member);
}

void key_add_frame(GString *key, const struct frame *frame, bool with_position)
{
    uint64_t position = frame->line;
    char text[80];

    /* Without a module the offset is an address, which differs from process to process. */
    if (!frame->line && frame->module)
        position = frame->offset;
    snprintf(text, sizeof text, " %p %p %" PRIx64, frame->function, frame->file ?: frame->module,
             with_position ? position : 0);
    g_string_append(key, text);
}

static bool matches(const char *pattern, const char *text)
{
    return !pattern || (text && pattern_matches(pattern, text));
}

const struct frame *find_frame(const struct stack *stack, const struct frame_pattern *patterns)
{
    for (size_t i = 0; stack && i < stack->depth; i++) {
        const struct frame *frame = &stack->frames[i];

        for (const struct frame_pattern *pattern = patterns; pattern->function; pattern++) {
            if (matches(pattern->file, frame->file) && matches(pattern->function, frame->function))
                return frame;
        }
    }
    return NULL;
}
