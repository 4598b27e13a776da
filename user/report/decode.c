#include "report/decode.h"

#include <math.h>

#include "report/limits.h"

/* Reads one element of an array into `into`. */
#define MAX_RATIO 1e9

typedef bool element_reader(struct decoder *decoder, const json_t *value, const struct field *field,
                            void *into);

static bool read_record(struct decoder *decoder, const json_t *object, const struct record *record,
                        void *data);

static bool expected(struct decoder *decoder, const char *what, const json_t *value)
{
    char *found = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) : NULL;
    const int shown = 40;
    bool is_cut = found && strlen(found) > (size_t)shown;

    fail(decoder->error, "%s: expected %s, found %.*s%s", decoder->path->str + 1, what, shown,
         found ?: "nothing", is_cut ? "..." : "");
    free(found);
    return false;
}

/* Tools that hold numbers as doubles write 1e+17 and 5.0 for whole numbers. */
static bool read_count(struct decoder *decoder, const json_t *value, uint64_t most, uint64_t *count)
{
    double number = json_is_number(value) ? json_number_value(value) : -1;

    if (number >= 0 && number == floor(number) && (json_is_integer(value) || number < 0x1p63)) {
        *count = json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)number;
        if (*count <= most)
            return true;
    }

    g_autofree char *what = g_strdup_printf("a whole number from 0 to %" PRIu64, most);

    return expected(decoder, what, value);
}

static bool read_narrow(struct decoder *decoder, const json_t *value, uint32_t most, uint32_t *into)
{
    uint64_t count = 0;
    bool good = read_count(decoder, value, most, &count);

    *into = count;
    return good;
}

static bool read_name(struct decoder *decoder, const json_t *value, name_t *name)
{
    name_set(name, json_string_value(value));
    return *name || expected(decoder, "a string", value);
}

static bool read_address(struct decoder *decoder, const json_t *value, uint64_t *address)
{
    const char *text = json_string_value(value);

    return (text && g_str_has_prefix(text, "0x") &&
            g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, address, NULL)) ||
           expected(decoder, "a string like \"0x4040\"", value);
}

static bool read_time(struct decoder *decoder, const json_t *value, uint64_t *unix_ns)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(json_string_value(value) ?: "", NULL);
    uint64_t seconds = time ? (uint64_t)g_date_time_to_unix(time) : UINT64_MAX;

    if (seconds >= INT64_MAX / NS_PER_S)
        return expected(decoder, "a time like \"2025-01-31T12:00:00Z\"", value);
    *unix_ns = seconds * NS_PER_S + g_date_time_get_microsecond(time) * NS_PER_US;
    return true;
}

static bool read_word(struct decoder *decoder, const json_t *value, const struct field *field,
                      uint32_t *word)
{
    if (!json_is_string(value))
        return expected(decoder, "a string", value);
    *word = word_value(field->words, field->word_count, json_string_value(value));
    return true;
}

static bool read_array(struct decoder *decoder, const json_t *array, element_reader *read,
                       const struct field *field, void *into)
{
    size_t length = decoder->path->len;

    if (!json_is_array(array))
        return expected(decoder, "an array", array);
    for (size_t i = 0; i < json_array_size(array); i++) {
        g_string_append_printf(decoder->path, "[%zu]", i);
        if (!read(decoder, json_array_get(array, i), field, into))
            return false;
        g_string_truncate(decoder->path, length);
    }
    return true;
}

static void *append_element(GArray *array)
{
    size_t size = g_array_get_element_size(array);

    g_array_set_size(array, array->len + 1);
    return memset(array->data + (array->len - 1) * size, 0, size);
}

static void *append_record(const struct record *record, void *list)
{
    return record->append ? record->append(list) : append_element(list);
}

static bool add_tid(struct decoder *decoder, const json_t *value,
                    const struct field *field G_GNUC_UNUSED, void *ids)
{
    struct actor_id *thread = append_element(ids);

    return read_narrow(decoder, value, INT_MAX, (uint32_t *)&thread->tid);
}

