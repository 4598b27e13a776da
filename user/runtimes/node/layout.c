/*
 * Node builds V8 with descriptors for debuggers: exported integers whose names begin "v8dbg_", and
 * that give the offsets of fields and the numbers of types. A field's descriptor ends in the name
 * of its C++ type, which changes often, so they are matched by pattern.
 */
#include "runtimes/node/layout.h"

#include "util/notes.h"

#define PREFIX "v8dbg_"

static const char *const descriptors[V8_CONSTANTS] = {
    [V8_TAGGED_BYTES] = "TaggedSize",
    [V8_FRAME_MARKER] = "off_fp_context_or_frame_type",
    [V8_FRAME_FUNCTION] = "off_fp_function",
    [V8_FRAME_BYTECODE_OFFSET] = "off_fp_bytecode_offset",
    [V8_MAP_TYPE] = "class_Map__instance_type__*",
    [V8_FIRST_NONSTRING_TYPE] = "FirstNonstringType",
    [V8_STRING_LENGTH] = "class_String__length__*",
    [V8_STRING_CHARACTERS] = "class_SeqOneByteString__chars__*",
    [V8_STRING_FIRST] = "class_ConsString__first__*",
    [V8_STRING_SECOND] = "class_ConsString__second__*",
    [V8_STRING_PARENT] = "class_SlicedString__parent__*",
    [V8_STRING_OFFSET] = "class_SlicedString__offset__*",
    [V8_STRING_ACTUAL] = "class_ThinString__actual__*",
    [V8_STRING_RESOURCE] = "class_ExternalString__resource__*",
    [V8_ARRAY_LENGTH] = "class_FixedArrayBase__length__*",
    [V8_ARRAY_DATA] = "class_FixedArray__data__*",
    [V8_FUNCTION_SHARED] = "class_JSFunction__shared__*",
    [V8_SHARED_NAME] = "class_SharedFunctionInfo__name_or_scope_info__*",
    [V8_SHARED_SCRIPT] = "class_SharedFunctionInfo__script_*",
    [V8_SCOPE_LOCAL_COUNT] = "scopeinfo_idx_ncontextlocals",
    [V8_SCOPE_FIRST_VARIABLE] = "scopeinfo_idx_first_vars",
    [V8_SCRIPT_NAME] = "class_Script__name__*",
    [V8_SCRIPT_SOURCE] = "class_Script__source__*",
    [V8_BYTECODE_DATA] = "class_BytecodeArray__data__*",
    [V8_STREAM_INSTRUCTIONS] = "class_InstructionStream__instruction_start__*",
    [V8_DEOPTIMIZATION_LITERALS] = "DeoptimizationDataLiteralArrayIndex",
    [V8_DEOPTIMIZATION_INLININGS] = "DeoptimizationDataInliningPositionsIndex",
    [V8_DEOPTIMIZATION_SHARED] = "DeoptimizationData*SharedFunctionInfo*Index",
    [V8_TYPE_BYTECODE] = "type_BytecodeArray__*",
    [V8_TYPE_CODE] = "type_Code__*",
    [V8_TYPE_DEBUG_INFO] = "type_DebugInfo__*",
    [V8_TYPE_ODDBALL] = "type_Oddball__*",
    [V8_TYPE_SCOPE] = "type_ScopeInfo__*",
    [V8_TYPE_SCRIPT] = "type_Script__*",
    [V8_TYPE_SHARED] = "type_SharedFunctionInfo__*",
    [V8_TYPE_STREAM] = "type_InstructionStream__*",
    [V8_MARKER_REGEXP] = "frametype_IrregexpFrame",
    [V8_MARKER_WASM] = "frametype_WasmFrame",
};

/* The releases of V8 in Node 20, 22, 24 and 26. */
static const struct v8_release releases[] = {
    {11, 3, .bytecode_positions = 32, .code_data = 16},
    {12, 4, .bytecode_positions = 24, .code_data = 8},
    {13, 6, .bytecode_positions = 24, .code_data = 8, .code_size = 56},
    {14, 6, .bytecode_positions = 24, .code_data = 8, .code_size = 56, .has_breakable_bit = true},
};

