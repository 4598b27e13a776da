#include "util/notes.h"

#define MAX_NOTES 100

GPtrArray *notes_create(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)name_unref);
}

void notes_add(GPtrArray *notes, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    const char *note = notes->len < MAX_NOTES ? text : "Further notes were left out.";

    if (!g_ptr_array_find_with_equal_func(notes, note, g_str_equal, NULL))
        g_ptr_array_add(notes, (void *)name_new(note));
}
