/* The HotSpot JVM in another process, read through the tables in which it describes itself. */
#pragma once

#include "look/runtime.h"
#include "runtimes/hotspot/zgc.h"

#define HOTSPOT_LIBRARY "libjvm.so"

/* What lockbpf takes from the tables. Each has the value of its struct hotspot_entry. */
enum hotspot_field {
    HOTSPOT_THREAD_LIST,
    HOTSPOT_THREAD_STATE,
    HOTSPOT_THREAD_SYSTEM,
    HOTSPOT_THREAD_OBJECT,
    HOTSPOT_THREAD_ENTERING,
    HOTSPOT_THREAD_WAITING,
    HOTSPOT_THREAD_STACK_BASE,
    HOTSPOT_THREAD_STACK_BYTES,
    HOTSPOT_THREAD_ANCHOR,
    HOTSPOT_ANCHOR_SP,
    HOTSPOT_SYSTEM_TID,
    HOTSPOT_MONITOR_OBJECT,
    HOTSPOT_MONITOR_OWNER,

    HOTSPOT_CODE_HEAPS,
    HOTSPOT_ARRAY_LENGTH,
    HOTSPOT_ARRAY_ITEMS,
    HOTSPOT_HEAP_MEMORY,
    HOTSPOT_HEAP_SEGMENTS,
    HOTSPOT_HEAP_SHIFT,
    HOTSPOT_SPACE_LOW,
    HOTSPOT_SPACE_HIGH,
    HOTSPOT_BLOCK_BYTES,
    HOTSPOT_BLOB_NAME,
    HOTSPOT_BLOB_CODE,
    HOTSPOT_BLOB_PROLOGUE,
    HOTSPOT_BLOB_FRAME_WORDS,
    HOTSPOT_BLOB_METHOD,
    HOTSPOT_BLOB_METADATA,
    HOTSPOT_BLOB_PCS,
    HOTSPOT_BLOB_PCS_END,
    HOTSPOT_BLOB_SCOPES,
    HOTSPOT_BLOB_DEOPTIMISER,
    HOTSPOT_BLOB_ORIGINAL_PC,
    HOTSPOT_PC_OFFSET,
    HOTSPOT_PC_SCOPE,
    HOTSPOT_PC_BYTES,

    HOTSPOT_METHOD_CONSTANT,
    HOTSPOT_METHOD_POOL,
    HOTSPOT_METHOD_NAME,
    HOTSPOT_METHOD_FLAGS,
    HOTSPOT_METHOD_CODE_BYTES,
    HOTSPOT_METHOD_BYTES, /* its bytecodes follow */
    HOTSPOT_POOL_CLASS,
    HOTSPOT_POOL_BYTES, /* its entries follow */
    HOTSPOT_CLASS_NAME,
    HOTSPOT_CLASS_SUPER,
    HOTSPOT_CLASS_SUPER_SLOT,
    HOTSPOT_CLASS_MIRROR,
    HOTSPOT_CLASS_POOL,
    HOTSPOT_CLASS_FIELDS,
    HOTSPOT_CLASS_STATE,
    HOTSPOT_CLASS_INITIALISER,
    HOTSPOT_BEING_INITIALISED, /* a constant */
    HOTSPOT_MIRROR_CLASS,
    HOTSPOT_SYMBOL_LENGTH,
    HOTSPOT_SYMBOL_TEXT,

    HOTSPOT_COLLECTOR,
    HOTSPOT_COLLECTOR_ACTIVE,
    HOTSPOT_COLLECTOR_RUNS,
    HOTSPOT_OOP_BASE,
    HOTSPOT_OOP_SHIFT,
    HOTSPOT_CLASS_BASE,
    HOTSPOT_CLASS_SHIFT,
    HOTSPOT_USES_NARROW_OOPS,

