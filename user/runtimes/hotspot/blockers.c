/*
 * A Java thread always sleeps on a condition variable of its own, so its futex says nothing of what
 * it waits for. The JVM records that elsewhere:
 *
 * - A contended `synchronized` has an ObjectMonitor, which the waiter's JavaThread points at.
 * - java.util.concurrent parks a thread with its lock in Thread.parkBlocker.
 * - A FutureTask is the blocker of those who wait for it, and names the thread that runs it.
 * - Thread.join() is Object.wait() on the thread.
 * - A class that is being initialised names its initialiser. Others wait on a hidden lock.
 */
#include "runtimes/hotspot/blockers.h"

#include "runtimes/hotspot/continuations.h"
#include "runtimes/hotspot/virtuals.h"

/* Bits of a java.lang.Thread's status, as JVMTI defines them. */
#define STATUS_TERMINATED 0x2
#define STATUS_RUNNABLE   0x4
#define STATUS_TIMED      0x20
#define STATUS_PARKED     0x200
#define STATUS_BLOCKED    0x400

#define ANONYMOUS_OWNER      1
#define FIRST_OWNER_ID       3
#define HAS_MONITOR          2  /* the tag of an object's header that points at one */
#define MAX_LOCK_STACK_SLOTS 64 /* the JVM has 8 */

/* In an ObjectWaiter, which the tables do not describe. */
#define WAITER_THREAD_HANDLE 24
#define WAITER_MONITOR       32

#define MAX_VM_FRAME_WORDS 2048
#define MIRROR_FIELD_BYTES 256 /* covers those of java.lang.Class itself */
#define VM_MONITOR_BYTES   128

