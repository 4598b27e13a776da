/* The HotSpot JVM in another process, read through the tables in which it describes itself. */
#pragma once

#include "process/peek.h"
#include "waits/runtime.h"

#define HOTSPOT_LIBRARY "libjvm.so"

/* Of a static field its address, and of any other its offset. */
enum hotspot_field {
    HOTSPOT_VERSION,
    HOTSPOT_THREAD_LIST,
    HOTSPOT_LIST_LENGTH,
    HOTSPOT_LIST_THREADS,
    HOTSPOT_THREAD_STATE,
    HOTSPOT_THREAD_SYSTEM,
    HOTSPOT_SYSTEM_TID,
    HOTSPOT_CODE_HEAPS,
    HOTSPOT_ARRAY_LENGTH,
    HOTSPOT_ARRAY_ITEMS,
    HOTSPOT_HEAP_MEMORY,
    HOTSPOT_HEAP_SEGMENTS,
    HOTSPOT_HEAP_SHIFT,
    HOTSPOT_SPACE_LOW,
    HOTSPOT_SPACE_HIGH,
    HOTSPOT_BLOB_NAME,
    HOTSPOT_BLOB_CODE,
    HOTSPOT_BLOB_PROLOGUE,
    HOTSPOT_BLOB_FRAME_WORDS,
    HOTSPOT_BLOB_METHOD,
    HOTSPOT_METHOD_CONSTANT,
    HOTSPOT_METHOD_POOL,
    HOTSPOT_METHOD_NAME,
    HOTSPOT_POOL_CLASS,
    HOTSPOT_CLASS_NAME,
    HOTSPOT_SYMBOL_LENGTH,
    HOTSPOT_SYMBOL_TEXT,
    HOTSPOT_POOL_BYTES, /* a size: the pool's entries follow it */
    HOTSPOT_FIELDS
};

/* What only the library's symbol table tells. */
enum hotspot_variable {
    HOTSPOT_SAFEPOINT_STATE,
    HOTSPOT_SAFEPOINT_BEGAN,
    HOTSPOT_VM_THREAD,
    HOTSPOT_BARRIER,
    HOTSPOT_VARIABLES
};

/* It lasts as long as the process. */
struct hotspot {
    char version[32];
    const char *obstacle; /* why it cannot be read, as a clause; then the rest is unset */
    uint64_t fields[HOTSPOT_FIELDS];
    bool has_variables;
    uint64_t variables[HOTSPOT_VARIABLES];
};

/* NULL if the process has no JVM, or has not started it yet. */
const struct hotspot *hotspot_of(struct process *process);

extern const struct code_reader hotspot_code_reader;
extern const struct runtime hotspot_runtime;
