#include "runtimes/cpython/objects.h"

#define MAX_CHARACTERS 4096
#define MAX_BYTES      65536
#define MAX_BASES      8
#define MAX_ITEMS      4096
#define MAX_KEYS       21845 /* of a dictionary: the most that two bytes for an index serve */
#define MAX_SLOTS      64

/* Offsets from the end of an object's header. */
#define OBJECT_LENGTH      0
#define BYTES_DATA         16
#define STRING_STATE       16
#define INTEGER_DIGITS     8
#define TYPE_NAME          8
#define TYPE_SIZE          16
#define TYPE_FLAGS         152
#define TYPE_MEMBERS       224
#define TYPE_BASE          240
#define TYPE_DICT          248
#define TYPE_DICT_OFFSET   272
#define DICT_KEYS          16
#define DICT_VALUES        24
#define BUILTIN_DEFINITION 0
#define BUILTIN_SELF       8

/* In the header of a free-threaded build. */
#define OWN_REFERENCES    12
#define SHARED_REFERENCES 16
#define SHARED_FLAG_BITS  2

#define REFERENCE_TAGS     3ULL
#define DIGIT_BITS         30
#define STRING_IS_COMPACT  0x08
#define STRING_IS_ASCII    0x10
#define TYPE_INLINE_VALUES (1 << 2)
#define TYPE_MANAGED_DICT  (1 << 4)
#define TYPE_IS_CLASS      (1 << 9) /* made at run time */
#define TYPE_OF_TYPES      (1ULL << 31)

uint64_t cpython_field(const struct cpython *python, uint64_t object, uint64_t offset)
{
    return object ? cpython_peek(python, object + python->layout.header + offset) : 0;
}

uint64_t cpython_untag(uint64_t reference)
{
    return reference & ~REFERENCE_TAGS;
}

/* A free-threaded build counts the references of the object's own thread apart from the others'. */
uint64_t cpython_references(const struct cpython *python, uint64_t object)
{
    if (!python->layout.is_free_threaded)
        return peek_number(python->process, object, 4);
    return peek_number(python->process, object + OWN_REFERENCES, 4) +
           ((int64_t)cpython_peek(python, object + SHARED_REFERENCES) >> SHARED_FLAG_BITS);
}

uint64_t cpython_type_of(const struct cpython *python, uint64_t object)
{
    return cpython_field(python, object, -sizeof(uint64_t));
}

struct peeked_text cpython_name_of_type(const struct cpython *python, uint64_t type)
{
    uint64_t name = cpython_field(python, type, TYPE_NAME);

    return name ? peek_text(python->process, name) : (struct peeked_text){0};
}

struct peeked_text cpython_type_name(const struct cpython *python, uint64_t object)
{
    return cpython_name_of_type(python, cpython_type_of(python, object));
}

bool cpython_has_type(const struct cpython *python, uint64_t object, const char *name)
{
    return strcmp(cpython_type_name(python, object).text, name) == 0;
}

uint64_t cpython_base_of(const struct cpython *python, uint64_t type)
{
    return cpython_field(python, type, TYPE_BASE);
}

uint64_t cpython_size_of(const struct cpython *python, uint64_t type)
{
    return cpython_field(python, type, TYPE_SIZE) - python->layout.header;
}

uint64_t cpython_slot_offset(const struct cpython *python, uint64_t type, const char *name)
{
    struct {
        uint64_t name, kind, offset, flags, documentation;
    } member;

    for (int i = 0; type && i < MAX_BASES; i++, type = cpython_base_of(python, type)) {
        uint64_t members = cpython_field(python, type, TYPE_MEMBERS);

        for (size_t j = 0;
             members && j < MAX_SLOTS &&
             process_read(python->process, members + j * sizeof member, &member, sizeof member) &&
             member.name;
             j++) {
            if (strcmp(peek_text(python->process, member.name).text, name) == 0)
                return member.offset;
        }
    }
    return 0;
}