static bool add_name(struct decoder *decoder, const json_t *value,
                     const struct field *field G_GNUC_UNUSED, void *names)
{
    name_t name = NULL;

    if (!read_name(decoder, value, &name))
        return false;
    g_ptr_array_add(names, (void *)name);
    return true;
}

static bool add_record(struct decoder *decoder, const json_t *value, const struct field *field,
                       void *list)
{
    return read_record(decoder, value, field->record, append_record(field->record, list));
}

static bool add_bucket(struct decoder *decoder, const json_t *value,
                       const struct field *field G_GNUC_UNUSED, void *histogram)
{
    struct bucket bucket = {0};

    if (!read_record(decoder, value, &bucket_record, &bucket))
        return false;
    ((uint64_t *)histogram)[histogram_bucket(bucket.le_ns)] += bucket.waits;
    return true;
}

/* Whether the writer makes this key up from other data: see output/json.c. */
static bool is_derived(const struct record *record, const struct field *field, const char *key)
{
    static const char *const of_report[] = {"schema", "version", "classes", NULL};

    if (field->type == FIELD_STACK && g_str_has_prefix(key, field->key))
        return strcmp(key + strlen(field->key), "_truncated") == 0;
    return record == &report_record && g_strv_contains(of_report, key);
}

static foreign_t read_foreign(const json_t *object, const struct record *record)
{
    g_autoptr(json_t) unknown = NULL;
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)object, key, value) {
        const struct field *field = record->fields;

        while (field->key && strcmp(field->key, key) != 0 && !is_derived(record, field, key))
            field++;
        if (!field->key) {
            unknown = unknown ?: json_object();
            json_object_set(unknown, key, value);
        }
    }
    return foreign_from(unknown);
}

static bool read_losses(struct decoder *decoder, const json_t *object, uint64_t *lost)
{
    struct field fields[LOSS_KINDS + 1] = {0};

    for (size_t i = 0; i < LOSS_KINDS; i++)
        fields[i] =
            (struct field){.key = loss_kinds[i].key, .offset = i * sizeof *lost, .type = FIELD_U64};

    struct record record = {.fields = fields};

    decoder->report->foreign_losses = read_foreign(object, &record);
    return read_record(decoder, object, &record, lost);
}

static bool read_stack(struct decoder *decoder, const json_t *array, bool truncated,
                       const struct stack **stack)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct frame));

    g_array_set_clear_func(frames, (GDestroyNotify)frame_clear);
    if (!read_array(decoder, array, add_record, &(struct field){.record = &frame_record}, frames))
        return false;

    bool is_cut = frames->len > LOAD_MAX_FRAMES;

    decoder->report->lost[LOSS_TRUNCATED_STACKS] += is_cut;
    *stack = stack_create((struct frame *)frames->data, MIN(frames->len, LOAD_MAX_FRAMES),
                          truncated || is_cut);
    return true;
}

static bool is_truncated(const json_t *object, const char *key)
{
    g_autofree char *mark = g_strconcat(key, "_truncated", NULL);

    return json_is_true(json_object_get(object, mark));
}

/* A sparse list of actors is NULL until it is read. */
static GArray *empty_actors(GArray **actors)
{
    *actors = *actors ?: actor_ids_create();
    return g_array_set_size(*actors, 0);
}

/* A list of names that is left out when empty may be NULL, and is made on first use. */
static GPtrArray *some_names(GPtrArray **names)
{
    *names = *names ?: g_ptr_array_new_with_free_func((GDestroyNotify)name_unref);
    return *names;
}

