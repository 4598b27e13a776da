#include "waits/descriptors.h"

struct file_census descriptors_count(struct look *look, const GArray *descriptors)
{
    g_autoptr(GHashTable) unexplained = g_hash_table_new(NULL, NULL); /* references, by file */
    struct descriptor_record record;

    each_element (const struct descriptor, descriptor, descriptors) {
        void *left;

        if (!capture_look_at_descriptor(look->capture, descriptor->tid, descriptor->fd, &record))
            return (struct file_census){.has_other_users = true};
        if (!g_hash_table_lookup_extended(unexplained, (void *)record.file, NULL, &left))
            left = GUINT_TO_POINTER(record.references);
        if (left)
            g_hash_table_insert(unexplained, (void *)record.file,
                                GUINT_TO_POINTER(GPOINTER_TO_UINT(left) - 1));
    }

    struct file_census census = {.files = g_hash_table_size(unexplained)};
    GHashTableIter walk;
    void *left;

    for (g_hash_table_iter_init(&walk, unexplained); g_hash_table_iter_next(&walk, NULL, &left);)
        census.has_other_users |= left != NULL;
    return census;
}