bool cpython_inherits(const struct cpython *python, uint64_t object, const char *prefix)
{
    uint64_t type = cpython_type_of(python, object);

    for (int i = 0; type && i < MAX_BASES; i++) {
        if (strncmp(cpython_name_of_type(python, type).text, prefix, strlen(prefix)) == 0)
            return true;
        type = cpython_base_of(python, type);
    }
    return false;
}

char *cpython_string(const struct cpython *python, uint64_t string)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t length = cpython_field(python, string, OBJECT_LENGTH);
    uint64_t state = cpython_field(python, string, STRING_STATE) >> layout->string.width_shift;
    uint64_t start = state & STRING_IS_ASCII ? layout->string.ascii : layout->string.other;
    size_t width = state & 7;
    char characters[MAX_CHARACTERS * sizeof(gunichar)];

    if (length > MAX_CHARACTERS) {
        if (!cpython_has_type(python, string, "str"))
            return NULL;
        cpython_note_bound(python, MAX_CHARACTERS, "characters in a name", "it was cut");
        length = MAX_CHARACTERS;
    }
    if (!(state & STRING_IS_COMPACT) || width == 0 || width > sizeof(gunichar) ||
        !process_read(python->process, string + layout->header + start, characters, length * width))
        return NULL;

    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < length; i++) {
        gunichar character = 0;

        memcpy(&character, characters + i * width, width);
        g_string_append_unichar(text, g_unichar_validate(character) ? character : '?');
    }
    return g_string_free(text, false);
}

GByteArray *cpython_bytes(const struct cpython *python, uint64_t bytes)
{
    uint64_t length = cpython_field(python, bytes, OBJECT_LENGTH);
    GByteArray *array = g_byte_array_set_size(g_byte_array_new(), MIN(length, MAX_BYTES));

    if (length > MAX_BYTES && cpython_has_type(python, bytes, "bytes"))
        cpython_note_bound(python, MAX_BYTES, "bytes in a table of one function",
                           "the lines and `with` statements towards its end were not read");
    if (array->len > 0 && !process_read(python->process, bytes + python->layout.header + BYTES_DATA,
                                        array->data, array->len))
        g_byte_array_set_size(array, 0);
    return array;
}

uint64_t cpython_unsigned(const struct cpython *python, uint64_t integer)
{
    uint64_t count = cpython_field(python, integer, OBJECT_LENGTH);
    uint32_t digits[3] = {0};

    if (python->layout.minor >= 12)
        count >>= 3; /* below it are the sign and a flag */
    if (count > G_N_ELEMENTS(digits) || !cpython_has_type(python, integer, "int") ||
        !process_read(python->process, integer + python->layout.header + INTEGER_DIGITS, digits,
                      count * sizeof *digits))
        return 0;
    return digits[0] | (uint64_t)digits[1] << DIGIT_BITS | (uint64_t)digits[2] << 2 * DIGIT_BITS;
}

bool cpython_is_true(const struct cpython *python, uint64_t boolean)
{
    return cpython_has_type(python, boolean, "bool") &&
           cpython_field(python, boolean, INTEGER_DIGITS) & 1;
}

uint64_t cpython_tuple_length(const struct cpython *python, uint64_t tuple)
{
    uint64_t length = cpython_field(python, tuple, OBJECT_LENGTH);

    if (length > MAX_ITEMS && cpython_has_type(python, tuple, "tuple"))
        cpython_note_bound(python, MAX_ITEMS, "names in one function",
                           "its locks may lack their holders");
    return MIN(length, MAX_ITEMS);
}

uint64_t cpython_tuple_item(const struct cpython *python, uint64_t tuple, uint64_t index)
{
    return cpython_field(python, tuple, python->layout.tuple_items + index * sizeof(uint64_t));
}

/*
 * A dictionary's keys. Instances of one class share theirs, and each has only an array of values.
 */
struct table {
    uint64_t keys;
    uint64_t values; /* 0 if they lie beside the keys */
};

struct item {
    uint64_t key;
    uint64_t value;
};

/* The entries of a PyDictKeysObject, which follow its index. Each ends with a struct item. */
struct entries {
    uint64_t start;
    uint64_t count;
    uint64_t bytes; /* of each */
};

