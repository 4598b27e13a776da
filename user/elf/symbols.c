/*
 * Symbol tables give each function and variable a name, a start and a size. A stripped file names
 * only its exports, but .eh_frame_hdr still lists where every function starts, so its other
 * functions are known by their bounds alone.
 */
#include "elf/symbols.h"

#include <dwarf.h>

#include "elf/image_internal.h"

#define MAX_INDEXED_FUNCTIONS (4 << 20)

struct entry {
    struct symbol symbol;
    int rank; /* among aliases, the highest is shown */
};

struct unwound_function {
    uint64_t start;
    uint64_t description; /* the address of its entry in .eh_frame */
};

struct symbol_table {
    GArray *functions; /* of struct entry, by start and then rank */
    GArray *variables;
    GArray *unwound; /* of struct unwound_function, by start */
};

/* Prefers pthread_mutex_lock to __pthread_mutex_lock, and that to __GI___pthread_mutex_lock. */
static int rank_of(const GElf_Sym *symbol, const char *name)
{
    return (GELF_ST_BIND(symbol->st_info) != STB_LOCAL) * 0x10000 -
           (int)MIN(strspn(name, "_"), 8) * 0x100 - (strcmp(name, "cfree") == 0) * 0x100 -
           (int)strnlen(name, 0xff) * (name[0] == '_');
}

static void add_symbols(struct symbol_table *table, struct elf_file *file, GElf_Word section_type)
{
    auto_loan loan = kept_file_borrow(file->kept);
    Elf *elf = file->elf;
    GElf_Shdr header;
    Elf_Scn *section = elf_section_of_type(elf, section_type, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        int type = GELF_ST_TYPE(symbol.st_info);

        if (!name || !name[0] || symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0)
            continue;

        struct entry entry = {{symbol.st_value, symbol.st_size, name}, rank_of(&symbol, name)};

        if (type == STT_FUNC || type == STT_GNU_IFUNC)
            g_array_append_val(table->functions, entry);
        else if (type == STT_OBJECT)
            g_array_append_val(table->variables, entry);
    }
}

static int compare_entries(const void *left, const void *right)
{
    return compare_starts(left, right)
               ?: COMPARE(((const struct entry *)left)->rank, ((const struct entry *)right)->rank);
}

static struct symbol_table *table_of(struct image *image)
{
    if (image->symbols)
        return image->symbols;

    auto_loan loan = kept_file_borrow(image->file.kept);
    struct symbol_table *table = g_new0(struct symbol_table, 1);
    GElf_Shdr header;
    bool stripped = !elf_section_of_type(image->file.elf, SHT_SYMTAB, &header);

    table->functions = g_array_new(false, false, sizeof(struct entry));
    table->variables = g_array_new(false, false, sizeof(struct entry));
    add_symbols(table, stripped ? image_debug_file(image) : &image->file, SHT_SYMTAB);
    add_symbols(table, &image->file, SHT_DYNSYM);
    g_array_sort(table->functions, compare_entries);
    g_array_sort(table->variables, compare_entries);
    return image->symbols = table;
}

void symbol_table_destroy(struct symbol_table *table)
{
    g_array_unref(table->functions);
    g_array_unref(table->variables);
    g_clear_pointer(&table->unwound, g_array_unref);
    g_free(table);
}

static bool find_covering(const GArray *entries, uint64_t address, struct symbol *symbol)
{
    ssize_t index = find_by_start(entries, address);
    const struct entry *entry = index >= 0 ? &g_array_index(entries, struct entry, index) : NULL;

    if (!entry || address - entry->symbol.start >= entry->symbol.size)
        return false;
    *symbol = entry->symbol;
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
    for (uint64_t i = 0; i < MIN(header.count, MAX_INDEXED_FUNCTIONS); i++) {
        if (image_read(image, base + sizeof header + i * sizeof pair, pair, sizeof pair) !=
            sizeof pair)
            break;

        struct unwound_function function = {base + pair[0], base + pair[1]};

        g_array_append_val(functions, function);
    }
    return functions;
}

bool image_unwound_function_at(struct image *image, uint64_t address, struct symbol *function)
{
    struct symbol_table *table = table_of(image);

    if (!table->unwound)
        table->unwound = read_unwound_functions(image);

    ssize_t index = find_by_start(table->unwound, address);
    const struct unwound_function *found =
        index >= 0 ? &g_array_index(table->unwound, struct unwound_function, index) : NULL;
    struct {
        uint32_t length, common_entry;
        int32_t start; /* from this field */
        uint32_t size;
    } entry;

    if (!found || image_read(image, found->description, &entry, sizeof entry) != sizeof entry ||
        found->description + offsetof(typeof(entry), start) + entry.start != found->start ||
        address - found->start >= entry.size)
        return false;
    *function = (struct symbol){found->start, entry.size, NULL};
    return true;
}

bool image_function_at(struct image *image, uint64_t address, struct symbol *function)
{
    return find_covering(table_of(image)->functions, address, function) ||
           image_unwound_function_at(image, address, function);
}

bool image_variable_at(struct image *image, uint64_t address, struct symbol *variable)
{
    return find_covering(table_of(image)->variables, address, variable);
}

bool image_symbol_named(struct image *image, const char *name, struct symbol *symbol)
{
    const GArray *lists[] = {table_of(image)->functions, table_of(image)->variables};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        each_element (const struct entry, entry, lists[i]) {
            if (strcmp(entry->symbol.name, name) == 0) {
                *symbol = entry->symbol;
                return true;
            }
        }
    }
    return false;
}
