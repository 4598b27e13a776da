/*
 * A tree of Jansson values takes more than ten times the memory of its text. So Jansson reads the
 * report without what its lists hold, and then their elements one at a time. A
 * large element, such as a finding with thousands of threads, is taken apart in the same way.
 */
#include "report/parse.h"

#include "report/decode.h"
#include "report/limits.h"

#define LARGE_ELEMENT_BYTES (64 * 1024)

struct extent {
    size_t start;
    size_t end;
};

struct list {
    struct extent elements;    /* between its brackets */
    const struct field *field; /* NULL if the list is only checked, and not kept */
};

size_t parse_skip_space(struct text text, size_t at)
{
    while (at < text.size && g_ascii_isspace(text.bytes[at]))
        at++;
    return at;
}

static size_t skip_string(struct text text, size_t at)
{
    for (at++; at < text.size && text.bytes[at] != '"'; at++)
        at += text.bytes[at] == '\\';
    return MIN(at + 1, text.size);
}

size_t parse_skip_brackets(struct text text, size_t at, int *depth)
{
    *depth = 1;
    for (at++; *depth != 0 && *depth <= LOAD_MAX_NESTING && at < text.size;) {
        char byte = text.bytes[at];

        *depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
        at = byte == '"' ? skip_string(text, at) : at + 1;
    }
    return at;
}

size_t parse_line_at(struct text text, size_t at)
{
    size_t line = 1;

    for (size_t i = 0; i < at; i++)
        line += text.bytes[i] == '\n';
    return line;
}

static bool is_key(struct text text, struct extent quoted, const char *key)
{
    return quoted.end - quoted.start == strlen(key) + 2 &&
           memcmp(text.bytes + quoted.start + 1, key, strlen(key)) == 0;
}

/* Whether the array under `key` is read apart. `record` is NULL in what is not kept. */
static bool is_list(struct text text, struct extent key, const struct record *record,
                    const struct field **found)
{
    *found = NULL;
    if (!record || (record == &report_record && is_key(text, key, "classes")))
        return true;
    for (const struct field *field = record->fields; field->key; field++) {
        if (field->type == FIELD_LIST && is_key(text, key, field->key))
            *found = field;
    }
    return *found != NULL;
}

/* Returns a list of struct list, in the order of the text. */
static GArray *find_lists(struct text text, struct extent object, const struct record *record)
{
    GArray *lists = g_array_new(false, false, sizeof(struct list));
    struct extent key = {0};
    struct list list;
    int depth;

    for (size_t at = parse_skip_space(text, object.start) + 1; at < object.end;) {
        size_t start = at++;
        char byte = text.bytes[start];

        if (byte == '"') {
            at = skip_string(text, start);
            key = (struct extent){start, at};
        } else if (byte == '[' || byte == '{') {
            at = parse_skip_brackets(text, start, &depth);
            list.elements = (struct extent){start + 1, at - 1};
            if (byte == '[' && depth == 0 && is_list(text, key, record, &list.field))
                g_array_append_val(lists, list);
        }
    }
    return lists;
}

/* `problem` is of the JSON that begins at `start`. */
static bool explain(struct text text, size_t start, const json_error_t *problem, GError **error)
{
    const char *newline = memrchr(text.bytes, '\n', start);
    size_t line = parse_line_at(text, start) + MAX(problem->line, 1) - 1;
    size_t column = MAX(problem->column, 0);

    if (problem->line <= 1)
        column += start - (newline ? (size_t)(newline + 1 - text.bytes) : 0);
    if (json_error_code(problem) == json_error_end_of_input_expected)
        return fail(error, "more follows the report at line %zu; keep one report in a file", line);
    if (json_error_code(problem) == json_error_null_character)
        return fail(error, "line %zu has \\u0000 in a string, which no name can hold", line);
    return fail(error, "damaged JSON at line %zu, column %zu: %s", line, column, problem->text);
}

/* An object's text without what its lists hold. With `keeps_places`, blanks stand for that. */
static GString *outline_of(struct text text, struct extent object, const GArray *lists,
                           bool keeps_places)
{
    GString *outline = g_string_new(NULL);
    size_t at = object.start;

    each_element (const struct list, list, lists) {
        g_string_append_len(outline, text.bytes + at, (gssize)(list->elements.start - at));
        for (at = list->elements.start; keeps_places && at < list->elements.end; at++)
            g_string_append_c(outline, text.bytes[at] == '\n' ? '\n' : ' ');
        at = list->elements.end;
    }
    return g_string_append_len(outline, text.bytes + at, (gssize)(object.end - at));
}