struct blocker_reader blocker_reader_create(struct heap *heap)
{
    return (struct blocker_reader){heap, hotspot_list_threads(heap->jvm),
                                   g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void blocker_reader_clear(struct blocker_reader *reader)
{
    g_array_unref(reader->threads);
    g_hash_table_unref(reader->monitors);
}

uint64_t blocker_thread_object(struct heap *heap, uint64_t address)
{
    return heap_root(heap, address, HOTSPOT_THREAD_OBJECT);
}

uint64_t blocker_running_object(struct heap *heap, uint64_t address)
{
    return heap_root(heap, address, HOTSPOT_THREAD_MOUNTED) ?: blocker_thread_object(heap, address);
}

static uint64_t read_status(struct heap *heap, uint64_t thread)
{
    uint64_t holder = heap_object_in(heap, thread, JAVA_THREAD_HOLDER);

    return holder ? heap_number_in(heap, holder, JAVA_HOLDER_STATUS, 4)
                  : heap_number_in(heap, thread, JAVA_THREAD_STATUS, 4);
}

static uint64_t monitor_object(struct heap *heap, uint64_t monitor)
{
    return heap_root(heap, monitor, HOTSPOT_MONITOR_OBJECT);
}

static bool has_on_stack(const struct hotspot *jvm, uint64_t thread, uint64_t address)
{
    uint64_t base = hotspot_word(jvm, thread, HOTSPOT_THREAD_STACK_BASE);

    return address < base &&
           base - address <= hotspot_word(jvm, thread, HOTSPOT_THREAD_STACK_BYTES);
}

static bool is_object_of(struct heap *heap, uint64_t object, const struct blocker *monitor)
{
    return (monitor->object && heap_may_refer_to(heap, object, monitor->object)) ||
           peek_word(heap->jvm->process, object) == (monitor->native | HAS_MONITOR);
}

static bool has_in_lock_stack(struct heap *heap, uint64_t thread, const struct blocker *monitor)
{
    const struct hotspot *jvm = heap->jvm;
    uint64_t stack = thread + jvm->fields[HOTSPOT_THREAD_LOCK_STACK];
    uint64_t top = thread + hotspot_number(jvm, stack, HOTSPOT_LOCK_STACK_TOP, 4);
    uint64_t slot = stack + jvm->fields[HOTSPOT_LOCK_STACK_BASE];

    if (top > slot + MAX_LOCK_STACK_SLOTS * WORD_BYTES && top - thread < PAGE_BYTES)
        hotspot_note_bound(
            jvm,
            "lists more than " G_STRINGIFY(
                MAX_LOCK_STACK_SLOTS) " locks for a thread, and the rest have unknown holders");
    for (int i = 0; i < MAX_LOCK_STACK_SLOTS && slot < top; i++, slot += WORD_BYTES) {
        if (is_object_of(heap, peek_word(jvm->process, slot), monitor))
            return true;
    }
    return false;
}

/*
 * The owner field has a JavaThread, or from 24 on a thread's id. But a lock gets its monitor only
 * when a second thread wants it, and that one cannot tell who has it. It leaves the address of a
 * record on the owner's stack, or "anonymous" if the owner has the object in its list of locks.
 */
static bool owns(struct heap *heap, uint64_t thread, const struct blocker *monitor, uint64_t owner)
{
    const struct hotspot *jvm = heap->jvm;

    if (owner == ANONYMOUS_OWNER) {
        uint64_t record = hotspot_word(jvm, monitor->native, HOTSPOT_MONITOR_STACK_LOCKER);

        return record ? has_on_stack(jvm, thread, record)
                      : has_in_lock_stack(heap, thread, monitor);
    }
    if (hotspot_has(jvm, HOTSPOT_THREAD_OWNER_ID))
        return owner == hotspot_word(jvm, thread, HOTSPOT_THREAD_OWNER_ID);
    return has_on_stack(jvm, thread, owner);
}

static uint64_t find_monitor_owner(const struct blocker_reader *reader,
                                   const struct blocker *monitor)
{
    uint64_t owner = hotspot_word(reader->heap->jvm, monitor->native, HOTSPOT_MONITOR_OWNER);

    each_element (const uint64_t, thread, reader->threads) {
        if (*thread == owner)
            return owner;
    }

    /* Under ZGC, an address that one object has left may be another's, so two threads can match. */
    bool may_be_ambiguous = owner == ANONYMOUS_OWNER && reader->heap->zgc.layout;
    uint64_t found = 0;

    each_element (const uint64_t, thread, reader->threads) {
        if (!owner || !owns(reader->heap, *thread, monitor, owner))
            continue;
        if (!may_be_ambiguous)
            return *thread;
        if (found)
            return 0;
        found = *thread;
    }
    return found;
}

/* From 24 on, a virtual thread keeps its monitors when it leaves its carrier. Returns its id. */
static uint64_t find_virtual_owner(struct heap *heap, const struct blocker *monitor)
{
    const struct hotspot *jvm = heap->jvm;
    uint64_t owner = hotspot_word(jvm, monitor->native, HOTSPOT_MONITOR_OWNER);

    if (!hotspot_has(jvm, HOTSPOT_THREAD_OWNER_ID) || !virtuals_are_used(jvm))
        return 0;
    if (owner != ANONYMOUS_OWNER)
        return owner >= FIRST_OWNER_ID ? owner : 0;

    const struct virtuals *virtuals = virtuals_if_affordable(jvm);

    for (guint i = 0; virtuals && i < virtuals->lockers->len; i++) {
        const struct virtual_thread *thread =
            &g_array_index(virtuals->lockers, struct virtual_thread, i);
        struct word_range locks = continuation_locks(heap, thread->object);

        for (uint64_t slot = locks.start; slot < locks.end; slot += WORD_BYTES) {
            if (is_object_of(heap, peek_word(jvm->process, slot), monitor) ||
                is_object_of(heap, heap_reference(heap, slot), monitor))
                return thread->id;
        }
    }
    return 0;
}

static struct blocker read_monitor(struct blocker_reader *reader, uint64_t monitor)
{
    const struct blocker *known = g_hash_table_lookup(reader->monitors, (void *)monitor);

    if (known)
        return *known;

    struct blocker blocker = {BLOCKER_MONITOR, .object = monitor_object(reader->heap, monitor),
                              .native = monitor};

    if ((blocker.owner = find_monitor_owner(reader, &blocker)))
        blocker.ownership = OWNER_FOUND;
    else if ((blocker.owner = find_virtual_owner(reader->heap, &blocker)))
        blocker.ownership = OWNER_VIRTUAL;
    g_hash_table_insert(reader->monitors, (void *)monitor, g_memdup2(&blocker, sizeof blocker));
    return blocker;
}

/* The java.lang.Thread and its JavaThread must point at each other. */
static void set_owner(struct heap *heap, uint64_t thread, struct blocker *blocker)
{
    uint64_t platform = heap_object_in(heap, thread, JAVA_VIRTUAL_CARRIER) ?: thread;
    uint64_t native = heap_number_in(heap, platform, JAVA_THREAD_NATIVE, WORD_BYTES);

    if (native && blocker_thread_object(heap, native) == platform) {
        blocker->ownership = OWNER_FOUND;
        blocker->owner = native;
    } else if (heap_has_field(heap, thread, JAVA_VIRTUAL_STATE) &&
               virtual_state(heap, thread) != VIRTUAL_ENDED) {
        blocker->ownership = OWNER_VIRTUAL;
        blocker->owner = heap_number_in(heap, thread, JAVA_THREAD_ID, WORD_BYTES);
    }
}

static enum blocker_kind kind_of_lock(const char *class)
{
    static const struct {
        const char *prefix;
        enum blocker_kind kind;
    } locks[] = {
        {"java.util.concurrent.locks.ReentrantLock$", BLOCKER_LOCK},
        {"java.util.concurrent.locks.ReentrantReadWriteLock$", BLOCKER_RWLOCK},
        {"java.util.concurrent.locks.StampedLock", BLOCKER_STAMPED_LOCK},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(locks); i++) {
        if (g_str_has_prefix(class, locks[i].prefix))
            return locks[i].kind;
    }
    return BLOCKER_NONE;
}

static bool has_ended(struct heap *heap, uint64_t thread)
{
    return read_status(heap, thread) == STATUS_TERMINATED ||
           virtual_state(heap, thread) == VIRTUAL_ENDED;
}

/* A lock wakes only its first waiter. If that is virtual and gets no carrier, the rest wait on. */
static void read_next_in_line(struct heap *heap, struct blocker *lock)
{
    uint64_t head = heap_object_in(heap, lock->object, JAVA_SYNC_HEAD);
    uint64_t next =
        heap_object_in(heap, heap_object_in(heap, head, JAVA_SYNC_NEXT), JAVA_SYNC_WAITER);

    if (virtual_state(heap, next) != VIRTUAL_READY)
        return;
    set_owner(heap, next, lock);
    lock->is_handed_on = true;
}

static void read_lock_owner(struct heap *heap, uint64_t owner, struct blocker *lock)
{
    set_owner(heap, owner, lock);
    /* The lock is read again, since the owner may have let go and ended between the two reads. */
    if (lock->ownership == OWNER_UNKNOWN && has_ended(heap, owner) &&
        heap_object_in(heap, lock->object, JAVA_SYNC_OWNER) == owner) {
        lock->ownership = OWNER_ENDED;
        lock->owner = heap_number_in(heap, owner, JAVA_THREAD_ID, WORD_BYTES);
    }
}

/*
 * A synchronizer of the program's own is a lock while it names an owner. But it may be one that any
 * thread can release, and then it also serves as a signal: a thread takes it, and either ends or
 * waits to take it again. Only a class that asks who the owner is can refuse such a release.
 */
static struct blocker read_synchronizer(struct heap *heap, uint64_t lock, const char *class_name)
{
    struct blocker blocker = {BLOCKER_SYNCHRONIZER, .object = lock};
    uint64_t owner = heap_object_in(heap, lock, JAVA_SYNC_OWNER);

    /* The JDK's latches, semaphores and conditions never come to have an owner. */
    if (!owner)
        return (struct blocker){.may_change = lock && !g_str_has_prefix(class_name, "java.")};
    read_lock_owner(heap, owner, &blocker);

    bool may_be_signal = blocker.ownership == OWNER_ENDED ||
                         heap_object_in(heap, owner, JAVA_THREAD_BLOCKER) == lock;

    if (may_be_signal &&
        !hotspot_class_mentions(heap->jvm, heap_class(heap, lock),
                                heap->places[JAVA_SYNC_OWNER].class, "getExclusiveOwnerThread"))
        return (struct blocker){.may_change = true};
    return blocker;
}

/* A task that is queued gets its runner, and a periodic one loses it, while the waiter sleeps. */
static struct blocker read_future(struct heap *heap, uint64_t future)
{
    struct blocker blocker = {BLOCKER_FUTURE, .object = future};

    set_owner(heap, heap_object_in(heap, future, JAVA_FUTURE_RUNNER), &blocker);
    return blocker.ownership ? blocker : (struct blocker){.may_change = true};
}

static struct blocker read_parked(struct heap *heap, uint64_t thread)
{
    uint64_t lock = heap_object_in(heap, thread, JAVA_THREAD_BLOCKER);
    struct peeked_text class = hotspot_class_name(heap->jvm, heap_class(heap, lock));
    struct blocker blocker = {kind_of_lock(class.text), .object = lock};

    if (blocker.kind == BLOCKER_NONE)
        return heap_has_field(heap, lock, JAVA_FUTURE_RUNNER)
                   ? read_future(heap, lock)
                   : read_synchronizer(heap, lock, class.text);

    uint64_t owner = heap_object_in(heap, lock, JAVA_SYNC_OWNER);

    if (owner)
        read_lock_owner(heap, owner, &blocker);
    else
        read_next_in_line(heap, &blocker);
    return blocker;
}

/* A program may also wait on a thread's object for some other thread to notify it. */
static bool is_in_join(struct thread *thread)
{
    const struct trace *trace = look_trace(thread);

    for (size_t i = 0; trace && i < trace->depth; i++) {
        const struct stack *scopes = trace->frames[i].site ? NULL : trace->frames[i].generated;

        for (size_t j = 0; scopes && j < scopes->depth; j++) {
            const char *function = scopes->frames[j].function;

            if (function[0] != '<' && !g_str_has_prefix(function, "java.lang.Object."))
                return strcmp(function, "java.lang.Thread.join") == 0;
        }
    }
    return false;
}

static struct blocker read_object_wait(struct heap *heap, struct thread *thread, uint64_t monitor)
{
    struct blocker blocker = {.may_change = true, .object = monitor_object(heap, monitor)};

    if (heap_number_in(heap, blocker.object, JAVA_THREAD_NATIVE, WORD_BYTES) &&
        is_in_join(thread)) {
        blocker.kind = BLOCKER_JOIN;
        blocker.native = monitor;
        set_owner(heap, blocker.object, &blocker);
    }
    return blocker;
}

/*
 * The hidden lock is an array that the class's mirror refers to. From 20 to 22, except in later
 * updates of 21, it is a native lock instead, which the class points at from the word before its
 * initialiser.
 */
static bool is_lock_of_class(struct heap *heap, uint64_t class, uint64_t monitor, uint64_t word)
{
    const struct hotspot *jvm = heap->jvm;

    if (!monitor)
        return jvm->version >= 20 && jvm->version <= 22 &&
               word - hotspot_word(jvm, class - WORD_BYTES, HOTSPOT_CLASS_INITIALISER) <
                   VM_MONITOR_BYTES;

    uint64_t lock = monitor_object(heap, monitor);
    uint64_t mirror = heap_mirror(heap, class);
    uint64_t step = heap->oops.is_used ? 4 : WORD_BYTES;

    for (uint64_t offset = 0; lock && mirror && offset < MIRROR_FIELD_BYTES; offset += step) {
        if (heap_reference(heap, mirror + offset) == lock)
            return true;
    }
    return false;
}

static bool is_being_initialised(const struct hotspot *jvm, uint64_t class)
{
    return class % WORD_BYTES == 0 &&
           hotspot_number(jvm, class, HOTSPOT_CLASS_STATE, 1) ==
               jvm->fields[HOTSPOT_BEING_INITIALISED] &&
           hotspot_is_class(jvm, class);
}

/* No table says which class a thread waits for, but the JVM's own frames have it somewhere. */
static struct blocker read_class_wait(struct heap *heap, const struct thread *thread,
                                      uint64_t address, uint64_t monitor)
{
    const struct hotspot *jvm = heap->jvm;
    uint64_t sp = thread->state.registers.value[REGISTER_SP];
    uint64_t java_sp =
        hotspot_word(jvm, address + jvm->fields[HOTSPOT_THREAD_ANCHOR], HOTSPOT_ANCHOR_SP);
    uint64_t words[MAX_VM_FRAME_WORDS];
    size_t count = java_sp > sp ? MIN((java_sp - sp) / WORD_BYTES, MAX_VM_FRAME_WORDS) : 0;

    if (!process_read(jvm->process, sp, words, count * WORD_BYTES))
        count = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_being_initialised(jvm, words[i]) &&
            is_lock_of_class(heap, words[i], monitor, thread_argument(thread, 0)))
            return (struct blocker){BLOCKER_CLASS, .native = words[i], .ownership = OWNER_FOUND,
                                    .owner =
                                        hotspot_word(jvm, words[i], HOTSPOT_CLASS_INITIALISER)};
    }
    if (count == MAX_VM_FRAME_WORDS && monitor)
        hotspot_note_bound(jvm, "has a thread that waits too deep in the JVM's own code to tell "
                                "whether it is for a class to be initialised");
    return (struct blocker){0};
}

