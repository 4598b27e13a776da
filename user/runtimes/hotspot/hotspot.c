/*
 * For its own debugger, the JVM exports tables with the offset of each field that matters, the size
 * of each type, and the values of constants. Layouts come from those, so that a vendor's backport
 * does no harm. Only what a field means is tied to the version.
 */
#include "runtimes/hotspot/hotspot.h"

#include "elf/symbols.h"

#define MAX_TABLE_ROWS   4096
#define MAX_COPIED_PAGES 1024
#define MAX_THREADS      32768
#define ABSENT           (1ULL << 62) /* an offset that leads outside any address space */

static const int known_versions[] = {11, 17, 21, 25};

/* The first name that the JVM has counts. */
static const char *const field_names[HOTSPOT_FIELDS][3] = {
    [HOTSPOT_THREAD_LIST] = {"ThreadsSMRSupport::_java_thread_list"},
    [HOTSPOT_LIST_LENGTH] = {"ThreadsList::_length"},
    [HOTSPOT_LIST_THREADS] = {"ThreadsList::_threads"},
    [HOTSPOT_THREAD_STATE] = {"JavaThread::_thread_state"},
    [HOTSPOT_THREAD_SYSTEM] = {"JavaThread::_osthread", "Thread::_osthread"},
    [HOTSPOT_THREAD_OBJECT] = {"JavaThread::_threadObj"},
    [HOTSPOT_THREAD_ENTERING] = {"JavaThread::_current_pending_monitor",
                                 "Thread::_current_pending_monitor"},
    [HOTSPOT_THREAD_WAITING] = {"JavaThread::_current_waiting_monitor",
                                "Thread::_current_waiting_monitor"},
    [HOTSPOT_THREAD_STACK_BASE] = {"JavaThread::_stack_base"},
    [HOTSPOT_THREAD_STACK_BYTES] = {"JavaThread::_stack_size"},
    [HOTSPOT_THREAD_ANCHOR] = {"JavaThread::_anchor"},
    [HOTSPOT_ANCHOR_SP] = {"JavaFrameAnchor::_last_Java_sp"},
    [HOTSPOT_SYSTEM_TID] = {"OSThread::_thread_id"},
    [HOTSPOT_MONITOR_OBJECT] = {"ObjectMonitor::_object"},
    [HOTSPOT_MONITOR_OWNER] = {"ObjectMonitor::_owner"},

    [HOTSPOT_CODE_HEAPS] = {"CodeCache::_heaps"},
    [HOTSPOT_ARRAY_LENGTH] = {"GrowableArrayBase::_len", "GenericGrowableArray::_len"},
    [HOTSPOT_ARRAY_ITEMS] = {"GrowableArray<int>::_data"},
    [HOTSPOT_HEAP_MEMORY] = {"CodeHeap::_memory"},
    [HOTSPOT_HEAP_SEGMENTS] = {"CodeHeap::_segmap"},
    [HOTSPOT_HEAP_SHIFT] = {"CodeHeap::_log2_segment_size"},
    [HOTSPOT_SPACE_LOW] = {"VirtualSpace::_low"},
    [HOTSPOT_SPACE_HIGH] = {"VirtualSpace::_high"},
    [HOTSPOT_BLOCK_BYTES] = {"HeapBlock"},
    [HOTSPOT_BLOB_NAME] = {"CodeBlob::_name"},
    [HOTSPOT_BLOB_CODE] = {"CodeBlob::_code_begin", "CodeBlob::_code_offset"},
    [HOTSPOT_BLOB_PROLOGUE] = {"CodeBlob::_frame_complete_offset"},
    [HOTSPOT_BLOB_FRAME_WORDS] = {"CodeBlob::_frame_size"},
    [HOTSPOT_BLOB_METHOD] = {"CompiledMethod::_method", "nmethod::_method"},
    [HOTSPOT_BLOB_METADATA] = {"nmethod::_metadata_offset", "CodeBlob::_relocation_size"},
    [HOTSPOT_BLOB_PCS] = {"nmethod::_scopes_pcs_offset"},
    [HOTSPOT_BLOB_PCS_END] = {"nmethod::_dependencies_offset", "nmethod::_scopes_data_offset"},
    [HOTSPOT_BLOB_SCOPES] = {"CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset"},
    [HOTSPOT_BLOB_DEOPTIMISER] = {"CompiledMethod::_deopt_handler_begin",
                                  "nmethod::_deopt_handler_offset"},
    [HOTSPOT_BLOB_ORIGINAL_PC] = {"nmethod::_orig_pc_offset"},
    [HOTSPOT_PC_OFFSET] = {"PcDesc::_pc_offset"},
    [HOTSPOT_PC_SCOPE] = {"PcDesc::_scope_decode_offset"},
    [HOTSPOT_PC_BYTES] = {"PcDesc"},

    [HOTSPOT_METHOD_CONSTANT] = {"Method::_constMethod"},
    [HOTSPOT_METHOD_POOL] = {"ConstMethod::_constants"},
    [HOTSPOT_METHOD_NAME] = {"ConstMethod::_name_index"},
    [HOTSPOT_METHOD_FLAGS] = {"ConstMethod::_flags", "ConstMethod::_flags._flags"},
    [HOTSPOT_METHOD_CODE_BYTES] = {"ConstMethod::_code_size"},
    [HOTSPOT_METHOD_BYTES] = {"ConstMethod"},
    [HOTSPOT_POOL_CLASS] = {"ConstantPool::_pool_holder"},
    [HOTSPOT_POOL_BYTES] = {"ConstantPool"},
    [HOTSPOT_SOURCE_FILE] = {"ConstantPool::_source_file_name_index",
                             "InstanceKlass::_source_file_name_index"},
    [HOTSPOT_CLASS_NAME] = {"Klass::_name"},
    [HOTSPOT_CLASS_SUPER] = {"Klass::_super"},
    [HOTSPOT_CLASS_SUPER_SLOT] = {"Klass::_super_check_offset"},
    [HOTSPOT_CLASS_MIRROR] = {"Klass::_java_mirror"},
    [HOTSPOT_CLASS_POOL] = {"InstanceKlass::_constants"},
    [HOTSPOT_CLASS_FIELDS] = {"InstanceKlass::_fields", "InstanceKlass::_fieldinfo_stream"},
    [HOTSPOT_CLASS_STATE] = {"InstanceKlass::_init_state"},
    [HOTSPOT_CLASS_INITIALISER] = {"InstanceKlass::_init_thread"},
    [HOTSPOT_BEING_INITIALISED] = {"InstanceKlass::being_initialized"},
    [HOTSPOT_MIRROR_CLASS] = {"java_lang_Class::_klass_offset"},
    [HOTSPOT_SYMBOL_LENGTH] = {"Symbol::_length"},
    [HOTSPOT_SYMBOL_TEXT] = {"Symbol::_body"},

    [HOTSPOT_COLLECTOR] = {"Universe::_collectedHeap"},
    [HOTSPOT_COLLECTOR_ACTIVE] = {"CollectedHeap::_is_gc_active",
                                  "CollectedHeap::_is_stw_gc_active"},
    [HOTSPOT_COLLECTOR_RUNS] = {"CollectedHeap::_total_collections"},
    [HOTSPOT_OOP_BASE] = {"Universe::_narrow_oop._base", "CompressedOops::_narrow_oop._base",
                          "CompressedOops::_base"},
    [HOTSPOT_OOP_SHIFT] = {"Universe::_narrow_oop._shift", "CompressedOops::_narrow_oop._shift",
                           "CompressedOops::_shift"},
    [HOTSPOT_CLASS_BASE] = {"Universe::_narrow_klass._base",
                            "CompressedKlassPointers::_narrow_klass._base",
                            "CompressedKlassPointers::_base"},
    [HOTSPOT_CLASS_SHIFT] = {"Universe::_narrow_klass._shift",
                             "CompressedKlassPointers::_narrow_klass._shift",
                             "CompressedKlassPointers::_shift"},
    [HOTSPOT_USES_NARROW_OOPS] = {"UseCompressedOops"},
    [HOTSPOT_USES_NARROW_CLASSES] = {"UseCompressedClassPointers"},

    [HOTSPOT_THREAD_OWNER_ID] = {"JavaThread::_monitor_owner_id"},
    [HOTSPOT_THREAD_LOCK_STACK] = {"JavaThread::_lock_stack"},
    [HOTSPOT_LOCK_STACK_TOP] = {"LockStack::_top"},
    [HOTSPOT_LOCK_STACK_BASE] = {"LockStack::_base[0]"},
    [HOTSPOT_MONITOR_STACK_LOCKER] = {"ObjectMonitor::_stack_locker"},
    [HOTSPOT_BLOB_MUTABLE] = {"CodeBlob::_mutable_data"},
    [HOTSPOT_BLOB_IMMUTABLE] = {"nmethod::_immutable_data"},
    [HOTSPOT_CLASS_FIELD_COUNT] = {"InstanceKlass::_java_fields_count"},
    [HOTSPOT_HEADER_CLASS_SHIFT] = {"markWord::klass_shift"},
    [HOTSPOT_USES_COMPACT_HEADERS] = {"UseCompactObjectHeaders"},
    [HOTSPOT_USES_SHENANDOAH] = {"UseShenandoahGC"},
    [HOTSPOT_USES_ZGC] = {"UseZGC"},
    [HOTSPOT_USES_ZGC_GENERATIONS] = {"ZGenerational"},
    [HOTSPOT_ZGC] = {"ZGlobalsForVMStructs::_instance_p"},
    [HOTSPOT_ZGC_BAD_COLOURS] = {"ZGlobalsForVMStructs::_ZPointerLoadBadMask"},
    [HOTSPOT_ZGC_SHIFT] = {"ZGlobalsForVMStructs::_ZPointerLoadShift"},
    [HOTSPOT_OLD_ZGC] = {"XGlobalsForVMStructs::_instance_p", "ZGlobalsForVMStructs::_instance_p"},
    [HOTSPOT_OLD_ZGC_BAD_COLOURS] = {"XGlobalsForVMStructs::_XAddressBadMask",
                                     "ZGlobalsForVMStructs::_ZAddressBadMask"},
};

