/* Java objects. An address of one is good only until the collector next moves it. */
#pragma once

#include "runtimes/hotspot/classes.h"

/* The fields of the JDK's classes that lockbpf reads. */
enum java_field {
    JAVA_THREAD_NAME,
    JAVA_THREAD_ID,
    JAVA_THREAD_NATIVE, /* its JavaThread; 0 once it has ended, and in a virtual thread */
    JAVA_THREAD_BLOCKER,
    JAVA_THREAD_STATUS,
    JAVA_THREAD_HOLDER, /* from 19 on, the object that has the status */
    JAVA_HOLDER_STATUS,
    JAVA_THREAD_IS_DAEMON,
    JAVA_HOLDER_IS_DAEMON,
    JAVA_STRING_BYTES,
    JAVA_STRING_IS_WIDE,
    JAVA_SYNC_OWNER,
    JAVA_LOCK_SYNC,
    JAVA_RWLOCK_SYNC,
    JAVA_READ_LOCK_SYNC,
    JAVA_WRITE_LOCK_SYNC,

    /* Virtual threads */
    JAVA_VIRTUAL_STATE,
    JAVA_VIRTUAL_CARRIER,
    JAVA_VIRTUAL_CONTINUATION,
    JAVA_VIRTUAL_TERMINATION,
    JAVA_VIRTUAL_MONITOR_WAITER,
    JAVA_CONTINUATION_CHUNK,
    JAVA_CHUNK_PARENT,
    JAVA_CHUNK_SP,
    JAVA_CHUNK_BOTTOM,
    JAVA_CHUNK_WORDS,
    JAVA_CHUNK_ARGUMENT_WORDS,
    JAVA_CHUNK_LOCKS,
    JAVA_THREAD_SCOPE,
    JAVA_THREAD_CONTAINER,
    JAVA_SCOPE_PREVIOUS,
    JAVA_SCOPE_FLOCK,
    JAVA_FLOCK_THREADS,
    JAVA_SHARED_THREADS,
    JAVA_PER_TASK_THREADS,
    JAVA_REFERENT,

    /* Collections */
    JAVA_SET_MAP,
    JAVA_MAP_TABLE,
    JAVA_MAP_NEXT_TABLE,
    JAVA_MAP_KEY,
    JAVA_MAP_NEXT,
    JAVA_MAP_TREE,
    JAVA_LINKED_HEAD,
    JAVA_LINKED_ITEM,
    JAVA_LINKED_NEXT,
    JAVA_DEQUE_HEAD,
    JAVA_DEQUE_ITEM,
    JAVA_DEQUE_NEXT,
    JAVA_ARRAY_QUEUE_ITEMS,
    JAVA_PRIORITY_ITEMS,
    JAVA_DELAYED_ITEMS,

    /* Executors */
    JAVA_THREAD_TASK,
    JAVA_HOLDER_TASK,
    JAVA_WORKER_POOL,
    JAVA_POOL_QUEUE,
    JAVA_POOL_TERMINATION,
    JAVA_FORK_THREAD_POOL,
    JAVA_FORK_QUEUES,
    JAVA_FORK_OLDER_QUEUES,
    JAVA_FORK_TERMINATION,
    JAVA_FORK_QUEUE_TASKS,
    JAVA_PER_TASK_TERMINATION,

    /* Futures, latches and semaphores */
    JAVA_FUTURE_RUNNER,
    JAVA_QUEUEING_FUTURE,
    JAVA_FORK_TASK_STATUS,
    JAVA_FORK_ADAPTED,
    JAVA_COMPLETABLE_RESULT,
    JAVA_COMPLETABLE_STACK,
    JAVA_COMPLETION_NEXT,
    JAVA_COMPLETION_FUTURE,
    JAVA_COMPLETION_BASE,
    JAVA_ANY_OF_FUTURE,
    JAVA_SUPPLY_FUTURE,
    JAVA_RUN_FUTURE,
    JAVA_SIGNALLER_THREAD,
    JAVA_LATCH_SYNC,
    JAVA_SEMAPHORE_SYNC,
    JAVA_SYNC_STATE,
    JAVA_SYNC_HEAD,
    JAVA_SYNC_NEXT,
    JAVA_SYNC_WAITER,
    JAVA_FIELDS
};