static struct blocker read_by_status(struct blocker_reader *reader, struct thread *thread,
                                     uint64_t address)
{
    struct heap *heap = reader->heap;
    uint64_t monitor = hotspot_word(heap->jvm, address, HOTSPOT_THREAD_WAITING);
    uint64_t object = blocker_thread_object(heap, address);
    uint64_t status = read_status(heap, object);
    struct blocker blocker = {0};

    /* notify() moves a thread to the monitor's queue, and leaves it asleep. */
    if (monitor && status & STATUS_BLOCKED) {
        blocker = read_monitor(reader, monitor);
        blocker.is_reentry = true;
        return blocker;
    }
    if (status & STATUS_RUNNABLE)
        blocker = read_class_wait(heap, thread, address, monitor);
    else if (monitor)
        blocker = read_object_wait(heap, thread, monitor);
    else if (status & STATUS_PARKED)
        blocker = read_parked(heap, blocker_running_object(heap, address));
    blocker.is_timed = status & STATUS_TIMED || thread_argument(thread, 3) != 0;
    return blocker;
}

static bool may_wait_for_itself(const struct blocker *blocker)
{
    return blocker->kind == BLOCKER_SYNCHRONIZER || blocker->kind == BLOCKER_FUTURE;
}

struct blocker blocker_read(struct blocker_reader *reader, struct thread *thread, uint64_t address)
{
    struct heap *heap = reader->heap;

