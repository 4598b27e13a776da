/*
 * Layouts come from the JVM's own tables, and so does the choice between two ways to read a thing.
 * A release is read if those tables have every field that we need, and contradict nothing that we
 * assume. So neither a vendor's backport nor a release that is newer than lockbpf does any harm.
 */
#include "runtimes/hotspot/hotspot.h"

#include "elf/symbols/symbols.h"
#include "look/siblings.h"
#include "util/notes.h"

#define MAX_THREADS 32768

/* The first name that the JVM has counts. */
static const char *const field_names[HOTSPOT_FIELDS][4] = {
    [HOTSPOT_THREAD_LIST] = {"Threads::_thread_list", "ThreadsSMRSupport::_java_thread_list"},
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

    [HOTSPOT_CODE_HEAPS] = {"CodeCache::_heaps", "CodeCache::_heap"},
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
                                  "nmethod::_deoptimize_offset",
                                  "nmethod::_deopt_handler_entry_offset",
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

    [HOTSPOT_THREAD_NEXT] = {"JavaThread::_next"},
    [HOTSPOT_LIST_LENGTH] = {"ThreadsList::_length"},
    [HOTSPOT_LIST_THREADS] = {"ThreadsList::_threads"},
    [HOTSPOT_USES_NARROW_CLASSES] = {"UseCompressedClassPointers"},
    [HOTSPOT_POOL_SOURCE_FILE] = {"ConstantPool::_source_file_name_index"},
    [HOTSPOT_CLASS_SOURCE_FILE] = {"InstanceKlass::_source_file_name_index"},
    [HOTSPOT_POOL_LENGTH] = {"ConstantPool::_length"},
    [HOTSPOT_BLOB_DATA] = {"CodeBlob::_data_offset"},
    [HOTSPOT_SYSTEM_PTHREAD] = {"OSThread::_pthread_id"},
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
    [HOTSPOT_THREAD_MOUNTED] = {"JavaThread::_vthread"},
    [HOTSPOT_CLASS_LAYOUT] = {"Klass::_layout_helper"},
    [HOTSPOT_CLASS_LOADER] = {"Klass::_class_loader_data"},
    [HOTSPOT_CLASS_NEXT] = {"Klass::_next_link"},
    [HOTSPOT_LOADER_CLASSES] = {"ClassLoaderData::_klasses"},
    [HOTSPOT_VM_SYMBOLS] = {"Symbol::_vm_symbols[0]"},
    [HOTSPOT_POOL_CACHE] = {"ConstantPool::_cache"},
    [HOTSPOT_CACHE_BYTES] = {"ConstantPoolCache"},
    [HOTSPOT_CACHE_CALLS] = {"ConstantPoolCache::_resolved_method_entries"},
    [HOTSPOT_CALL_BYTES] = {"ResolvedMethodEntry", "ConstantPoolCacheEntry"},
    [HOTSPOT_CALL_POOL_INDEX] = {"ResolvedMethodEntry::_cpool_index",
                                 "ConstantPoolCacheEntry::_indices"},
    [HOTSPOT_CACHE_FIELDS] = {"ConstantPoolCache::_resolved_field_entries"},
    [HOTSPOT_USE_BYTES] = {"ResolvedFieldEntry", "ConstantPoolCacheEntry"},
    [HOTSPOT_USE_POOL_INDEX] = {"ResolvedFieldEntry::_cpool_index",
                                "ConstantPoolCacheEntry::_indices"},
};

static const char *const variable_names[HOTSPOT_VARIABLES] = {
    [HOTSPOT_SAFEPOINT_STATE] = "_ZN20SafepointSynchronize6_stateE",
    [HOTSPOT_SAFEPOINT_COUNTER] = "_ZN20SafepointSynchronize18_safepoint_counterE",
    [HOTSPOT_VM_THREAD] = "_ZN8VMThread10_vm_threadE",
    [HOTSPOT_BARRIER] = "_ZN20SafepointSynchronize13_wait_barrierE",
};

