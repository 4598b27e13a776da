#include "runtimes/hotspot/hotspot.h"

#include "elf/symbols.h"

#define MAX_TABLE_ROWS 4096

static const int known_versions[] = {17, 21};

static const char *const field_names[HOTSPOT_FIELDS] = {
    [HOTSPOT_VERSION] = "Abstract_VM_Version::_vm_major_version",
    [HOTSPOT_THREAD_LIST] = "ThreadsSMRSupport::_java_thread_list",
    [HOTSPOT_LIST_LENGTH] = "ThreadsList::_length",
    [HOTSPOT_LIST_THREADS] = "ThreadsList::_threads",
    [HOTSPOT_THREAD_STATE] = "JavaThread::_thread_state",
    [HOTSPOT_THREAD_SYSTEM] = "JavaThread::_osthread",
    [HOTSPOT_SYSTEM_TID] = "OSThread::_thread_id",
    [HOTSPOT_CODE_HEAPS] = "CodeCache::_heaps",
    [HOTSPOT_ARRAY_LENGTH] = "GrowableArrayBase::_len",
    [HOTSPOT_ARRAY_ITEMS] = "GrowableArray<int>::_data",
    [HOTSPOT_HEAP_MEMORY] = "CodeHeap::_memory",
    [HOTSPOT_HEAP_SEGMENTS] = "CodeHeap::_segmap",
    [HOTSPOT_HEAP_SHIFT] = "CodeHeap::_log2_segment_size",
    [HOTSPOT_SPACE_LOW] = "VirtualSpace::_low",
    [HOTSPOT_SPACE_HIGH] = "VirtualSpace::_high",
    [HOTSPOT_BLOB_NAME] = "CodeBlob::_name",
    [HOTSPOT_BLOB_CODE] = "CodeBlob::_code_begin",
    [HOTSPOT_BLOB_PROLOGUE] = "CodeBlob::_frame_complete_offset",
    [HOTSPOT_BLOB_FRAME_WORDS] = "CodeBlob::_frame_size",
    [HOTSPOT_BLOB_METHOD] = "CompiledMethod::_method",
    [HOTSPOT_METHOD_CONSTANT] = "Method::_constMethod",
    [HOTSPOT_METHOD_POOL] = "ConstMethod::_constants",
    [HOTSPOT_METHOD_NAME] = "ConstMethod::_name_index",
    [HOTSPOT_POOL_CLASS] = "ConstantPool::_pool_holder",
    [HOTSPOT_CLASS_NAME] = "Klass::_name",
    [HOTSPOT_SYMBOL_LENGTH] = "Symbol::_length",
    [HOTSPOT_SYMBOL_TEXT] = "Symbol::_body",
    [HOTSPOT_POOL_BYTES] = "ConstantPool",
};

static const char *const variable_names[HOTSPOT_VARIABLES] = {
    [HOTSPOT_SAFEPOINT_STATE] = "_ZN20SafepointSynchronize6_stateE",
    [HOTSPOT_SAFEPOINT_BEGAN] = "_ZN16SafepointTracing29_last_safepoint_begin_time_nsE",
    [HOTSPOT_VM_THREAD] = "_ZN8VMThread10_vm_threadE",
    [HOTSPOT_BARRIER] = "_ZN20SafepointSynchronize13_wait_barrierE",
};

struct reader {
    const struct process *process;
    const struct module *library;
    struct hotspot *hotspot;
    uint64_t found; /* a bit for each field */
};

static uint64_t exported(const struct reader *reader, const char *name)
{
    struct symbol variable;

    return image_export(reader->library->image, name, &variable)
               ? peek_word(reader->process, reader->library->bias + variable.start)
               : 0;
}

static void offer(struct reader *reader, const char *name, uint64_t place)
{
    for (int i = 0; i < HOTSPOT_FIELDS; i++) {
        if (strcmp(field_names[i], name) == 0) {
            reader->hotspot->fields[i] = peek_word(reader->process, place);
            reader->found |= 1ULL << i;
        }
    }
}