static bool is_descriptor(const char *name)
{
    return g_str_has_prefix(name, PREFIX);
}

/* A zero takes no room in the file, and so reads as nothing. */
static int32_t read_integer(struct image *image, const struct symbol *symbol)
{
    int32_t value = 0;

    image_read(image, symbol->start, &value, sizeof value);
    return value;
}

static int32_t exported_integer(struct image *image, const char *name)
{
    struct symbol symbol;

    return image_export(image, name, &symbol) ? read_integer(image, &symbol) : 0;
}

static bool read_descriptors(struct image *image, struct v8_layout *layout)
{
    g_autoptr(GArray) symbols = image_exports_matching(image, is_descriptor);

    for (size_t i = 0; i < V8_CONSTANTS; i++) {
        const struct symbol *found = NULL;

        each_element (const struct symbol, symbol, symbols) {
            if (!found && pattern_matches(descriptors[i], symbol->name + strlen(PREFIX)))
                found = symbol;
        }
        if (!found)
            return false;
        layout->of[i] = read_integer(image, found);
    }
    return true;
}

static void read_bytecode_sizes(struct image *image, struct v8_layout *layout)
{
    struct symbol table;

    if (image_symbol_named(image, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
                           &table) &&
        table.size <= sizeof layout->bytecode_sizes)
        layout->bytecode_count =
            image_read(image, table.start, layout->bytecode_sizes, table.size) / 3;
}

static void read_layout(struct image *image, struct v8_layout *layout)
{
    layout->minor = exported_integer(image, "_ZN2v88internal7Version6minor_E");
    if (!read_descriptors(image, layout))
        layout->obstacle = "lacks some of the descriptors that Node 20 to 26 export";
    else if (layout->of[V8_TAGGED_BYTES] != sizeof(uint64_t))
        layout->obstacle = "compresses its pointers";
    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
        if (releases[i].major == layout->major && releases[i].minor == layout->minor)
            layout->release = &releases[i];
    }
    read_bytecode_sizes(image, layout);
}

const struct v8_layout *v8_layout_of(struct image *image)
{
    struct known {
        bool is_read;
        struct v8_layout *layout;
    } *known = attached_struct(image_attachments(image), "has v8", sizeof *known, g_free);

    if (known->is_read)
        return known->layout;
    known->is_read = true;

    int major = exported_integer(image, "_ZN2v88internal7Version6major_E");

    if (major > 0) {
        known->layout =
            attached_struct(image_attachments(image), "v8", sizeof *known->layout, g_free);
        known->layout->major = major;
        read_layout(image, known->layout);
    }
    return known->layout;
}

static const struct v8_layout *layout_in(struct process *process)
{
    struct known {
        bool is_read;
        unsigned modules_version;
        const struct v8_layout *layout;
    } *known = attached_struct(&process->attachments, "v8", sizeof *known, g_free);

    if (known->is_read && known->modules_version == process->modules_version)
        return known->layout;
    *known = (struct known){true, process->modules_version, NULL};
    each_element (const struct module, module, process->modules)
        known->layout = known->layout ?: v8_layout_of(module->image);
    return known->layout;
}

bool v8_is_in(struct process *process)
{
    return layout_in(process) != NULL;
}

bool v8_find(struct process *process, struct v8 *v8)
{
    const struct v8_layout *layout = layout_in(process);

    if (!layout)
        return false;
    if (layout->obstacle)
        notes_add(image_cache_notes(process->images),
                  "JavaScript frames were not read, since this build of V8 %d.%d %s.",
                  layout->major, layout->minor, layout->obstacle);
    else if (!layout->release)
        notes_add(image_cache_notes(process->images),
                  "V8 %d.%d is not that of Node 20, 22, 24 or 26, so JavaScript frames have no "
                  "lines, and inlined functions are missing.",
                  layout->major, layout->minor);
    *v8 = (struct v8){process, layout};
    return !layout->obstacle;
}
