/* Turns the symbols of compiled Julia back into the names that its source has. */
#include "runtimes/julia/build.h"

/* Images spell each character that a linker would refuse as a few capitals and a dot. */
static void restore_characters(GString *name)
{
    static const char *const spellings[][2] = {
        {"NOT.", "!"}, {"YY.", "#"}, {"SUM.", "+"}, {"SUB.", "-"}, {"MUL.", "*"}, {"DIV.", "/"},
        {"EQ.", "="},  {"LT.", "<"}, {"GT.", ">"},  {"AT.", "@"},  {"DOT.", "."},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        g_string_replace(name, spellings[i][0], spellings[i][1], 0);
}

static name_t source_name(const char *symbol)
{
    static const char *const prefixes[] = {"julia_", "japi1_", "japi3_"};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        const char *start = g_str_has_prefix(symbol, prefixes[i]) ? strchr(symbol, '_') + 1 : "";
        const char *number = strrchr(start, '_');

        if (number && number > start && g_ascii_isdigit(number[1])) {
            g_autoptr(GString) name = g_string_new_len(start, number - start);

            restore_characters(name);
            return name_new(name->str);
        }
    }

    /* The debug information ends the name of an inlined function with a semicolon. */
    return name_printf("%.*s", (int)strcspn(symbol, ";"), symbol);
}

void julia_tidy_frame(struct frame *frame)
{
    name_t symbol = frame->function;

    if (!symbol)
        return;
    /* Such a function only adapts a calling convention. */
    if (g_str_has_prefix(symbol, "jfptr_"))
        frame->flags |= FRAME_SYSTEM;
    frame->function = source_name(symbol);
    name_unref(symbol);
}