/* If the JVM has the first of a pair, it is of no use without the second. */
static const char *const companions[][2] = {
    {"Threads::_thread_list", "JavaThread::_next"},
    {"ThreadsSMRSupport::_java_thread_list", "ThreadsList::_length"},
    {"ThreadsSMRSupport::_java_thread_list", "ThreadsList::_threads"},
    {"InstanceKlass::_fields", "InstanceKlass::_java_fields_count"},
    {"ObjectMonitor::DEFLATER_MARKER", "JavaThread::_monitor_owner_id"},
    {"JavaThread::_lock_stack", "LockStack::_top"},
    {"JavaThread::_lock_stack", "LockStack::_base[0]"},
};

/* The constants that this folder has built in. A JVM that states one must agree. */
static const struct {
    const char *name;
    int32_t value;
} assumptions[] = {
    {"_thread_in_vm", HOTSPOT_IN_VM},
    {"_thread_in_Java", HOTSPOT_IN_JAVA},
    {"_thread_blocked", HOTSPOT_BLOCKED},
    {"ObjectMonitor::ANONYMOUS_OWNER", 1},
    {"markWord::monitor_value", 2},
    {"markWord::marked_value", 3},
    {"FIELDINFO_TAG_SIZE", 2},
    {"FieldInfo::field_slots", 6},
    {"FieldInfo::FieldFlags::_ff_initialized", 0},
    {"FieldInfo::FieldFlags::_ff_generic", 2},
    {"FieldInfo::FieldFlags::_ff_contended", 4},
    {"ConstMethod::_has_linenumber_table", 1},
    {"ConstMethodFlags::_misc_has_linenumber_table", 1},
};

static void find_fields(const struct hotspot_tables *tables, struct hotspot *jvm)
{
    for (int i = 0; i < HOTSPOT_FIELDS; i++) {
        struct hotspot_entry entry = {.value = HOTSPOT_ABSENT};

        for (size_t j = 0; j < G_N_ELEMENTS(field_names[i]) && entry.value == HOTSPOT_ABSENT; j++)
            entry = hotspot_tables_find(tables, field_names[i][j]);
        jvm->fields[i] = entry.value;
        jvm->field_bytes[i] = entry.bytes ?: WORD_BYTES;
        jvm->is_bare_oop[i] = entry.is_bare_oop;
    }
    jvm->has_one_code_heap = !hotspot_tables_have(tables, "CodeCache::_heaps");
    zgc_describe(tables, 'Z', &jvm->zgc);
    zgc_describe(tables, 'X', &jvm->older_zgc);
}

/* The name of the first thing that the tables lack or contradict, or NULL. */
static const char *find_misfit(const struct hotspot_tables *tables, const struct hotspot *jvm)
{
    for (int i = 0; i < HOTSPOT_FIRST_OPTIONAL; i++) {
        if (!hotspot_has(jvm, i))
            return field_names[i][0];
    }
    for (size_t i = 0; i < G_N_ELEMENTS(companions); i++) {
        if (hotspot_tables_have(tables, companions[i][0]) &&
            !hotspot_tables_have(tables, companions[i][1]))
            return companions[i][1];
    }
    for (size_t i = 0; i < G_N_ELEMENTS(assumptions); i++) {
        uint64_t stated = hotspot_tables_find(tables, assumptions[i].name).value;

        if (stated != HOTSPOT_ABSENT && (int32_t)stated != assumptions[i].value)
            return assumptions[i].name;
    }
    return NULL;
}

static bool find_variables(const struct module *library, struct hotspot *jvm)
{
    for (int i = 0; i < HOTSPOT_VARIABLES; i++) {
        struct symbol variable;

        if (image_symbol_named(library->image, variable_names[i], &variable))
            jvm->variables[i] = library->bias + variable.start;
        else if (i != HOTSPOT_BARRIER)
            return false;
    }
    return true;
}

