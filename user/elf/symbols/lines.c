/*
 * DWARF is a list of units, one for each source file that was compiled. A unit has a line table,
 * and a tree of entries (DIEs) in which a function contains the calls that were inlined into it. So
 * an address is resolved in three steps: find its unit, find its function, and descend through the
 * inlined calls that cover it.
 */
#include "elf/symbols/lines.h"

#include <dwarf.h>

#include "elf/debug/debug_info.h"
#include "elf/symbols/go_tables.h"
#include "elf/symbols/line_table.h"
#include "elf/symbols/symbols.h"
#include "frames/table.h"
#include "util/notes.h"

#define MAX_NESTING 64
#define MAX_RANGES  (1 << 20) /* of all units, or of all functions of one */

struct range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
};

/* What is read of a unit when an address first falls in it. */
struct unit {
    Dwarf_Die die;
    GArray *functions;        /* of struct range */
    bool has_inner_functions; /* whether those inside other functions have been looked for */
    struct line_table *lines; /* may be NULL */
};

struct source_index {
    Dwarf *dwarf;
    bool is_damaged;
    GArray *units;          /* of struct range; read when .debug_aranges fails */
    GHashTable *read_units; /* an offset to its struct unit */
};

static void destroy_unit(void *data)
{
    struct unit *unit = data;

    g_array_unref(unit->functions);
    g_clear_pointer(&unit->lines, line_table_destroy);
    g_free(unit);
}

static void clear_index(void *part)
{
    struct source_index *source = part;

    g_clear_pointer(&source->read_units, g_hash_table_unref);
    g_clear_pointer(&source->units, g_array_unref);
}

static const struct part_type index_type = {sizeof(struct source_index), clear_index};

/* The image must have DWARF. */
static struct source_index *index_of(struct image *image)
{
    struct source_index *source = part_of(&image->parts, &index_type);

    if (!source->dwarf) {
        source->dwarf = image_dwarf(image);
        source->read_units = g_hash_table_new_full(NULL, NULL, NULL, destroy_unit);
    }
    return source;
}

/* Corrupt entries may share one long list of ranges, or name their own children as siblings. */
struct walk {
    GArray *ranges;
    int64_t ranges_left;
    Dwarf_Off reached;
    bool enters_functions;
    bool met_damage;
};

