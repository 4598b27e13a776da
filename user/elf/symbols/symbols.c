/*
 * Symbol tables give each function and variable a name, a start and a size. A stripped file names
 * only its exports, but .eh_frame_hdr still lists where every function starts, so its other
 * functions are known by their bounds alone.
 */
#include "elf/symbols/symbols.h"

#include <dwarf.h>

#include "elf/debug/debug_file.h"
#include "elf/files/table.h"
#include "elf/symbols/go_tables.h"
#include "util/notes.h"

#define MAX_INDEXED_FUNCTIONS (4 << 20)
#define MAX_ALIASES           1024 /* linkers fold identical functions into one */
#define NAME_BITS             30

/* An entry is small, since one of PyTorch's libraries has over 400,000. */
struct entry {
    uint64_t start;
    uint32_t size;
    uint32_t name : NAME_BITS; /* its offset among the strings */
    bool is_dynamic : 1;
    bool is_local : 1;
};

struct unwound_function {
    uint64_t start;
    int32_t description; /* where its entry in .eh_frame is, from .eh_frame_hdr */
    uint32_t size;       /* 0 until that entry is read */
};

struct symbol_table {
    GArray *functions; /* of struct entry, by start */
    GArray *variables;
    struct string_table names[2]; /* by is_dynamic */
    GArray *unwound;              /* of struct unwound_function, by start */
};

static void destroy_table(struct symbol_table *table)
{
    g_array_unref(table->functions);
    g_array_unref(table->variables);
    string_table_deinit(&table->names[false]);
    string_table_deinit(&table->names[true]);
    g_clear_pointer(&table->unwound, g_array_unref);
    g_free(table);
}

struct symbol_tables {
    struct symbol_table *current;
    struct symbol_table *early; /* from before a download; its names may be in use */
};

static void clear_tables(void *part)
{
    struct symbol_tables *tables = part;

    g_clear_pointer(&tables->current, destroy_table);
    g_clear_pointer(&tables->early, destroy_table);
}

static const struct part_type tables_type = {sizeof(struct symbol_tables), clear_tables};

static void add_symbols(struct symbol_table *table, struct elf_file *file, GElf_Word section_type)
{
    auto_loan loan = kept_file_borrow(file->kept);
    bool is_dynamic = section_type == SHT_DYNSYM;
    struct table_cursor cursor;
    GElf_Shdr header;
    Elf64_Sym symbol;

    if (!elf_section_of_type(file->elf, section_type, &header))
        return;
    string_table_init(&table->names[is_dynamic], file, &header);
    table_cursor_init(&cursor, file, &header);
    while (table_cursor_next(&cursor, &symbol, sizeof symbol)) {
        int type = GELF_ST_TYPE(symbol.st_info);
        struct entry entry = {symbol.st_value, MIN(symbol.st_size, UINT32_MAX), symbol.st_name,
                              is_dynamic, GELF_ST_BIND(symbol.st_info) == STB_LOCAL};

        if (symbol.st_name == 0 || symbol.st_name >> NAME_BITS || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_size == 0)
            continue;
        if (type == STT_FUNC || type == STT_GNU_IFUNC)
            g_array_append_val(table->functions, entry);
        else if (type == STT_OBJECT)
            g_array_append_val(table->variables, entry);
    }
}

static struct symbol_table *table_of(struct image *image)
{
    struct symbol_tables *tables = part_of(&image->parts, &tables_type);

    if (tables->current)
        return tables->current;

    auto_loan loan = kept_file_borrow(image->file.kept);
    struct symbol_table *table = g_new0(struct symbol_table, 1);
    GElf_Shdr header;
    bool stripped = !elf_section_of_type(image->file.elf, SHT_SYMTAB, &header);

    table->functions = g_array_new(false, false, sizeof(struct entry));
    table->variables = g_array_new(false, false, sizeof(struct entry));
    add_symbols(table, stripped ? image_debug_file(image) : &image->file, SHT_SYMTAB);
    add_symbols(table, &image->file, SHT_DYNSYM);
    g_array_sort(table->functions, compare_starts);
    g_array_sort(table->variables, compare_starts);
    return tables->current = table;
}

void image_forget_symbols(struct image *image)
{
    struct symbol_tables *tables = part_of(&image->parts, &tables_type);

    tables->early = g_steal_pointer(&tables->current);
}

static struct symbol symbol_of(struct symbol_table *table, const struct entry *entry)
{
    return (struct symbol){entry->start, entry->size,
                           string_table_at(&table->names[entry->is_dynamic], entry->name)};
}

