/*
 * The kernel goes from a sleeping thread to its JavaThread, and from there to the monitor that it
 * is entering or the blocker that it has parked on (see include/java_locks.h). It keeps the totals
 * by the lock's object, since a monitor is soon freed and given to another. An object that a
 * collection moves starts new totals, which get the same label and so end up in one row.
 *
 * ZGC and Shenandoah move objects while the program runs, and mend a reference when it is next
 * used. A thread that parks has just used its own object and its blocker, so those two are sound. A
 * monitor's reference may not be, so there the kernel counts monitors by their own addresses.
 */
#include "runtimes/hotspot/counting.h"

#include "process/thread_state.h"

#define PTHREAD_BYTES 2048 /* of glibc's `struct pthread`, which has its first 32 keys' values */
#define WITNESSES     4    /* the threads that must agree on a slot */
#define MAX_TRIES     1000 /* one for each look or new mapping, while the JVM starts */
#define HEADER_TAG    3ULL
#define HAS_MONITOR   2ULL

/*
 * The eight bytes at MARK_OFFSET tell these classes from each other, and from any that is no lock.
 */
#define MARK_OFFSET 29

static const struct {
    enum blocker_kind blocker;
    const char *class; /* how the name of the blocker's class begins */
} kinds[JAVA_LOCK_KINDS] = {
    [JAVA_REENTRANT_LOCK] = {BLOCKER_LOCK, "java.util.concurrent.locks.ReentrantLock$"},
    [JAVA_READ_WRITE_LOCK] = {BLOCKER_RWLOCK, "java.util.concurrent.locks.ReentrantReadWriteLock$"},
    [JAVA_STAMPED_LOCK] = {BLOCKER_STAMPED_LOCK, "java.util.concurrent.locks.StampedLock"},
    [JAVA_MONITOR] = {BLOCKER_MONITOR, NULL},
    [JAVA_BARE_MONITOR] = {BLOCKER_MONITOR, NULL},
};

struct counting {
    struct heap heap;
    uint64_t tries;
    bool has_recipe;
    struct java_recipe recipe;
    name_t last_name;
};

static void destroy_counting(void *counting)
{
    name_unref(((struct counting *)counting)->last_name);
    g_free(counting);
}

static struct counting *counting_of(const struct hotspot *jvm)
{
    struct counting *counting = attached_struct(&jvm->process->attachments, "hotspot counting",
                                                sizeof *counting, destroy_counting);

    if (!counting->heap.jvm)
        counting->heap.jvm = jvm;
    return counting;
}

static bool all_have_slot(const struct hotspot *jvm, const GArray *threads, uint64_t offset)
{
    each_element (const uint64_t, thread, threads) {
        uint64_t system = hotspot_word(jvm, *thread, HOTSPOT_THREAD_SYSTEM);

        if (peek_word(jvm->process, hotspot_word(jvm, system, HOTSPOT_SYSTEM_PTHREAD) + offset) !=
            *thread)
            return false;
    }
    return true;
}

/*
 * The JVM keeps each thread's JavaThread under a pthread key, whose value lies at one offset in
 * every `struct pthread`.
 */
static bool find_thread_slot(const struct hotspot *jvm, const GArray *threads, __s64 *slot)
{
    for (uint64_t offset = 0; offset < PTHREAD_BYTES; offset += WORD_BYTES) {
        if (!all_have_slot(jvm, threads, offset))
            continue;

        /* Any address serves to learn how far below the thread pointer that structure lies. */
        uint64_t pthread = thread_pointer_to_pthread(jvm->process, (uint64_t)INT32_MAX);

        *slot = (__s64)(pthread + offset) - INT32_MAX;
        return pthread != 0;
    }
    return false;
}

static struct java_reference root_at(const struct hotspot *jvm, enum hotspot_field field)
{
    return (struct java_reference){.offset = jvm->fields[field],
                                   .bytes = WORD_BYTES,
                                   .is_handle = heap_root_is_handle(jvm, field)};
}

static struct java_reference reference_at(const struct compression *compression, uint32_t offset)
{
    if (!compression->is_used)
        return (struct java_reference){.offset = offset, .bytes = WORD_BYTES};
    return (struct java_reference){.base = compression->base,
                                   .offset = offset,
                                   .bytes = sizeof(uint32_t),
                                   .scale = compression->shift};
}

static void add_objects(const struct heap *heap, struct java_recipe *recipe)
{
    const struct hotspot *jvm = heap->jvm;

    if (!heap->has_forwarding && !heap->zgc.layout)
        recipe->monitor_object = root_at(jvm, HOTSPOT_MONITOR_OBJECT);
    recipe->thread_object = root_at(jvm, HOTSPOT_THREAD_OBJECT);
    recipe->blocker = reference_at(&heap->oops, heap->places[JAVA_THREAD_BLOCKER].offset);
    recipe->thread_object.low_bits_at = recipe->blocker.low_bits_at =
        zgc_colour_bits_address(&heap->zgc);
    recipe->class = reference_at(&heap->classes, WORD_BYTES);
    if (heap->has_compact_headers) {
        recipe->class.offset = 0;
        recipe->class.bytes = WORD_BYTES;
        recipe->class.low_bits = jvm->fields[HOTSPOT_HEADER_CLASS_SHIFT];
    }
    /* The owner is the only field of AbstractOwnableSynchronizer, so it follows the header. */
    recipe->lock_owner = recipe->class.offset + recipe->class.bytes;
    recipe->lock_owner += recipe->lock_owner % recipe->blocker.bytes;
    recipe->class_name = jvm->fields[HOTSPOT_CLASS_NAME];
    recipe->name_mark = jvm->fields[HOTSPOT_SYMBOL_TEXT] + MARK_OFFSET;
    for (int kind = 0; kind < JAVA_PARKING_KINDS; kind++)
        memcpy(&recipe->marks[kind], kinds[kind].class + MARK_OFFSET, sizeof *recipe->marks);
}

