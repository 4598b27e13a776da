#include "waits/descriptors.h"

struct file_census descriptors_count(struct look *look, const GArray *descriptors)
{
    g_autoptr(GHashTable) unexplained = g_hash_table_new(NULL, NULL); /* references, by file */
    struct file_usage usage;

    each_element (const struct descriptor, descriptor, descriptors) {
        void *left;

        if (!look->source->read_file_usage(look->source, descriptor->tid, descriptor->fd, &usage))
            return (struct file_census){.has_other_users = true};
        if (!g_hash_table_lookup_extended(unexplained, (void *)usage.file, NULL, &left))
            left = GUINT_TO_POINTER(usage.references);
        if (left)
            g_hash_table_insert(unexplained, (void *)usage.file,
                                GUINT_TO_POINTER(GPOINTER_TO_UINT(left) - 1));
    }

    struct file_census census = {.files = g_hash_table_size(unexplained)};
    GHashTableIter walk;
    void *left;

    for (g_hash_table_iter_init(&walk, unexplained); g_hash_table_iter_next(&walk, NULL, &left);)
        census.has_other_users |= left != NULL;
    return census;
}