static struct entries find_entries(const struct cpython *python, uint64_t keys)
{
    uint64_t with_hash = sizeof(uint64_t) + sizeof(struct item);
    struct {
        uint64_t references, slots, lookup, usable, count;
    } old = {0};
    struct {
        uint64_t references;
        uint8_t log2_slots, log2_index_bytes, has_only_strings;
        uint64_t usable, count;
    } new = {0};

    if (python->layout.minor >= 11) {
        process_read(python->process, keys, &new, sizeof new);
        return (struct entries){keys + sizeof new + (1ULL << (new.log2_index_bytes & 63)),
                                new.count, new.has_only_strings ? sizeof(struct item) : with_hash};
    }
    process_read(python->process, keys, &old, sizeof old);

    /* No table of MAX_KEYS needs more than two bytes for an index. */
    uint64_t index_bytes = old.slots <= UINT8_MAX ? old.slots : 2 * old.slots;

    return (struct entries){keys + sizeof old + index_bytes, old.count, with_hash};
}

/* An array of struct item, with the values that lie beside the keys. Empty if there are over
 * `most`. */
static GArray *read_keys(const struct cpython *python, uint64_t keys, uint64_t most)
{
    GArray *items = g_array_new(false, false, sizeof(struct item));
    struct entries entries = keys ? find_entries(python, keys) : (struct entries){0};

    if (entries.count == 0 || entries.count > most)
        return items;

    g_autofree char *data = g_malloc(entries.count * entries.bytes);

    if (!process_read(python->process, entries.start, data, entries.count * entries.bytes))
        return items;
    for (uint64_t i = 0; i < entries.count; i++) {
        struct item item;

        memcpy(&item, data + (i + 1) * entries.bytes - sizeof item, sizeof item);
        g_array_append_val(items, item);
    }
    return items;
}

static uint64_t split_value(const struct cpython *python, struct table table, uint64_t index)
{
    /* From 3.13, the values follow their count. */
    return cpython_peek(python,
                        table.values + (index + (python->layout.minor >= 13)) * sizeof(uint64_t));
}

/* An array of struct item. */
static GArray *read_items(const struct cpython *python, struct table table)
{
    GArray *items = read_keys(python, table.keys, MAX_ITEMS);

    for (guint i = 0; table.values && i < items->len; i++)
        g_array_index(items, struct item, i).value = split_value(python, table, i);
    return items;
}

static struct table table_of_dictionary(const struct cpython *python, uint64_t dictionary)
{
    return (struct table){cpython_field(python, dictionary, DICT_KEYS),
                          cpython_field(python, dictionary, DICT_VALUES)};
}

/* From 3.11, an instance has a dictionary only once something has asked for its __dict__. */
static struct table table_of_instance(const struct cpython *python, uint64_t instance)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t type = cpython_type_of(python, instance);
    uint64_t flags = cpython_field(python, type, TYPE_FLAGS);

    if (layout->minor < 11 || !(flags & TYPE_MANAGED_DICT)) {
        int64_t offset = (int64_t)cpython_field(python, type, TYPE_DICT_OFFSET);

        return table_of_dictionary(python,
                                   offset > 0 ? cpython_peek(python, instance + offset) : 0);
    }

    /* It lies before the object, and before the collector's two words where there are those. */
    uint64_t slot = instance - (layout->is_free_threaded ? 1 : 3) * sizeof(uint64_t);
    uint64_t dictionary = cpython_peek(python, slot);
    uint64_t values = 0;

    if (layout->minor == 11)
        values = cpython_peek(python, slot - sizeof(uint64_t));
    else if (layout->minor == 12 && dictionary & 1)
        values = dictionary + 1;
    else if (layout->minor >= 13 && !dictionary && flags & TYPE_INLINE_VALUES)
        values = instance + layout->header + cpython_size_of(python, type);
    if (!values)
        return table_of_dictionary(python, dictionary);
    return (struct table){cpython_field(python, type, layout->shared_keys), values};
}

struct cpython_function cpython_function_of(const struct cpython *python, uint64_t function)
{
    uint64_t words[8] = {0};