static void add_ranges(struct walk *walk, Dwarf_Die *die)
{
    struct range range = {.die = *die};
    Dwarf_Addr base;
    ptrdiff_t next = 0;

    while (walk->ranges_left-- > 0 &&
           (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0) {
        if (range.start != 0) /* the linker's mark on discarded code */
            g_array_append_val(walk->ranges, range);
    }
    walk->met_damage |= next < 0 || walk->ranges_left < 0;
}

static Dwarf_Die *find_range(GArray *ranges, uint64_t address)
{
    ssize_t index = find_by_start(ranges, address);
    struct range *range = index >= 0 ? &g_array_index(ranges, struct range, index) : NULL;

    return range && address < range->end ? &range->die : NULL;
}

static void add_units(struct walk *walk, Dwarf *dwarf)
{
    size_t header_bytes;
    Dwarf_Off at = 0;
    Dwarf_Off next;
    Dwarf_Die unit;
    GElf_Shdr section;

    while (dwarf_nextcu(dwarf, at, &next, &header_bytes, NULL, NULL, NULL) == 0) {
        if (dwarf_offdie(dwarf, at + header_bytes, &unit) && dwarf_tag(&unit) != DW_TAG_invalid)
            add_ranges(walk, &unit);
        else
            walk->met_damage = true;
        at = next;
    }
    /* libdw takes a unit with a wrong length for the last one. */
    if (elf_section_named(dwarf_getelf(dwarf), ".debug_info", &section))
        walk->met_damage |= at != section.sh_size;
}

/*
 * The index in .debug_aranges saves reading every unit, but a compiler may have left its units out.
 */
static bool find_unit(struct source_index *source, uint64_t address, Dwarf_Die *unit)
{
    if (!source->units && dwarf_addrdie(source->dwarf, address, unit) &&
        dwarf_haspc(unit, address) == 1)
        return true;
    if (!source->units) {
        source->units = g_array_new(false, false, sizeof(struct range));

        struct walk walk = {source->units, .ranges_left = MAX_RANGES};

        add_units(&walk, source->dwarf);
        source->is_damaged |= walk.met_damage;
        g_array_sort(source->units, compare_starts);
    }

    const Dwarf_Die *found = find_range(source->units, address);

    if (found)
        *unit = *found;
    return found;
}

/* Functions hide in namespaces, classes and other functions. */
static void add_functions(struct walk *walk, Dwarf_Die *parent, int depth)
{
    Dwarf_Die child;
    int status;

    if (depth > MAX_NESTING) {
        walk->met_damage |= dwarf_haschildren(parent) > 0;
        return;
    }
    for (status = dwarf_child(parent, &child); status == 0;
         status = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        if (dwarf_dieoffset(&child) <= walk->reached) {
            walk->met_damage = true;
            return;
        }
        walk->reached = dwarf_dieoffset(&child);
        if (tag == DW_TAG_subprogram)
            add_ranges(walk, &child);
        if (tag == DW_TAG_subprogram ? walk->enters_functions : tag != DW_TAG_inlined_subroutine)
            add_functions(walk, &child, depth + 1);
    }
    walk->met_damage |= status < 0;
}

static void list_functions(struct source_index *source, struct unit *unit)
{
    struct walk walk = {unit->functions, MAX_RANGES, .enters_functions = unit->has_inner_functions};

    g_array_set_size(unit->functions, 0);
    add_functions(&walk, &unit->die, 0);
    source->is_damaged |= walk.met_damage;
    g_array_sort(unit->functions, compare_starts);
}

/*
 * Most of a unit is inside its functions, so that part is searched only when the rest has failed.
 */
static Dwarf_Die *find_function(struct source_index *source, struct unit *unit, uint64_t address)
{
    if (!unit->has_inner_functions && !find_range(unit->functions, address)) {
        unit->has_inner_functions = true;
        list_functions(source, unit);
    }
    return find_range(unit->functions, address);
}

static struct line_table *read_lines(struct source_index *source, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    struct line_table *lines = NULL;
    Dwarf_Word offset;

    if (!dwarf_attr(unit, DW_AT_stmt_list, &attribute))
        return NULL;
    if (dwarf_formudata(&attribute, &offset) == 0)
        lines = line_table_read(dwarf_getelf(source->dwarf), offset, folder);
    source->is_damaged |= !lines;
    return lines;
}

static struct unit *unit_at(struct source_index *source, uint64_t address)
{
    Dwarf_Die die;

    if (!find_unit(source, address, &die))
        return NULL;

    void *key = (void *)dwarf_dieoffset(&die);
    struct unit *unit = g_hash_table_lookup(source->read_units, key);

    if (!unit) {
        unit = g_new0(struct unit, 1);
        unit->die = die;
        unit->functions = g_array_new(false, false, sizeof(struct range));
        unit->lines = read_lines(source, &die);
        list_functions(source, unit);
        g_hash_table_insert(source->read_units, key, unit);
    }
    return unit;
}

/* Moves `scope` to its child that covers the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;

    if (dwarf_child(scope, &child) != 0)
        return false;
    do {
        if (dwarf_haspc(&child, address) == 1) {
            *scope = child;
            return true;
        }
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static name_t function_name(Dwarf_Die *die)
{
    static const int attributes[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    Dwarf_Attribute attribute;

    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        const char *name = dwarf_formstring(dwarf_attr_integrate(die, attributes[i], &attribute));

        if (name)
            return demangle(name);
    }
    return NULL;
}

static void set_position(struct frame *frame, const struct unit *unit, uint64_t file, uint64_t line)
{
    g_autofree char *path = unit->lines ? line_table_path(unit->lines, file) : NULL;
    const char *slash = path ? strrchr(path, '/') : NULL;

    frame->file = name_new(slash ? slash + 1 : path);
    frame->line = path ? line : 0;
    if (frame_rule_find(frame_rules, (struct frame_names){.file = path}, ROLE_RUNTIME))
        frame->flags |= FRAME_SYSTEM;
}

static void set_call_position(struct frame *caller, const struct unit *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Word line;

    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0)
        set_position(caller, unit, file, line);
}

/* `inner` is the function's frame, with room before it for the inlined ones. Returns the first. */
static struct frame *add_source(struct source_index *source, uint64_t address, struct frame *inner)
{
    struct unit *unit = unit_at(source, address);
    Dwarf_Die *function = unit ? find_function(source, unit, address) : NULL;
    Dwarf_Die scope = function ? *function : (Dwarf_Die){0};
    uint64_t file;
    uint64_t line;

    if (function && !inner->function)
        inner->function = function_name(function);
    for (int depth = 0; function && depth < MAX_NESTING && enter_scope(&scope, address); depth++) {
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
            set_call_position(inner, unit, &scope);
            *--inner = (struct frame){.function = function_name(&scope), .flags = FRAME_INLINED};
        }
    }
    if (unit && unit->lines && line_table_find(unit->lines, address, &file, &line))
        set_position(inner, unit, file, line);
    return inner;
}

void image_note_gaps(struct image *image)
{
    const struct source_index *source = part_of(&image->parts, &index_type);

    if (image_was_missed(image))
        notes_add(image->cache->notes,
                  "%s was gone or out of reach when it was needed, so its frames may lack names "
                  "and lines.",
                  image->name);
    else if (source->is_damaged || image_dwarf_is_damaged(image))
        notes_add(image->cache->notes,
                  "%s has damaged debug information (DWARF), so its frames may lack lines or have "
                  "wrong ones.",
                  image->name);
}

/* Fills in the frames before `end`, and returns the first. */
static struct frame *find_frames(struct image *image, uint64_t address, bool with_lines,
                                 struct frame *end)
{
    struct frame *first = end - 1;
    struct symbol symbol;

    *first = (struct frame){0};
    if (image_function_at(image, address, &symbol) && symbol.name)
        first->function = demangle(symbol.name);
    if (with_lines && image_has_room_for_lines(image) && image_dwarf(image))
        first = add_source(index_of(image), address, first);
    else if (with_lines || !first->function)
        first->build_id = name_ref(image->build_id);
    if (!end[-1].function && image_is_stripped(image))
        end[-1].flags |= FRAME_STRIPPED;
    return first;
}

const struct stack *image_source_frames(struct image *image, uint64_t address, bool with_lines,
                                        frame_tidier *tidy)
{
    struct frame frames[MAX_NESTING + 1];
    size_t count = with_lines ? go_source_frames(image, address, frames, G_N_ELEMENTS(frames)) : 0;
    struct frame *end = frames + (count ?: G_N_ELEMENTS(frames));
    struct frame *first = count ? frames : find_frames(image, address, with_lines, end);

    for (struct frame *frame = first; frame < end; frame++) {
        frame->module = name_ref(image->name);
        frame->offset = address;
        if (tidy)
            tidy(frame);
        frame_assign_roles(frame);
        frame->flags |= image->is_static && frame->roles & ROLE_LINKED_LIBC ? FRAME_SYSTEM : 0;
    }

    const struct stack *stack = stack_create(first, end - first, false);

    while (first < end)
        frame_clear(first++);
    return stack;
}