static bool read_field(struct decoder *decoder, const json_t *object, const struct field *field,
                       void *member)
{
    const json_t *value = json_object_get(object, field->key);

    switch (field->type) {
    case FIELD_NAME:
        return read_name(decoder, value, member);
    case FIELD_ID:
        return read_narrow(decoder, value, INT_MAX, member);
    case FIELD_LINE:
    case FIELD_U32:
        return read_narrow(decoder, value, UINT32_MAX, member);
    case FIELD_U64:
        return read_count(decoder, value, INT64_MAX, member);
    case FIELD_RATIO:
        *(double *)member = json_number_value(value);
        return (json_is_number(value) && *(double *)member >= 0 && *(double *)member < MAX_RATIO) ||
               expected(decoder, "a ratio", value);
    case FIELD_BOOL:
        *(bool *)member = json_is_true(value);
        return json_is_boolean(value) || expected(decoder, "true or false", value);
    case FIELD_FLAG:
        *(uint32_t *)member |= json_is_true(value) ? field->bit : 0;
        return json_is_boolean(value) || expected(decoder, "true or false", value);
    case FIELD_ADDRESS:
    case FIELD_OFFSET:
        return read_address(decoder, value, member);
    case FIELD_TIME:
        return read_time(decoder, value, member);
    case FIELD_WORD:
        return read_word(decoder, value, field, member);
    case FIELD_IDS:
        break;
    case FIELD_TIDS:
        return read_array(decoder, value, add_tid, field, empty_actors(member));
    case FIELD_ACTORS:
        return read_array(decoder, value, add_record, field, empty_actors(member));
    case FIELD_NAMES:
        return read_array(decoder, value, add_name, field, some_names(member));
    case FIELD_HISTOGRAM:
        return read_array(decoder, value, add_bucket, field, member);
    case FIELD_LOSSES:
        return read_losses(decoder, value, member);
    case FIELD_STACK:
        /* An optional stack is written as [] when there is none. */
        if (field->presence != FIELD_REQUIRED && json_is_array(value) && !json_array_size(value))
            return true;
        return read_stack(decoder, value, is_truncated(object, field->key), member);
    case FIELD_AWAITED:
        return read_record(decoder, value, &awaited_record, member);
    case FIELD_LIST:
        if (!*(void **)member)
            *(void **)member = field->record->create();
        return read_array(decoder, value, add_record, field, *(void **)member);
    }
    g_assert_not_reached();
}

/* What a record of a known kind must have, one of another kind may lack. */
static bool is_of_unknown_kind(const json_t *object, const struct record *record)
{
    const struct field *first = record->fields;
    const char *kind = json_string_value(json_object_get(object, first->key));

    return first->type == FIELD_WORD && kind &&
           word_value(first->words, first->word_count, kind) >= first->word_count;
}

static bool read_record(struct decoder *decoder, const json_t *object, const struct record *record,
                        void *data)
{
    size_t length = decoder->path->len;

    if (!json_is_object(object))
        return expected(decoder, "an object", object);
    for (const struct field *field = record->fields; field->key; field++) {
        const json_t *value = json_object_get(object, field->key);

        if (!value && field->if_absent)
            field->if_absent(data);
        if ((!value || json_is_null(value)) &&
            (field->presence != FIELD_REQUIRED || is_of_unknown_kind(object, record)))
            continue;
        g_string_append_c(decoder->path, '.');
        g_string_append(decoder->path, field->key);
        if (!read_field(decoder, object, field, (char *)data + field->offset))
            return false;
        g_string_truncate(decoder->path, length);
    }
    if (record->foreign)
        *(foreign_t *)((char *)data + record->foreign) = read_foreign(object, record);
    return true;
}

bool decode_report(struct decoder *decoder, const json_t *root)
{
    return read_record(decoder, root, &report_record, decoder->report);
}

void *decode_element(struct decoder *decoder, const json_t *value, const struct field *field,
                     void *data)
{
    void *element = append_record(field->record, *(void **)((char *)data + field->offset));

    return read_record(decoder, value, field->record, element) ? element : NULL;
}
