/* Demangles the names of C++ and Rust, with libiberty. */
#include "elf/symbols/symbols.h"

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora and RHEL */
#endif
#include <setjmp.h>

#define MAX_NAME_BYTES 2048

struct output {
    char text[MAX_NAME_BYTES];
    size_t length;
    jmp_buf full;
};

/* A short symbol can expand without end. These demanglers allocate nothing, so we may jump out. */
static void append(const char *piece, size_t length, void *context)
{
    struct output *output = context;
    size_t room = sizeof output->text - output->length;

    if (length == 0) /* `piece` may then be NULL */
        return;
    memcpy(output->text + output->length, piece, MIN(length, room));
    output->length += MIN(length, room);
    if (length >= room)
        longjmp(output->full, 1);
}

static bool demangle_into(const char *symbol, struct output *output)
{
    if (setjmp(output->full))
        return true;
    /* Rust's older scheme is valid C++ too, so it goes first. */
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, output))
        return true;
    output->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, output);
}

name_t demangle(const char *symbol)
{
    static const char *const suffixes[] = {"@",      ".cold",      ".constprop.", ".isra.",
                                           ".llvm.", ".lto_priv.", ".part."};
    g_autofree char *plain = g_strndup(symbol, strnlen(symbol, MAX_NAME_BYTES));
    struct output output = {.length = 0};

    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        char *suffix = strstr(plain, suffixes[i]);

        if (suffix && suffix != plain)
            *suffix = '\0';
    }
    return demangle_into(plain, &output) ? name_printf("%.*s", (int)output.length, output.text)
                                         : name_new(plain);
}