static bool make_recipe(struct heap *heap, struct java_recipe *recipe)
{
    const struct hotspot *jvm = heap->jvm;
    g_autoptr(GArray) witnesses = hotspot_list_threads(jvm);

    if (witnesses->len < WITNESSES)
        return false;
    heap_open(heap); /* a collection changes none of the layouts that are wanted here */
    g_array_set_size(witnesses, WITNESSES);
    if (!find_thread_slot(jvm, witnesses, &recipe->thread_slot))
        return false;
    recipe->last_java_sp = jvm->fields[HOTSPOT_THREAD_ANCHOR] + jvm->fields[HOTSPOT_ANCHOR_SP];
    recipe->pending_monitor = jvm->fields[HOTSPOT_THREAD_ENTERING];
    recipe->monitor_owner = jvm->fields[HOTSPOT_MONITOR_OWNER];

    uint64_t thread = g_array_index(witnesses, uint64_t, 0);

    /* Reading the field once makes the heap learn its place. */
    heap_object_in(heap, blocker_thread_object(heap, thread), JAVA_THREAD_BLOCKER);
    if (heap->places[JAVA_THREAD_BLOCKER].offset)
        add_objects(heap, recipe);
    return true;
}

bool counting_covers(const struct hotspot *jvm, const struct blocker *blocker)
{
    const struct counting *counting = counting_of(jvm);

    if (!counting->has_recipe || blocker->is_reentry)
        return false;
    for (int kind = 0; kind < JAVA_PARKING_KINDS; kind++) {
        if (kinds[kind].blocker == blocker->kind)
            return counting->recipe.blocker.bytes;
    }
    return blocker->kind == BLOCKER_MONITOR;
}

bool counting_find_recipe(struct process *process, union lock_recipe *recipe)
{
    const struct hotspot *jvm = hotspot_known(process);
    struct counting *counting = jvm ? counting_of(jvm) : NULL;

    if (!counting)
        return false;
    /* Until a thread's object can be read, the recipe is only for monitors. */
    if (!counting->recipe.blocker.bytes && counting->tries++ < MAX_TRIES)
        counting->has_recipe |= make_recipe(&counting->heap, &counting->recipe);
    recipe->java = counting->recipe;
    return counting->has_recipe;
}

static enum java_lock_kind kind_in(uint64_t word)
{
    return MIN(word >> RUNTIME_KIND_SHIFT, JAVA_LOCK_KINDS - 1);
}

enum blocker_kind counting_kind_of(uint64_t word)
{
    return kinds[kind_in(word)].blocker;
}

/* Completes the blocker. False if what lies at the address now is no such lock. */
static bool read_lock(struct heap *heap, uint64_t word, struct blocker *blocker)
{
    enum java_lock_kind kind = kind_in(word);
    uint64_t address = runtime_lock_address(word);

    if (kind == JAVA_BARE_MONITOR) {
        blocker->native = address;
        blocker->object = heap_root(heap, address, HOTSPOT_MONITOR_OBJECT);
        return blocker->object;
    }
    blocker->object = address;
    /* Without generations, an address has the colour of its time. */
    if (heap->zgc.layout && !heap->zgc.has_generations)
        zgc_resolve(&heap->zgc, address, &blocker->object);
    if (kind != JAVA_MONITOR)
        return g_str_has_prefix(
            hotspot_class_name(heap->jvm, heap_class(heap, blocker->object)).text,
            kinds[kind].class);

    /* The header points at the monitor, unless the JVM keeps monitors in a table. */
    uint64_t header = peek_word(heap->jvm->process, address);

    if (heap_root(heap, header & ~HEADER_TAG, HOTSPOT_MONITOR_OBJECT) == address)
        blocker->native = header & ~HEADER_TAG;
    return (header & HEADER_TAG) == HAS_MONITOR &&
           hotspot_class_name(heap->jvm, heap_class(heap, address)).text[0];
}

struct lock_label counting_label(struct process *process, uint64_t word, const struct trace *trace)
{
    const struct hotspot *jvm = process ? hotspot_known(process) : NULL;
    struct counting *counting = jvm ? counting_of(jvm) : NULL;
    struct blocker blocker = {.kind = counting_kind_of(word)};

    if (!counting || !heap_open(&counting->heap) || !read_lock(&counting->heap, word, &blocker))
        return (struct lock_label){0};

    struct lock_label label = label_find(&counting->heap, trace, &blocker);

    name_unref(counting->last_name);
    counting->last_name = label.name;
    return heap_is_unmoved(&counting->heap) ? label : (struct lock_label){0};
}