static const char *const variable_names[HOTSPOT_VARIABLES] = {
    [HOTSPOT_SAFEPOINT_STATE] = "_ZN20SafepointSynchronize6_stateE",
    [HOTSPOT_SAFEPOINT_COUNTER] = "_ZN20SafepointSynchronize18_safepoint_counterE",
    [HOTSPOT_VM_THREAD] = "_ZN8VMThread10_vm_threadE",
    [HOTSPOT_BARRIER] = "_ZN20SafepointSynchronize13_wait_barrierE",
};

struct reader {
    const struct process *process;
    const struct module *library;
    GHashTable *values; /* all that the tables say, by name */
    GHashTable *pages;  /* copies, by address: the tables would otherwise take 12,000 reads */
};

static uint64_t exported(const struct reader *reader, const char *name)
{
    struct symbol variable;

    return image_export(reader->library->image, name, &variable)
               ? peek_word(reader->process, reader->library->bias + variable.start)
               : 0;
}

static uint64_t address_of(const struct reader *reader, const char *symbol)
{
    struct symbol variable;

    return image_symbol_named(reader->library->image, symbol, &variable)
               ? reader->library->bias + variable.start
               : 0;
}

static void put(struct reader *reader, const char *name, uint64_t value)
{
    g_hash_table_insert(reader->values, g_strdup(name), (void *)value);
}