    /* Only some versions or builds have the rest. Whatever is read through an absent one is 0. */
    HOTSPOT_FIRST_OPTIONAL,
    HOTSPOT_THREAD_NEXT = HOTSPOT_FIRST_OPTIONAL,
    HOTSPOT_LIST_LENGTH,
    HOTSPOT_LIST_THREADS,
    HOTSPOT_USES_NARROW_CLASSES,
    HOTSPOT_POOL_SOURCE_FILE,
    HOTSPOT_CLASS_SOURCE_FILE,
    HOTSPOT_POOL_LENGTH,
    HOTSPOT_BLOB_DATA,
    HOTSPOT_SYSTEM_PTHREAD,
    HOTSPOT_THREAD_OWNER_ID,
    HOTSPOT_THREAD_LOCK_STACK,
    HOTSPOT_LOCK_STACK_TOP,
    HOTSPOT_LOCK_STACK_BASE,
    HOTSPOT_MONITOR_STACK_LOCKER,
    HOTSPOT_BLOB_MUTABLE,
    HOTSPOT_BLOB_IMMUTABLE,
    HOTSPOT_CLASS_FIELD_COUNT,
    HOTSPOT_HEADER_CLASS_SHIFT, /* a constant */
    HOTSPOT_USES_COMPACT_HEADERS,
    HOTSPOT_USES_SHENANDOAH,
    HOTSPOT_USES_ZGC,
    HOTSPOT_USES_ZGC_GENERATIONS,
    HOTSPOT_THREAD_MOUNTED,
    HOTSPOT_CLASS_LAYOUT,
    HOTSPOT_CLASS_LOADER,
    HOTSPOT_CLASS_NEXT,
    HOTSPOT_LOADER_CLASSES,
    HOTSPOT_VM_SYMBOLS,
    HOTSPOT_POOL_CACHE,
    HOTSPOT_CACHE_BYTES,
    HOTSPOT_CACHE_CALLS,
    HOTSPOT_CALL_BYTES,
    HOTSPOT_CALL_POOL_INDEX,
    HOTSPOT_CACHE_FIELDS,
    HOTSPOT_USE_BYTES,
    HOTSPOT_USE_POOL_INDEX,
    HOTSPOT_FIELDS
};

/* What only the library's symbol table tells. */
enum hotspot_variable {
    HOTSPOT_SAFEPOINT_STATE,
    HOTSPOT_SAFEPOINT_COUNTER,
    HOTSPOT_VM_THREAD,
    HOTSPOT_BARRIER, /* 0 up to HotSpot 12 */
    HOTSPOT_VARIABLES
};

/* A JavaThreadState. Each of the numbers between them is a passage from one to another. */
enum hotspot_thread_state {
    HOTSPOT_IN_VM = 6,
    HOTSPOT_IN_JAVA = 8,
    HOTSPOT_BLOCKED = 10,
};

/* What is known of one JVM. It lasts as long as the process. */
struct hotspot {
    struct process *process;
    int version; /* Java's; 0 if even that could not be read */
    /* What its tables lack or contradict. Unless this is NULL, the rest is not to be used. */
    const char *misfit;
    uint64_t fields[HOTSPOT_FIELDS];
    uint8_t field_bytes[HOTSPOT_FIELDS]; /* a word, unless the tables say less */
    bool is_bare_oop[HOTSPOT_FIELDS];
    bool has_one_code_heap; /* HOTSPOT_CODE_HEAPS points at that, and not at an array */
    struct zgc_layout zgc;
    struct zgc_layout older_zgc;
    bool has_variables;
    uint64_t variables[HOTSPOT_VARIABLES];
};

/* NULL if the process has no JVM, or has not started it yet. */
const struct hotspot *hotspot_of(struct process *process);
/* NULL also if lockbpf cannot make sense of its tables. */
const struct hotspot *hotspot_known(struct process *process);

/* Leaves a note that the JVM has passed one of lockbpf's bounds. `what` follows "The JVM". */
void hotspot_note_bound(const struct hotspot *jvm, const char *what);

static inline bool hotspot_has(const struct hotspot *jvm, enum hotspot_field field)
{
    return jvm->fields[field] != HOTSPOT_ABSENT;
}

/* For a static field or an option, `object` is 0. Of a field that is narrower, it reads less. */
static inline uint64_t hotspot_number(const struct hotspot *jvm, uint64_t object,
                                      enum hotspot_field field, size_t bytes)
{
    return peek_number(jvm->process, object + jvm->fields[field],
                       MIN(bytes, jvm->field_bytes[field]));
}

static inline uint64_t hotspot_word(const struct hotspot *jvm, uint64_t object,
                                    enum hotspot_field field)
{
    return hotspot_number(jvm, object, field, WORD_BYTES);
}

/* A new array of the addresses (uint64_t) of its JavaThreads. */
GArray *hotspot_list_threads(const struct hotspot *jvm);
/* The look's thread for a JavaThread or the VM thread, or NULL. */
struct thread *hotspot_thread(const struct hotspot *jvm, const struct look *look, uint64_t address);

extern const struct code_reader hotspot_code_reader;
extern const struct safepoint_runtime hotspot_safepoints;
extern const struct task_reader hotspot_tasks;
extern const struct wait_family hotspot_family;
extern const struct runtime hotspot_runtime;