    process_read(python->process, function + python->layout.header, words, sizeof words);
    if (python->layout.minor == 9)
        return (struct cpython_function){
            .code = words[0], .globals = words[1], .closure = words[4]};
    return (struct cpython_function){.code = words[4], .globals = words[0], .closure = words[7]};
}

uint64_t cpython_builtin_self(const struct cpython *python, uint64_t method, const char *name)
{
    uint64_t definition = cpython_field(python, method, BUILTIN_DEFINITION);
    struct peeked_text own = peek_text(python->process, cpython_peek(python, definition));

    return strcmp(own.text, name) == 0 ? cpython_field(python, method, BUILTIN_SELF) : 0;
}

/* A name that is there already stays. */
static void add_members(const struct cpython *python, struct table table, GHashTable *members)
{
    g_autoptr(GArray) items = read_items(python, table);

    each_element (const struct item, item, items) {
        g_autofree char *key = item->value ? cpython_string(python, item->key) : NULL;

        if (key && !g_hash_table_contains(members, key))
            g_hash_table_insert(members, g_steal_pointer(&key), (void *)item->value);
    }
}

GHashTable *cpython_members(const struct cpython *python, uint64_t object)
{
    GHashTable *members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    uint64_t type = cpython_type_of(python, object);

    if (cpython_field(python, type, TYPE_FLAGS) & TYPE_OF_TYPES)
        type = object;
    else if (cpython_has_type(python, object, "dict"))
        add_members(python, table_of_dictionary(python, object), members);
    else
        add_members(python, table_of_instance(python, object), members);
    for (int i = 0; i < MAX_BASES && cpython_field(python, type, TYPE_FLAGS) & TYPE_IS_CLASS; i++) {
        add_members(python, table_of_dictionary(python, cpython_field(python, type, TYPE_DICT)),
                    members);
        type = cpython_field(python, type, TYPE_BASE);
    }
    return members;
}

bool cpython_string_is(const struct cpython *python, uint64_t string, const char *ascii)
{
    if (cpython_field(python, string, OBJECT_LENGTH) != strlen(ascii))
        return false;

    g_autofree char *text = cpython_string(python, string);

    return g_strcmp0(text, ascii) == 0;
}

static uint64_t find_value(const struct cpython *python, struct table table, const char *name,
                           uint64_t most)
{
    g_autoptr(GArray) items = read_keys(python, table.keys, most);

    for (guint i = 0; i < items->len; i++) {
        const struct item *item = &g_array_index(items, struct item, i);

        if (cpython_string_is(python, item->key, name))
            return table.values ? split_value(python, table, i) : item->value;
    }
    return 0;
}

uint64_t cpython_attribute(const struct cpython *python, uint64_t instance, const char *name)
{
    return find_value(python, table_of_instance(python, instance), name, MAX_ITEMS);
}

uint64_t cpython_item(const struct cpython *python, uint64_t dictionary, const char *name)
{
    return find_value(python, table_of_dictionary(python, dictionary), name, MAX_KEYS);
}

bool cpython_first_key_is(const struct cpython *python, uint64_t dictionary, const char *name)
{
    struct entries entries = find_entries(python, table_of_dictionary(python, dictionary).keys);

    return entries.count > 0 &&
           cpython_string_is(
               python, cpython_peek(python, entries.start + entries.bytes - sizeof(struct item)),
               name);
}

static char *find_key(const struct cpython *python, struct table table, uint64_t value)
{
    g_autoptr(GArray) items = read_items(python, table);

    each_element (const struct item, item, items) {
        if (item->value == value)
            return cpython_string(python, item->key);
    }
    return NULL;
}

char *cpython_attribute_name(const struct cpython *python, uint64_t instance, uint64_t value)
{
    return find_key(python, table_of_instance(python, instance), value);
}

char *cpython_key_name(const struct cpython *python, uint64_t dictionary, uint64_t value)
{
    struct table table = table_of_dictionary(python, dictionary);

    if (find_entries(python, table.keys).count > MAX_ITEMS &&
        cpython_has_type(python, dictionary, "dict"))
        cpython_note_bound(python, MAX_ITEMS, "globals in one module",
                           "its locks go by their addresses");
    return find_key(python, table, value);
}