/* Prefers pthread_mutex_lock to __pthread_mutex_lock, and that to __GI___pthread_mutex_lock. */
static int rank_of(const struct entry *entry, const char *name)
{
    return !entry->is_local * 0x10000 - (int)MIN(strspn(name, "_"), 8) * 0x100 -
           (strcmp(name, "cfree") == 0) * 0x100 - (int)strnlen(name, 0xff) * (name[0] == '_');
}

/* Of the aliases that start nearest below the address, the one with the highest rank. */
static bool find_covering(struct symbol_table *table, const GArray *list, uint64_t address,
                          struct symbol *symbol)
{
    const struct entry *entries = (const struct entry *)list->data;
    ssize_t last = find_by_start(list, address);
    struct symbol best = {0};
    int best_rank = INT_MIN;

    for (ssize_t i = last;
         i >= 0 && last - i < MAX_ALIASES && entries[i].start == entries[last].start; i--) {
        struct symbol alias = symbol_of(table, &entries[i]);
        int rank = alias.name ? rank_of(&entries[i], alias.name) : INT_MIN;

        if (rank > best_rank) {
            best = alias;
            best_rank = rank;
        }
    }
    if (address - best.start >= best.size)
        return false;
    *symbol = best;
    return true;
}

/* Reads the search table of .eh_frame_hdr, in the one encoding that linkers write. */
static GArray *read_unwound_functions(struct image *image)
{
    GArray *functions = g_array_new(false, false, sizeof(struct unwound_function));
    uint64_t base = image->frame_index.p_vaddr;
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        int32_t pointer;
        uint32_t count;
    } header;
    int32_t pair[2];

    if (!base || image_read(image, base, &header, sizeof header) != sizeof header ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return functions;
    if (header.count > MAX_INDEXED_FUNCTIONS)
        notes_add(image->cache->notes, "%s has over %d functions; stacks may end in the rest.",
                  image->name, MAX_INDEXED_FUNCTIONS);
    for (uint64_t i = 0; i < MIN(header.count, MAX_INDEXED_FUNCTIONS); i++) {
        if (image_read(image, base + sizeof header + i * sizeof pair, pair, sizeof pair) !=
            sizeof pair)
            break;

        struct unwound_function function = {base + pair[0], .description = pair[1]};

        g_array_append_val(functions, function);
    }
    return functions;
}

/* 0 if its entry cannot be read, or is another function's. */
static uint32_t read_unwound_size(struct image *image, const struct unwound_function *function)
{
    uint64_t address = image->frame_index.p_vaddr + function->description;
    struct {
        uint32_t length, common_entry;
        int32_t start; /* from this field */
        uint32_t size;
    } entry;

    if (image_read(image, address, &entry, sizeof entry) != sizeof entry ||
        address + offsetof(typeof(entry), start) + entry.start != function->start)
        return 0;
    return entry.size;
}

bool image_unwound_function_at(struct image *image, uint64_t address, struct symbol *function)
{
    struct symbol_table *table = table_of(image);

    if (!table->unwound)
        table->unwound = read_unwound_functions(image);

    ssize_t index = find_by_start(table->unwound, address);

    if (index < 0)
        return false;

    struct unwound_function *found = &g_array_index(table->unwound, struct unwound_function, index);

    if (!found->size)
        found->size = read_unwound_size(image, found);
    if (address - found->start >= found->size)
        return false;
    *function = (struct symbol){found->start, found->size, NULL};
    return true;
}

bool image_function_at(struct image *image, uint64_t address, struct symbol *function)
{
    struct go_function own;

    if (go_function_at(image, address, &own)) {
        *function = (struct symbol){own.start, own.end - own.start, own.name};
        return true;
    }

    struct symbol_table *table = table_of(image);

    return find_covering(table, table->functions, address, function) ||
           image_unwound_function_at(image, address, function);
}

bool image_is_stripped(struct image *image)
{
    return image->file.elf && !table_of(image)->names[false].file;
}

bool image_variable_at(struct image *image, uint64_t address, struct symbol *variable)
{
    struct symbol_table *table = table_of(image);

    return find_covering(table, table->variables, address, variable);
}

bool image_symbol_named(struct image *image, const char *name, struct symbol *symbol)
{
    struct symbol_table *table = table_of(image);
    const GArray *lists[] = {table->functions, table->variables};

    string_table_load(&table->names[false]);
    string_table_load(&table->names[true]);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        each_element (const struct entry, entry, lists[i]) {
            struct symbol candidate = symbol_of(table, entry);

            if (g_strcmp0(candidate.name, name) == 0) {
                *symbol = candidate;
                return true;
            }
        }
    }
    return false;
}