static uint64_t get(const struct reader *reader, const char *name)
{
    void *value;

    return name && g_hash_table_lookup_extended(reader->values, name, NULL, &value)
               ? (uint64_t)value
               : ABSENT;
}

static uint8_t byte_at(const struct reader *reader, uint64_t address)
{
    uint64_t start = address - address % PAGE_BYTES;
    uint8_t *page = g_hash_table_lookup(reader->pages, (void *)start);

    if (!page) {
        if (g_hash_table_size(reader->pages) >= MAX_COPIED_PAGES)
            g_hash_table_remove_all(reader->pages);
        page = g_malloc0(PAGE_BYTES);
        process_read(reader->process, start, page, PAGE_BYTES);
        g_hash_table_insert(reader->pages, (void *)start, page);
    }
    return page[address - start];
}

static uint64_t number_at(const struct reader *reader, uint64_t address, size_t bytes)
{
    uint64_t number = 0;

    while (bytes-- > 0)
        number = number << 8 | byte_at(reader, address + bytes);
    return number;
}

static struct peeked_text text_at(const struct reader *reader, uint64_t pointer)
{
    uint64_t address = number_at(reader, pointer, WORD_BYTES);
    struct peeked_text peeked = {0};

    for (size_t i = 0; i + 1 < sizeof peeked.text && (i == 0 || peeked.text[i - 1]); i++)
        peeked.text[i] = (char)byte_at(reader, address + i);
    return peeked;
}

