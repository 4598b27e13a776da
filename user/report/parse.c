/*
 * A tree of Jansson values takes more than ten times the memory of its text. So Jansson reads the
 * report with blanks in place of what its long lists hold, and then their elements one at a time.
 */
#include "report/parse.h"

#include "report/decode.h"
#include "report/load.h"

/* A list between its brackets. */
struct long_list {
    const char *key;
    size_t start;
    size_t end;
};

static const char *const long_keys[] = {"locks", "idle", "blocked", "classes", "events", "holds"};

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

/* `quoted` is a string of the text, with its quotes. NULL if it is no long list's key. */
static const char *find_long_key(const char *quoted, size_t size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(long_keys); i++) {
        if (size == strlen(long_keys[i]) + 2 && memcmp(quoted + 1, long_keys[i], size - 2) == 0)
            return long_keys[i];
    }
    return NULL;
}

/* In the order of the text. Jansson refuses a key that comes twice, so there cannot be more. */
static GArray *find_long_lists(struct text text)
{
    GArray *lists = g_array_new(false, false, sizeof(struct long_list));
    const char *key = NULL;
    int depth;

    for (size_t at = parse_skip_space(text, 0) + 1;
         at < text.size && lists->len < G_N_ELEMENTS(long_keys);) {
        size_t start = at++;
        char byte = text.bytes[start];

        if (byte == '"') {
            at = skip_string(text, start);
            key = find_long_key(text.bytes + start, at - start);
        } else if (byte == '[' || byte == '{') {
            at = parse_skip_brackets(text, start, &depth);
            if (key && byte == '[' && depth == 0)
                g_array_append_vals(lists, &(struct long_list){key, start + 1, at - 1}, 1);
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

struct outline {
    struct text text;
    const GArray *lists;
    size_t at;
};

/* Lines and columns stay as they are, for errors. */
static size_t read_outline(void *buffer, size_t room, void *context)
{
    struct outline *outline = context;
    size_t start = outline->at;
    size_t size = MIN(room, outline->text.size - start);
    char *piece = memcpy(buffer, outline->text.bytes + start, size);

    each_element (const struct long_list, list, outline->lists) {
        for (size_t at = MAX(list->start, start); at < MIN(list->end, start + size); at++) {
            if (piece[at - start] != '\n')
                piece[at - start] = ' ';
        }
    }
    outline->at += size;
    return size;
}

json_t *parse_outline(struct text text, GError **error)
{
    g_autoptr(GArray) lists = find_long_lists(text);
    json_error_t problem;
    json_t *root = json_load_callback(read_outline, &(struct outline){text, lists, 0},
                                      JSON_REJECT_DUPLICATES, &problem);

    if (!root)
        explain(text, 0, &problem, error);
    return root;
}

static bool parse_list(struct text text, const struct long_list *list, struct report *report,
                       GError **error)
{
    const size_t flags = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK;
    size_t at = parse_skip_space(text, list->start);

    if (at == list->end)
        return true;
    for (size_t index = 0;; index++) {
        json_error_t problem;
        g_autoptr(json_t) element = json_loadb(text.bytes + at, text.size - at, flags, &problem);

        if (!element)
            return explain(text, at, &problem, error);
        if (!report_decode_element(report, list->key, index, element, error))
            return false;
        at = parse_skip_space(text, at + problem.position);
        if (at >= list->end)
            return true;
        if (text.bytes[at++] != ',')
            return fail(error, "damaged JSON at line %zu: ',' expected after %s[%zu]",
                        parse_line_at(text, at), list->key, index);
    }
}

bool parse_long_lists(struct text text, struct report *report, GError **error)
{
    g_autoptr(GArray) lists = find_long_lists(text);

    each_element (const struct long_list, list, lists) {
        if (!parse_list(text, list, report, error))
            return false;
    }
    return true;
}
