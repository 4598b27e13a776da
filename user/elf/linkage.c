/*
 * What an image exports and imports. Exports are the symbols that .dynsym defines. Code reaches an
 * import through a slot of the global offset table, and a relocation tells the loader what to put
 * there: a symbol's address, or an address in the image itself.
 */
#include "arch/arch.h"
#include "elf/symbols.h"
#include "elf/table.h"

#define VERSION_HIDDEN 0x8000

struct linkage {
    GHashTable *exports; /* name to struct symbol */
    GHashTable *imports; /* slot to struct import */
};

static void read_exports(Elf *elf, GHashTable *exports)
{
    GElf_Shdr header;
    Elf_Scn *version_section = elf_section_of_type(elf, SHT_GNU_versym, &header);
    Elf_Data *versions = version_section ? elf_getdata(version_section, NULL) : NULL;
    Elf_Scn *section = elf_section_of_type(elf, SHT_DYNSYM, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Versym version;
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        bool is_old = versions && gelf_getversym(versions, i, &version) && version & VERSION_HIDDEN;
        struct symbol export = {symbol.st_value, symbol.st_size, name};

        if (name && symbol.st_shndx != SHN_UNDEF &&
            !(is_old && g_hash_table_contains(exports, name)))
            g_hash_table_insert(exports, (char *)name, g_memdup2(&export, sizeof export));
    }
}

static void read_relocations(const struct elf_file *file, const GElf_Shdr *section,
                             GHashTable *imports)
{
    Elf *elf = file->elf;
    GElf_Shdr tables[2] = {0};
    GElf_Shdr symbols_header;
    Elf_Scn *symbols_section = elf_section_of_type(elf, SHT_DYNSYM, &symbols_header);
    Elf_Data *symbols = symbols_section ? elf_getdata(symbols_section, NULL) : NULL;
    struct table_cursor cursor;
    Elf64_Rela relocation;
    GElf_Sym symbol;

    if (!elf_section_named(elf, ".got", &tables[0]))
        tables[0].sh_size = 0;
    if (!elf_section_named(elf, ".got.plt", &tables[1]))
        tables[1].sh_size = 0;
    table_cursor_init(&cursor, file, section);
    while (table_cursor_next(&cursor, &relocation, sizeof relocation)) {
        struct import import = {0};

        if (relocation.r_offset - tables[0].sh_addr >= tables[0].sh_size &&
            relocation.r_offset - tables[1].sh_addr >= tables[1].sh_size)
            continue;
        if (GELF_R_TYPE(relocation.r_info) == arch.relative_relocation)
            import.address = relocation.r_addend;
        else if (GELF_R_SYM(relocation.r_info) &&
                 gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol))
            import.name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
        if (import.name || import.address)
            g_hash_table_insert(imports, (void *)relocation.r_offset,
                                g_memdup2(&import, sizeof import));
    }
}

static struct linkage *linkage_of(struct image *image)
{
    if (!image->linkage)
        image->linkage = g_new0(struct linkage, 1);
    return image->linkage;
}

void linkage_destroy(struct linkage *linkage)
{
    g_clear_pointer(&linkage->exports, g_hash_table_unref);
    g_clear_pointer(&linkage->imports, g_hash_table_unref);
    g_free(linkage);
}

static GHashTable *exports_of(struct image *image)
{
    struct linkage *linkage = linkage_of(image);

    if (!linkage->exports) {
        auto_loan loan = kept_file_borrow(image->file.kept);

        linkage->exports = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        read_exports(image->file.elf, linkage->exports);
    }
    return linkage->exports;
}

void image_each_export(struct image *image,
                       void (*visit)(const struct symbol *export, void *context), void *context)
{
    each_value (const struct symbol, export, exports_of(image))
        visit(export, context);
}

bool image_export(struct image *image, const char *name, struct symbol *symbol)
{
    const struct symbol *found = g_hash_table_lookup(exports_of(image), name);

    if (found)
        *symbol = *found;
    return found;
}

bool image_import_at(struct image *image, uint64_t slot, struct import *import)
{
    struct linkage *linkage = linkage_of(image);
    Elf *elf = image->file.elf;
    GElf_Shdr header;

    if (!linkage->imports) {
        auto_loan loan = kept_file_borrow(image->file.kept);

        linkage->imports = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
            if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
                header.sh_flags & SHF_ALLOC)
                read_relocations(&image->file, &header, linkage->imports);
        }
    }

    const struct import *found = g_hash_table_lookup(linkage->imports, (void *)slot);

    if (found)
        *import = *found;
    return found;
}