static void read_fields(struct reader *reader)
{
    uint64_t row = exported(reader, "gHotSpotVMStructs");
    uint64_t stride = exported(reader, "gHotSpotVMStructEntryArrayStride");
    uint64_t type = exported(reader, "gHotSpotVMStructEntryTypeNameOffset");
    uint64_t field = exported(reader, "gHotSpotVMStructEntryFieldNameOffset");
    uint64_t is_static = exported(reader, "gHotSpotVMStructEntryIsStaticOffset");
    uint64_t offset = exported(reader, "gHotSpotVMStructEntryOffsetOffset");
    uint64_t address = exported(reader, "gHotSpotVMStructEntryAddressOffset");

    for (int i = 0; i < MAX_TABLE_ROWS && number_at(reader, row + type, WORD_BYTES);
         i++, row += stride) {
        g_autofree char *name = g_strdup_printf("%s::%s", text_at(reader, row + type).text,
                                                text_at(reader, row + field).text);
        uint64_t column = number_at(reader, row + is_static, 4) ? address : offset;

        put(reader, name, number_at(reader, row + column, WORD_BYTES));
    }
}

/* Its rows end with one that has no name. */
struct table {
    uint64_t first;
    uint64_t stride;
    uint64_t name;
    uint64_t value;
    size_t value_bytes;
};

static void read_table(struct reader *reader, struct table table)
{
    for (int i = 0; i < MAX_TABLE_ROWS; i++) {
        uint64_t row = table.first + i * table.stride;
        struct peeked_text name = text_at(reader, row + table.name);

        if (!name.text[0])
            break;
        put(reader, name.text, number_at(reader, row + table.value, table.value_bytes));
    }
}

static void read_tables(struct reader *reader)
{
    read_fields(reader);
    read_table(reader, (struct table){exported(reader, "gHotSpotVMTypes"),
                                      exported(reader, "gHotSpotVMTypeEntryArrayStride"),
                                      exported(reader, "gHotSpotVMTypeEntryTypeNameOffset"),
                                      exported(reader, "gHotSpotVMTypeEntrySizeOffset"), 8});
    read_table(reader,
               (struct table){exported(reader, "gHotSpotVMIntConstants"),
                              exported(reader, "gHotSpotVMIntConstantEntryArrayStride"),
                              exported(reader, "gHotSpotVMIntConstantEntryNameOffset"),
                              exported(reader, "gHotSpotVMIntConstantEntryValueOffset"), 4});
    read_table(reader,
               (struct table){exported(reader, "gHotSpotVMLongConstants"),
                              exported(reader, "gHotSpotVMLongConstantEntryArrayStride"),
                              exported(reader, "gHotSpotVMLongConstantEntryNameOffset"),
                              exported(reader, "gHotSpotVMLongConstantEntryValueOffset"), 8});
    read_table(reader, (struct table){peek_word(reader->process, get(reader, "JVMFlag::flags")),
                                      get(reader, "JVMFlag"), get(reader, "JVMFlag::_name"),
                                      get(reader, "JVMFlag::_addr"), 8});
}

/* HotSpot 11 has the list of its successors, but leaves it out of the tables. */
static bool describe_old_thread_list(struct reader *reader)
{
    uint64_t list = address_of(reader, "_ZN17ThreadsSMRSupport17_java_thread_listE");

    if (get(reader, field_names[HOTSPOT_THREAD_LIST][0]) != ABSENT)
        return true;
    if (!list)
        return false;
    put(reader, field_names[HOTSPOT_THREAD_LIST][0], list);
    put(reader, field_names[HOTSPOT_LIST_LENGTH][0], 0);
    put(reader, field_names[HOTSPOT_LIST_THREADS][0], 16);
    return true;
}

