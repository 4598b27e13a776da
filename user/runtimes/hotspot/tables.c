/*
 * For its own debugger, the JVM exports tables with the offset and type of each field that matters,
 * the size of each type, and the values of constants. Further exports say how wide the rows are and
 * where their columns lie, and one of the fields leads to a table of the JVM's options.
 */
#include "runtimes/hotspot/tables.h"

#include "elf/symbols/symbols.h"

#define MAX_TABLE_ROWS   8192
#define MAX_COPIED_PAGES 1024

struct hotspot_tables {
    const struct process *process;
    const struct module *library;
    GHashTable *entries; /* of struct hotspot_entry, by name */
    GHashTable *pages;   /* copies, by address: the tables would otherwise take 12,000 reads */
    bool is_cut;
};

static uint64_t exported(const struct hotspot_tables *tables, const char *name)
{
    struct symbol variable;

    return image_export(tables->library->image, name, &variable)
               ? peek_word(tables->process, tables->library->bias + variable.start)
               : 0;
}

static void put(struct hotspot_tables *tables, const char *name, struct hotspot_entry entry)
{
    g_hash_table_insert(tables->entries, g_strdup(name), g_memdup2(&entry, sizeof entry));
}

struct hotspot_entry hotspot_tables_find(const struct hotspot_tables *tables, const char *name)
{
    const struct hotspot_entry *entry = name ? g_hash_table_lookup(tables->entries, name) : NULL;

    return entry ? *entry : (struct hotspot_entry){.value = HOTSPOT_ABSENT};
}

bool hotspot_tables_have(const struct hotspot_tables *tables, const char *name)
{
    return g_hash_table_contains(tables->entries, name);
}

static uint8_t byte_at(const struct hotspot_tables *tables, uint64_t address)
{
    uint64_t start = address - address % PAGE_BYTES;
    uint8_t *page = g_hash_table_lookup(tables->pages, (void *)start);

    if (!page) {
        if (g_hash_table_size(tables->pages) >= MAX_COPIED_PAGES)
            g_hash_table_remove_all(tables->pages);
        page = g_malloc0(PAGE_BYTES);
        process_read(tables->process, start, page, PAGE_BYTES);
        g_hash_table_insert(tables->pages, (void *)start, page);
    }
    return page[address - start];
}

static uint64_t number_at(const struct hotspot_tables *tables, uint64_t address, size_t bytes)
{
    uint64_t number = 0;

    while (bytes-- > 0)
        number = number << 8 | byte_at(tables, address + bytes);
    return number;
}

static struct peeked_text text_at(const struct hotspot_tables *tables, uint64_t pointer)
{
    uint64_t address = number_at(tables, pointer, WORD_BYTES);
    struct peeked_text peeked = {0};

    for (size_t i = 0; i + 1 < sizeof peeked.text && (i == 0 || peeked.text[i - 1]); i++)
        peeked.text[i] = (char)byte_at(tables, address + i);
    return peeked;
}

/* Call this once the sizes of the types have been read. */
static void read_fields(struct hotspot_tables *tables)
{
    uint64_t row = exported(tables, "gHotSpotVMStructs");
    uint64_t stride = exported(tables, "gHotSpotVMStructEntryArrayStride");
    uint64_t type = exported(tables, "gHotSpotVMStructEntryTypeNameOffset");
    uint64_t field = exported(tables, "gHotSpotVMStructEntryFieldNameOffset");
    uint64_t field_type = exported(tables, "gHotSpotVMStructEntryTypeStringOffset");
    uint64_t is_static = exported(tables, "gHotSpotVMStructEntryIsStaticOffset");
    uint64_t offset = exported(tables, "gHotSpotVMStructEntryOffsetOffset");
    uint64_t address = exported(tables, "gHotSpotVMStructEntryAddressOffset");

    for (int i = 0; i < MAX_TABLE_ROWS && number_at(tables, row + type, WORD_BYTES);
         i++, row += stride) {
        g_autofree char *name = g_strdup_printf("%s::%s", text_at(tables, row + type).text,
                                                text_at(tables, row + field).text);
        uint64_t column = number_at(tables, row + is_static, 4) ? address : offset;
        struct peeked_text type_name = text_at(tables, row + field_type);
        uint64_t bytes = hotspot_tables_find(tables, type_name.text).value;

        put(tables, name,
            (struct hotspot_entry){number_at(tables, row + column, WORD_BYTES),
                                   bytes <= WORD_BYTES ? bytes : 0,
                                   strcmp(type_name.text, "oop") == 0});
    }
    tables->is_cut |= number_at(tables, row + type, WORD_BYTES) != 0;
}