    if (hotspot_number(heap->jvm, address, HOTSPOT_THREAD_STATE, 4) != HOTSPOT_BLOCKED)
        return (struct blocker){0};
    heap->met_stale_colour = false;

    uint64_t monitor = hotspot_word(heap->jvm, address, HOTSPOT_THREAD_ENTERING);
    struct blocker blocker =
        monitor ? read_monitor(reader, monitor) : read_by_status(reader, thread, address);

    if (blocker.ownership == OWNER_UNKNOWN && heap->met_stale_colour)
        blocker.ownership = OWNER_STALE_COLOUR;
    /*
     * The JDK's locks are reentrant, so one that its own waiter has was taken since the look. A
     * thread that joins itself parks on purpose, until it is interrupted or the program exits.
     */
    if (blocker.ownership == OWNER_FOUND && blocker.owner == address &&
        !may_wait_for_itself(&blocker))
        return (struct blocker){.may_change = true};
    return blocker;
}

/* The thread points at its entry in the monitor's queue, and that points back. */
static struct blocker read_virtual_monitor(struct blocker_reader *reader, uint64_t thread)
{
    struct heap *heap = reader->heap;
    const struct process *process = heap->jvm->process;
    uint64_t waiter = heap_number_in(heap, thread, JAVA_VIRTUAL_MONITOR_WAITER, WORD_BYTES);
    uint64_t handle = peek_word(process, waiter + WAITER_THREAD_HANDLE);