static bool find_fields(const struct reader *reader, struct hotspot *jvm)
{
    for (int i = 0; i < HOTSPOT_FIELDS; i++) {
        jvm->fields[i] = ABSENT;
        for (size_t j = 0; j < G_N_ELEMENTS(field_names[i]) && jvm->fields[i] == ABSENT; j++)
            jvm->fields[i] = get(reader, field_names[i][j]);
        if (jvm->fields[i] == ABSENT && i < HOTSPOT_FIRST_OPTIONAL)
            return false;
    }
    return true;
}

static bool find_variables(const struct reader *reader, struct hotspot *jvm)
{
    for (int i = 0; i < HOTSPOT_VARIABLES; i++) {
        jvm->variables[i] = address_of(reader, variable_names[i]);
        if (!jvm->variables[i] && i != HOTSPOT_BARRIER)
            return false;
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

/*
 * The library's initialisers fill in the tables' descriptions, and an exit takes them away. While
 * the loader is still mapping it, any bytes of the file may lie in their place. That is over once
 * the pointer to the first table has been relocated.
 */
static bool is_described(const struct reader *reader)
{
    const struct module *library = reader->library;
    struct symbol table;

    if (!image_export(library->image, "gHotSpotVMStructs", &table))
        return true;

    uint64_t first_row = peek_word(reader->process, library->bias + table.start);

    return image_contains(library->image, first_row - library->bias) &&
           exported(reader, "gHotSpotVMLongConstantEntryArrayStride");
}

static bool read_description(const struct module *library, struct hotspot *jvm)
{
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct reader reader = {jvm->process, library, values, pages};

    if (!is_described(&reader))
        return false;
    read_tables(&reader);
    jvm->version =
        peek_number(jvm->process, get(&reader, "Abstract_VM_Version::_vm_major_version"), 4);
    jvm->lacks_symbols = jvm->version == 11 && !describe_old_thread_list(&reader);
    jvm->is_known = is_known(jvm->version) && find_fields(&reader, jvm);
    jvm->has_variables = jvm->is_known && find_variables(&reader, jvm);
    return is_described(&reader);
}

const struct hotspot *hotspot_of(struct process *process)
{
    const struct module *library = peek_module(process, HOTSPOT_LIBRARY);
    struct hotspot *known = library ? g_datalist_get_data(&process->attachments, "hotspot") : NULL;

    if (known || !library)
        return known;

    struct hotspot jvm = {.process = process};

    if (!read_description(library, &jvm))
        return NULL;
    known = g_memdup2(&jvm, sizeof jvm);
    g_datalist_set_data_full(&process->attachments, "hotspot", known, g_free);
    return known;
}

const struct hotspot *hotspot_known(struct process *process)
{
    const struct hotspot *jvm = hotspot_of(process);

    return jvm && jvm->is_known ? jvm : NULL;
}

GArray *hotspot_list_threads(const struct hotspot *jvm)
{
    uint64_t list = hotspot_word(jvm, 0, HOTSPOT_THREAD_LIST);
    uint64_t count = hotspot_number(jvm, list, HOTSPOT_LIST_LENGTH, 4);
    GArray *threads = g_array_new(false, false, WORD_BYTES);

    g_array_set_size(threads, MIN(count, MAX_THREADS));
    if (!process_read(jvm->process, hotspot_word(jvm, list, HOTSPOT_LIST_THREADS), threads->data,
                      (size_t)threads->len * WORD_BYTES))
        g_array_set_size(threads, 0);
    return threads;
}

struct thread *hotspot_thread(const struct hotspot *jvm, const struct look *look, uint64_t address)
{
    const GPtrArray *threads = look_threads_of(look, jvm->process->id.pid);
    uint64_t system = address ? hotspot_word(jvm, address, HOTSPOT_THREAD_SYSTEM) : 0;
    uint32_t tid = hotspot_number(jvm, system, HOTSPOT_SYSTEM_TID, 4);

    return tid && threads ? look_sibling(look, threads->pdata[0], tid) : NULL;
}

const struct runtime hotspot_runtime = {
    .code = &hotspot_code_reader,
    .waits = &hotspot_family,
    .safepoints = &hotspot_safepoints,
};
