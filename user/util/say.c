#include "util/say.h"

#include "util/escape.h"

void say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *message = escape_plain(raw);

    fprintf(stderr, "lockbpf: %s\n", message);
}