    if (!waiter || heap_handle(heap, handle) != thread)
        return (struct blocker){0};
    return read_monitor(reader, peek_word(process, waiter + WAITER_MONITOR));
}

struct blocker blocker_read_virtual(struct blocker_reader *reader, uint64_t thread)
{
    struct heap *heap = reader->heap;
    enum virtual_state state = virtual_state(heap, thread);
    struct blocker blocker = {0};

    if (state == VIRTUAL_BLOCKED)
        blocker = read_virtual_monitor(reader, thread);
    else if (state == VIRTUAL_PARKED || state == VIRTUAL_PARKED_TIMED)
        blocker = read_parked(heap, thread);
    if (blocker.ownership == OWNER_VIRTUAL && !may_wait_for_itself(&blocker) &&
        blocker.owner == heap_number_in(heap, thread, JAVA_THREAD_ID, WORD_BYTES))
        blocker = (struct blocker){0};
    blocker.is_timed = state == VIRTUAL_PARKED_TIMED || state == VIRTUAL_WAITING_TIMED;
    return blocker;
}

uint64_t blocker_current_owner(const struct blocker_reader *reader, const struct blocker *blocker)
{
    struct blocker now = {0};

    if (blocker->kind == BLOCKER_MONITOR)
        return find_monitor_owner(reader, blocker);
    set_owner(reader->heap, heap_object_in(reader->heap, blocker->object, JAVA_SYNC_OWNER), &now);
    return now.ownership == OWNER_FOUND ? now.owner : 0;
}