static json_t *load_outline(struct text text, struct extent object, const GArray *lists,
                            GError **error)
{
    g_autoptr(GString) outline = outline_of(text, object, lists, false);
    json_error_t problem;
    json_t *value = json_loadb(outline->str, outline->len, JSON_REJECT_DUPLICATES, &problem);

    if (value)
        return value;

    /* The error must have the file's line and column, which is worth reading the blanks for. */
    g_autoptr(GString) blanked = outline_of(text, object, lists, true);

    json_decref(json_loadb(blanked->str, blanked->len, JSON_REJECT_DUPLICATES, &problem));
    explain(text, object.start, &problem, error);
    return NULL;
}

static bool parse_lists(struct decoder *decoder, struct text text, const GArray *lists, void *data);

/* Appends the element at `*at` to the list `field` of `data`, and moves `*at` past it. */
static bool parse_element(struct decoder *decoder, struct text text, size_t *at,
                          const struct field *field, void *data)
{
    const size_t flags = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK;
    struct extent span = {*at, *at};
    g_autoptr(GArray) lists = NULL;
    g_autoptr(json_t) value = NULL;
    json_error_t problem;
    int depth;

    if (text.bytes[*at] == '{')
        span.end = parse_skip_brackets(text, *at, &depth);
    if (span.end - span.start > LARGE_ELEMENT_BYTES) {
        lists = find_lists(text, span, field ? field->record : NULL);
        value = load_outline(text, span, lists, decoder->error);
        if (!value)
            return false;
        *at = span.end;
    } else {
        value = json_loadb(text.bytes + *at, text.size - *at, flags, &problem);
        if (!value)
            return explain(text, *at, &problem, decoder->error);
        *at += problem.position;
    }

    void *element = field ? decode_element(decoder, value, field, data) : NULL;

    return (element || !field) && (!lists || parse_lists(decoder, text, lists, element));
}

static bool parse_list(struct decoder *decoder, struct text text, const struct list *list,
                       void *data)
{
    size_t length = decoder->path->len;
    size_t at = parse_skip_space(text, list->elements.start);

    if (at == list->elements.end)
        return true;
    for (size_t index = 0;; index++) {
        g_string_append_printf(decoder->path, ".%s[%zu]",
                               list->field ? list->field->key : "classes", index);
        if (!parse_element(decoder, text, &at, list->field, data))
            return false;
        at = parse_skip_space(text, at);
        if (at < list->elements.end && text.bytes[at] != ',')
            return fail(decoder->error, "damaged JSON at line %zu: ',' expected after %s",
                        parse_line_at(text, at), decoder->path->str + 1);
        g_string_truncate(decoder->path, length);
        if (at >= list->elements.end)
            return true;
        at = parse_skip_space(text, at + 1);
    }
}

static bool parse_lists(struct decoder *decoder, struct text text, const GArray *lists, void *data)
{
    each_element (const struct list, list, lists) {
        if (!parse_list(decoder, text, list, data))
            return false;
    }
    return true;
}

static bool check_schema(const json_t *root, GError **error)
{
    double schema = json_number_value(json_object_get(root, "schema"));

    if (schema > REPORT_SCHEMA)
        return fail(error, "the report has schema %g, and this lockbpf reads %d; use a newer one",
                    schema, REPORT_SCHEMA);
    return schema == REPORT_SCHEMA ||
           fail(error, NOT_A_REPORT, "its \"schema\" is not a known number");
}

bool parse_report(struct text text, struct report *report, GError **error)
{
    struct extent whole = {0, text.size};
    g_autoptr(GArray) lists = find_lists(text, whole, &report_record);
    g_autoptr(json_t) root = load_outline(text, whole, lists, error);
    g_autoptr(GString) path = g_string_new(NULL);
    struct decoder decoder = {report, path, error};

    return root && check_schema(root, error) && decode_report(&decoder, root) &&
           parse_lists(&decoder, text, lists, report);
}
