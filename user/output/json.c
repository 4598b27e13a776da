#include "output/json.h"

#include "output/escape.h"
#include "output/render.h"
#include "report/schema.h"

json_t *json_name(const char *text)
{
    if (!text)
        return json_null();

    g_autofree char *valid = escape_invalid(text);

    return json_string(valid);
}

static int append_piece(const char *piece, size_t size, void *out)
{
    g_string_append_len(out, piece, (gssize)size);
    return 0;
}

void json_append(GString *out, const json_t *value, bool indent)
{
    json_dump_callback(value, append_piece, out,
                       JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15) |
                           (indent ? JSON_INDENT(2) : JSON_COMPACT));
}

static json_t *write_record(json_t *object, const struct record *record, const void *data);

static json_t *write_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

json_t *json_time(uint64_t unix_ns)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((gint64)(unix_ns / NS_PER_S));
    g_autofree char *seconds = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S");

    return json_sprintf("%s.%06uZ", seconds, (unsigned)(unix_ns % NS_PER_S / NS_PER_US));
}

static json_t *write_ids(const GArray *ids)
{
    json_t *array = json_array();

    each_element (const int, id, ids)
        json_array_append_new(array, json_integer(*id));
    return array;
}

static json_t *write_names(const GPtrArray *names)
{
    json_t *array = json_array();

    each_item (const char, name, names)
        json_array_append_new(array, json_name(name));
    return array;
}

static json_t *write_histogram(const uint64_t *buckets)
{
    json_t *array = json_array();

    for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        struct bucket bucket = {histogram_bound(i), buckets[i]};

        if (bucket.waits > 0)
            json_array_append_new(array, write_record(json_object(), &bucket_record, &bucket));
    }
    return array;
}

static json_t *write_losses(const uint64_t *lost)
{
    json_t *object = json_object();

    for (size_t i = 0; i < LOSS_KINDS; i++)
        json_object_set_new(object, loss_kinds[i].key, write_count(lost[i]));
    return object;
}

static json_t *write_stack(const struct stack *stack)
{
    json_t *array = json_array();

    for (size_t i = 0; stack && i < stack->depth; i++)
        json_array_append_new(array, write_record(json_object(), &frame_record, &stack->frames[i]));
    return array;
}

static json_t *write_list(const struct record *record, void *list)
{
    json_t *array = json_array();

    if (record->append) {
        each_item (const char, item, (GPtrArray *)list)
            json_array_append_new(array, write_record(json_object(), record, item));
        return array;
    }

    GArray *elements = list;
    size_t size = g_array_get_element_size(elements);

    for (size_t i = 0; i < elements->len; i++)
        json_array_append_new(array,
                              write_record(json_object(), record, elements->data + i * size));
    return array;
}

static json_t *write_value(const struct field *field, const void *member)
{
    const uint32_t *narrow = member;
    const uint64_t *wide = member;

    switch (field->type) {
    case FIELD_NAME:
        return json_name(*(const name_t *)member);
    case FIELD_ID:
    case FIELD_LINE:
        return *narrow ? json_integer(*narrow) : json_null();
    case FIELD_U32:
        return json_integer(*narrow);
    case FIELD_U64:
        return write_count(*wide);
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_FLAG:
        return json_boolean(*narrow & field->bit);
    case FIELD_ADDRESS:
        return *wide ? json_sprintf("0x%" PRIx64, *wide) : json_null();
    case FIELD_OFFSET:
        return json_sprintf("0x%" PRIx64, *wide);
    case FIELD_TIME:
        return *wide ? json_time(*wide) : json_null();
    case FIELD_WORD:
        return json_string(field->words[*narrow]);
    case FIELD_IDS:
        return write_ids(*(GArray *const *)member);
    case FIELD_NAMES:
        return write_names(*(GPtrArray *const *)member);
    case FIELD_HISTOGRAM:
        return write_histogram(wide);
    case FIELD_LOSSES:
        return write_losses(wide);
    case FIELD_STACK:
        return write_stack(*(const struct stack *const *)member);
    case FIELD_AWAITED:
        if (!((const struct awaited *)member)->type)
            return json_null();
        return write_record(json_object(), &awaited_record, member);
    case FIELD_LIST:
        return write_list(field->record, *(void *const *)member);
    }
    g_assert_not_reached();
}

static void mark_truncation(json_t *object, const char *key, const struct stack *stack)
{
    if (stack && stack->truncated) {
        g_autofree char *mark = g_strconcat(key, "_truncated", NULL);

        json_object_set_new(object, mark, json_true());
    }
}

static json_t *write_record(json_t *object, const struct record *record, const void *data)
{
    for (const struct field *field = record->fields; field->key; field++) {
        const void *member = (const char *)data + field->offset;
        g_autoptr(json_t) value = write_value(field, member);

        if (field->presence != FIELD_SPARSE || !(json_is_null(value) || json_is_false(value)))
            json_object_set(object, field->key, value);
        if (field->type == FIELD_STACK)
            mark_truncation(object, field->key, *(const struct stack *const *)member);
    }
    return object;
}

json_t *json_finding(const struct finding *finding)
{
    return write_record(json_object(), &finding_record, finding);
}

void render_json(GString *out, const struct report *report, const struct render_options *options)
{
    g_autoptr(json_t) root =
        json_pack("{si ss}", "schema", REPORT_SCHEMA, "version", LOCKBPF_VERSION);

    json_append(out, write_record(root, &report_record, report), options->terminal);
    g_string_append_c(out, '\n');
}