static void read_fields(struct reader *reader)
{
    const struct process *process = reader->process;
    uint64_t row = exported(reader, "gHotSpotVMStructs");
    uint64_t stride = exported(reader, "gHotSpotVMStructEntryArrayStride");
    uint64_t type = exported(reader, "gHotSpotVMStructEntryTypeNameOffset");
    uint64_t field = exported(reader, "gHotSpotVMStructEntryFieldNameOffset");
    uint64_t is_static = exported(reader, "gHotSpotVMStructEntryIsStaticOffset");
    uint64_t offset = exported(reader, "gHotSpotVMStructEntryOffsetOffset");
    uint64_t address = exported(reader, "gHotSpotVMStructEntryAddressOffset");

    for (int i = 0; i < MAX_TABLE_ROWS && peek_word(process, row + type); i++, row += stride) {
        g_autofree char *name =
            g_strdup_printf("%s::%s", peek_text(process, peek_word(process, row + type)).text,
                            peek_text(process, peek_word(process, row + field)).text);

        offer(reader, name, row + (peek_number(process, row + is_static, 4) ? address : offset));
    }
}

static void read_sizes(struct reader *reader)
{
    const struct process *process = reader->process;
    uint64_t row = exported(reader, "gHotSpotVMTypes");
    uint64_t stride = exported(reader, "gHotSpotVMTypeEntryArrayStride");
    uint64_t type = exported(reader, "gHotSpotVMTypeEntryTypeNameOffset");
    uint64_t size = exported(reader, "gHotSpotVMTypeEntrySizeOffset");

    for (int i = 0; i < MAX_TABLE_ROWS && peek_word(process, row + type); i++, row += stride)
        offer(reader, peek_text(process, peek_word(process, row + type)).text, row + size);
}

static bool find_variables(const struct module *library, struct hotspot *hotspot)
{
    struct symbol variable;

    for (int i = 0; i < HOTSPOT_VARIABLES; i++) {
        if (!image_symbol_named(library->image, variable_names[i], &variable))
            return false;
        hotspot->variables[i] = library->bias + variable.start;
    }
    return true;
}

static bool is_known(int version)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known_versions); i++) {
        if (known_versions[i] == version)
            return true;
    }
    return false;
}

/* The library's initialisers fill in the tables' descriptions, and an exit takes them away. */
static bool is_described(const struct reader *reader)
{
    struct symbol table;

    return !image_export(reader->library->image, "gHotSpotVMStructs", &table) ||
           exported(reader, "gHotSpotVMLongConstantEntryArrayStride");
}

static bool read_description(struct reader *reader)
{
    struct hotspot *hotspot = reader->hotspot;

    if (!is_described(reader))
        return false;
    read_fields(reader);
    read_sizes(reader);

    int version = peek_number(reader->process, hotspot->fields[HOTSPOT_VERSION], 4);

    if (version)
        snprintf(hotspot->version, sizeof hotspot->version, "HotSpot %d", version);
    else
        snprintf(hotspot->version, sizeof hotspot->version, "a JVM");
    if (!is_known(version) || reader->found != (1ULL << HOTSPOT_FIELDS) - 1)
        hotspot->obstacle = "lockbpf does not know that version";
    else
        hotspot->has_variables = find_variables(reader->library, hotspot);
    return is_described(reader);
}

const struct hotspot *hotspot_of(struct process *process)
{
    const struct module *library = peek_module(process, HOTSPOT_LIBRARY);
    struct hotspot *known = library ? g_datalist_get_data(&process->attachments, "hotspot") : NULL;

    if (known || !library)
        return known;

    struct hotspot hotspot = {0};

    if (!read_description(&(struct reader){process, library, &hotspot, 0}))
        return NULL;
    known = g_memdup2(&hotspot, sizeof hotspot);
    g_datalist_set_data_full(&process->attachments, "hotspot", known, g_free);
    return known;
}
