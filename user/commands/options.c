#include "commands/options.h"

#include <getopt.h>

#include "util/duration.h"

/* What getopt_long() returns for an operand, and for the first option without a letter. */
#define CODE_OPERAND    1
#define CODE_FIRST_LONG 256

/* An option, and the field that it fills. */
struct binding {
    const struct option_spec *spec;
    void *field;
    int code;
};

static const struct option_spec common_options[] = {
    {'h', "help", .parse = option_flag, .offset = offsetof(struct operands, help)},
    {'V', "version", .parse = option_flag, .offset = offsetof(struct operands, version)},
    {0},
};

bool option_flag(void *field, const char *text G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    *(bool *)field = true;
    return true;
}

bool option_text(void *field, const char *text, GError **error)
{
    *(const char **)field = text;
    return *text || fail_usage(error, "its value is empty");
}

bool option_duration(void *field, const char *text, GError **error)
{
    return duration_parse(text, field) ||
           fail_usage(error, "'%s' is not a duration; write one like 10, 10s, 500ms or 2m", text);
}

static void bind_options(GArray *bindings, const struct option_spec *specs, void *data)
{
    for (const struct option_spec *spec = specs; spec->name; spec++) {
        struct binding binding = {
            .spec = spec,
            .field = (char *)data + spec->offset,
            .code = spec->letter ?: CODE_FIRST_LONG + (int)bindings->len,
        };

        if (spec->initial)
            spec->parse(binding.field, spec->initial, NULL);
        g_array_append_val(bindings, binding);
    }
}

static const struct binding *find_binding(const GArray *bindings, int code)
{
    each_element (const struct binding, binding, bindings) {
        if (binding->code == code)
            return binding;
    }
    return NULL;
}

static void describe_to_getopt(const GArray *bindings, GString *letters, GArray *names)
{
    each_element (const struct binding, binding, bindings) {
        const struct option_spec *spec = binding->spec;
        struct option name = {spec->name, spec->value ? required_argument : no_argument, NULL,
                              binding->code};

        g_array_append_val(names, name);
        if (spec->letter)
            g_string_append_printf(letters, "%c%s", spec->letter, spec->value ? ":" : "");
    }
}

/* Explains what getopt_long() refused. `word` is the last one that it finished. */
static bool refuse(const GArray *bindings, const char *word, GError **error)
{
    const struct binding *known = find_binding(bindings, optopt);

    if (known && known->spec->value)
        return fail_usage(error, "--%s needs a value: --%s %s", known->spec->name,
                          known->spec->name, known->spec->value);
    if (known)
        return fail_usage(error, "--%s takes no value", known->spec->name);
    if (optopt)
        return fail_usage(error, "unknown option -%c; --help lists the options", optopt);
    return fail_usage(error, "unknown or ambiguous option %s; --help lists the options", word);
}

static bool store(const struct binding *binding, const char *text, GError **error)
{
    const struct option_spec *spec = binding->spec;

    /* In "-o --once", assume a forgotten value rather than a file called "--once". */
    if (text && g_str_has_prefix(text, "--"))
        return fail_usage(error, "--%s needs a value before '%s'", spec->name, text);
    if (spec->parse(binding->field, text, error))
        return true;
    g_prefix_error(error, "--%s: ", spec->name);
    return false;
}

bool options_parse(const struct option_use *uses, int argc, char **argv, void *arguments,
                   struct operands *operands, GError **error)
{
    g_autoptr(GArray) bindings = g_array_new(false, false, sizeof(struct binding));
    g_autoptr(GArray) names = g_array_new(true, true, sizeof(struct option));
    g_autoptr(GString) letters = g_string_new("-:");
    int code;

    *operands = (struct operands){.words = g_ptr_array_new()};
    bind_options(bindings, common_options, operands);
    for (const struct option_use *use = uses; use->group; use++)
        bind_options(bindings, use->group->options, (char *)arguments + use->offset);
    describe_to_getopt(bindings, letters, names);

    optind = 0;
    while ((code = getopt_long(argc, argv, letters->str, (void *)names->data, NULL)) != -1) {
        const struct binding *binding = find_binding(bindings, code);

        if (code == CODE_OPERAND)
            g_ptr_array_add(operands->words, optarg);
        else if (!binding)
            return refuse(bindings, argv[optind - 1], error);
        else if (!store(binding, optarg, error))
            return false;
    }
    if (optind > 1 && strcmp(argv[optind - 1], "--") == 0)
        operands->rest = argv + optind;
    return true;
}

void options_clear(const struct option_use *uses, void *arguments, struct operands *operands)
{
    for (const struct option_use *use = uses; use->group; use++) {
        if (use->group->clear)
            use->group->clear((char *)arguments + use->offset);
    }
    g_clear_pointer(&operands->words, g_ptr_array_unref);
}