struct compression {
    bool is_used;
    uint64_t base;
    unsigned shift;
};

struct heap {
    const struct hotspot *jvm;
    struct zgc zgc;
    struct field_place {
        uint64_t class;      /* that declares it; 0 until an instance has been met */
        uint64_t super_slot; /* where each subclass points at that class */
        uint64_t stranger;   /* until then, the last class that turned out to be no subclass */
        uint64_t subclass;   /* the last class that turned out to be one */
        uint32_t offset;     /* 0 if this version lacks the field */
    } places[JAVA_FIELDS];

    /* As of heap_open(). */
    uint64_t collections;
    struct compression oops;
    struct compression classes;
    bool has_compact_headers;
    bool has_forwarding;
    uint64_t last_object; /* whose field was last read, and its class */
    uint64_t last_class;
    bool met_stale_colour; /* a reference of ZGC's was taken as null, as it could not be followed */
};

/*
 * For as long as one lasts, small reads of the process come from pages that were read just before.
 */
typedef struct heap_pages {
    struct process *process; /* NULL if it had such pages already */
} HeapPages;

struct heap_pages heap_pages_begin(const struct hotspot *jvm);
void heap_pages_end(struct heap_pages *pages);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HeapPages, heap_pages_end)

/* Begins a run of reads. False while the collector has stopped the world. */
bool heap_open(struct heap *heap);
/* Whether no collection has begun since then. If one has, all that was read is void. */
bool heap_is_unmoved(const struct heap *heap);

/* Whether a field of the JVM's own has the address of a reference, and not the reference itself. */
bool heap_root_is_handle(const struct hotspot *jvm, enum hotspot_field field);

/* Each of these gives 0 for null and for what cannot be read. */

/* The object that a field of the JVM's own refers to, directly or through a handle. */
uint64_t heap_root(struct heap *heap, uint64_t structure, enum hotspot_field field);
/* The object that one of the JVM's handles refers to. */
uint64_t heap_handle(struct heap *heap, uint64_t handle);
/* The object that a field at this address refers to. */
uint64_t heap_reference(struct heap *heap, uint64_t address);
uint64_t heap_class(const struct heap *heap, uint64_t object);
/* The java.lang.Class object, which has the static fields. */
uint64_t heap_mirror(struct heap *heap, uint64_t class);
/* These two check that the object is of the field's class. */
uint64_t heap_object_in(struct heap *heap, uint64_t object, enum java_field field);
uint64_t heap_number_in(struct heap *heap, uint64_t object, enum java_field field, size_t bytes);
/* The object in a static field. */
uint64_t heap_static(struct heap *heap, uint64_t class, const char *name);

/* Whether the object is of the field's class, and this version has the field. */
bool heap_has_field(struct heap *heap, uint64_t object, enum java_field field);
/* Appends the objects (uint64_t) in an array's first `limit` slots. False if it has more slots. */
bool heap_add_elements(struct heap *heap, uint64_t array, uint64_t limit, GArray *objects);
/*
 * Appends each instance that a word of a stack may refer to. Nothing says which of a frame's words
 * are references, or still in use, so some may be left over from earlier calls.
 */
void heap_add_referents(struct heap *heap, uint64_t address, GArray *objects);

/* Whether a reference that a thread keeps is to this object. Under ZGC, whether it may be. */
bool heap_may_refer_to(const struct heap *heap, uint64_t reference, uint64_t object);

/* A long string is cut, and ends in "...". The caller owns the name, which may be NULL. */
name_t heap_string(struct heap *heap, uint64_t string);
