/* Prints a command's --help from its table of options. */
#include "commands/command.h"

#define HELP_COLUMN 24

static void print_usage(const char *prefix, const struct command *command)
{
    g_autofree char *usage = command->name ? g_strjoin(" ", command->name, command->usage, NULL)
                                           : g_strdup(command->usage);

    printf("%-6s lockbpf %-23s %s\n", prefix, usage, command->summary);
}

static void print_option(const struct option_spec *spec)
{
    g_autoptr(GString) forms = g_string_new(NULL);

    if (spec->letter)
        g_string_append_printf(forms, "-%c, ", spec->letter);
    g_string_append_printf(forms, "--%s", spec->name);
    if (spec->value)
        g_string_append_printf(forms, " %s", spec->value);
    printf("  %-*s %s", HELP_COLUMN - 3, forms->str, spec->help);
    if (spec->initial)
        printf(" (default %s)", spec->initial);
    putchar('\n');
}

void help_print(const struct command *command, const struct command *const *commands)
{
    if (!command->name)
        puts("lockbpf finds why a running program is stuck or slow.\n");
    print_usage("Usage:", command);
    for (; !command->name && *commands; commands++) {
        if (*commands != command)
            print_usage("", *commands);
    }
    for (const struct option_use *use = command->options; use->group; use++) {
        if (use->group->title)
            printf("\n%s\n", use->group->title);
        for (const struct option_spec *spec = use->group->options; spec->name; spec++)
            print_option(spec);
    }
    putchar('\n');
    print_option(&(struct option_spec){'h', "help", .help = "show this help"});
    print_option(&(struct option_spec){'V', "version", .help = "show the version"});
    if (command->epilogue)
        printf("\n%s", command->epilogue);
}