static bool read_description(const struct module *library, struct hotspot *jvm)
{
    g_autoptr(HotspotTables) tables = hotspot_tables_create(jvm->process, library);

    if (!tables)
        return false;

    /*
     * Up to Java 8 the VM had a number of its own, 25 in that one, and learns Java's as it starts.
     */
    bool has_own_number = hotspot_tables_have(tables, "JDK_Version::_partially_initialized");
    uint64_t version =
        has_own_number
            ? hotspot_tables_find(tables, "JDK_Version::_current").value +
                  hotspot_tables_find(tables, "JDK_Version::_major").value
            : hotspot_tables_find(tables, "Abstract_VM_Version::_vm_major_version").value;

    jvm->version = peek_number(jvm->process, version, 1);
    if (has_own_number && !jvm->version)
        return false;
    if (!hotspot_tables_are_whole(tables))
        hotspot_note_bound(jvm, "describes itself at such length that only a part was read");
    find_fields(tables, jvm);
    jvm->misfit = jvm->version ? find_misfit(tables, jvm) : "its version";
    jvm->has_variables = !jvm->misfit && find_variables(library, jvm);
    return true;
}

const struct hotspot *hotspot_of(struct process *process)
{
    const struct module *library = peek_module(process, HOTSPOT_LIBRARY);
    struct hotspot *known = library ? g_datalist_get_data(&process->attachments, "hotspot") : NULL;

    /* The library's symbols may just have been downloaded. */
    if (known && !known->misfit && !known->has_variables && process->renewed_ns == process->seen_ns)
        known->has_variables = find_variables(library, known);
    if (known || !library)
        return known;

    struct hotspot jvm = {.process = process};

    if (!read_description(library, &jvm) || process_is_held_up(process, false))
        return NULL;
    known = g_memdup2(&jvm, sizeof jvm);
    g_datalist_set_data_full(&process->attachments, "hotspot", known, g_free);
    return known;
}

const struct hotspot *hotspot_known(struct process *process)
{
    const struct hotspot *jvm = hotspot_of(process);

    return jvm && !jvm->misfit ? jvm : NULL;
}

void hotspot_note_bound(const struct hotspot *jvm, const char *what)
{
    const struct process *process = jvm->process;

    notes_add(image_cache_notes(process->images), "The JVM of %s (pid %u) %s.", process->command,
              process->id.pid, what);
}

/* Up to 12, each thread points at the next. One that ends meanwhile may lead anywhere. */
static bool read_linked_threads(const struct hotspot *jvm, uint64_t thread, GArray *threads)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    while (thread && g_hash_table_add(seen, (void *)thread)) {
        if (threads->len == MAX_THREADS)
            return false;
        g_array_append_val(threads, thread);
        thread = hotspot_word(jvm, thread, HOTSPOT_THREAD_NEXT);
    }
    return true;
}

static bool read_thread_array(const struct hotspot *jvm, uint64_t list, GArray *threads)
{
    uint64_t count = hotspot_number(jvm, list, HOTSPOT_LIST_LENGTH, 4);

    g_array_set_size(threads, MIN(count, MAX_THREADS));
    if (!process_read(jvm->process, hotspot_word(jvm, list, HOTSPOT_LIST_THREADS), threads->data,
                      (size_t)threads->len * WORD_BYTES))
        g_array_set_size(threads, 0);
    /* A list that has been replaced meanwhile is freed, and may have any length. */
    return count <= MAX_THREADS || hotspot_word(jvm, 0, HOTSPOT_THREAD_LIST) != list;
}

GArray *hotspot_list_threads(const struct hotspot *jvm)
{
    uint64_t list = hotspot_word(jvm, 0, HOTSPOT_THREAD_LIST);
    GArray *threads = g_array_new(false, false, WORD_BYTES);
    bool is_whole = hotspot_has(jvm, HOTSPOT_THREAD_NEXT) ? read_linked_threads(jvm, list, threads)
                                                          : read_thread_array(jvm, list, threads);

    if (!is_whole)
        hotspot_note_bound(
            jvm, "has more than " G_STRINGIFY(
                     MAX_THREADS) " threads, and the Java locks of the rest were not read");
    return threads;
}

struct thread *hotspot_thread(const struct hotspot *jvm, const struct look *look, uint64_t address)
{
    const GPtrArray *threads = look_threads_of(look, jvm->process->id.pid);
    uint64_t system = address ? hotspot_word(jvm, address, HOTSPOT_THREAD_SYSTEM) : 0;
    uint32_t tid = hotspot_number(jvm, system, HOTSPOT_SYSTEM_TID, 4);

    return tid && threads ? siblings_find(look, threads->pdata[0], SIBLING_INNER_TID, tid) : NULL;
}