/* A table's rows end with one that has no name. */
struct table {
    uint64_t first;
    uint64_t stride;
    uint64_t name;
    uint64_t value;
    size_t value_bytes;
};

static void read_table(struct hotspot_tables *tables, struct table table)
{
    for (int i = 0; i < MAX_TABLE_ROWS; i++) {
        uint64_t row = table.first + i * table.stride;
        struct peeked_text name = text_at(tables, row + table.name);

        if (!name.text[0])
            return;
        put(tables, name.text,
            (struct hotspot_entry){.value =
                                       number_at(tables, row + table.value, table.value_bytes)});
    }
    tables->is_cut = true;
}

static uint64_t find_member(const struct hotspot_tables *tables, const char *type,
                            const char *member)
{
    g_autofree char *name = g_strdup_printf("%s::%s", type, member);

    return hotspot_tables_find(tables, name).value;
}

static void read_options(struct hotspot_tables *tables)
{
    const char *type = hotspot_tables_have(tables, "JVMFlag") ? "JVMFlag" : "Flag";

    read_table(tables,
               (struct table){peek_word(tables->process, find_member(tables, type, "flags")),
                              hotspot_tables_find(tables, type).value,
                              find_member(tables, type, "_name"),
                              find_member(tables, type, "_addr"), 8});
}

static void read_tables(struct hotspot_tables *tables)
{
    read_table(tables, (struct table){exported(tables, "gHotSpotVMTypes"),
                                      exported(tables, "gHotSpotVMTypeEntryArrayStride"),
                                      exported(tables, "gHotSpotVMTypeEntryTypeNameOffset"),
                                      exported(tables, "gHotSpotVMTypeEntrySizeOffset"), 8});
    read_fields(tables);
    read_table(tables,
               (struct table){exported(tables, "gHotSpotVMIntConstants"),
                              exported(tables, "gHotSpotVMIntConstantEntryArrayStride"),
                              exported(tables, "gHotSpotVMIntConstantEntryNameOffset"),
                              exported(tables, "gHotSpotVMIntConstantEntryValueOffset"), 4});
    read_table(tables,
               (struct table){exported(tables, "gHotSpotVMLongConstants"),
                              exported(tables, "gHotSpotVMLongConstantEntryArrayStride"),
                              exported(tables, "gHotSpotVMLongConstantEntryNameOffset"),
                              exported(tables, "gHotSpotVMLongConstantEntryValueOffset"), 8});
    read_options(tables);
}

/*
 * The library's initialisers fill in the tables' descriptions, and an exit takes them away. While
 * the loader is still mapping it, any bytes of the file may lie in their place. That is over once
 * the pointer to the first table has been relocated.
 */
static bool is_described(const struct hotspot_tables *tables)
{
    const struct module *library = tables->library;
    struct symbol table;

    if (!image_export(library->image, "gHotSpotVMStructs", &table))
        return true;

    uint64_t first_row = peek_word(tables->process, library->bias + table.start);

    return image_contains(library->image, first_row - library->bias) &&
           exported(tables, "gHotSpotVMLongConstantEntryArrayStride");
}

struct hotspot_tables *hotspot_tables_create(const struct process *process,
                                             const struct module *library)
{
    g_autoptr(HotspotTables) tables = g_new0(struct hotspot_tables, 1);

    tables->process = process;
    tables->library = library;
    tables->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    tables->pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (!is_described(tables))
        return NULL;
    read_tables(tables);
    return is_described(tables) ? g_steal_pointer(&tables) : NULL;
}

void hotspot_tables_destroy(struct hotspot_tables *tables)
{
    g_hash_table_unref(tables->entries);
    g_hash_table_unref(tables->pages);
    g_free(tables);
}

bool hotspot_tables_are_whole(const struct hotspot_tables *tables)
{
    return !tables->is_cut;
}
