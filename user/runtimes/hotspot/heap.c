/*
 * A reference is an address, or by default 32 bits that scale to one. Most collectors move objects
 * only while the world is stopped. Two do so while it runs, and leave old copies behind whose
 * fields no longer change, so reading one could name a thread that let go of a lock long ago:
 *
 * - Shenandoah overwrites the old copy's header with the new address, which we follow.
 * - ZGC has spare bits in each reference, its colour, which say whether it may be out of date. The
 *   program mends such a reference when it next loads it. We treat it as unreadable.
 */
#include "runtimes/hotspot/heap.h"

#define MAX_SUPERCLASSES 16
#define MAX_STRING_BYTES 256
#define FORWARDED        3ULL

#define LOCKS "java.util.concurrent.locks."

static const struct {
    const char *class;
    const char *name;
} java_fields[JAVA_FIELDS] = {
    [JAVA_THREAD_NAME] = {"java.lang.Thread", "name"},
    [JAVA_THREAD_ID] = {"java.lang.Thread", "tid"},
    [JAVA_THREAD_NATIVE] = {"java.lang.Thread", "eetop"},
    [JAVA_THREAD_BLOCKER] = {"java.lang.Thread", "parkBlocker"},
    [JAVA_THREAD_STATUS] = {"java.lang.Thread", "threadStatus"},
    [JAVA_THREAD_HOLDER] = {"java.lang.Thread", "holder"},
    [JAVA_HOLDER_STATUS] = {"java.lang.Thread$FieldHolder", "threadStatus"},
    [JAVA_STRING_BYTES] = {"java.lang.String", "value"},
    [JAVA_STRING_IS_WIDE] = {"java.lang.String", "coder"},
    [JAVA_SYNC_OWNER] = {LOCKS "AbstractOwnableSynchronizer", "exclusiveOwnerThread"},
    [JAVA_LOCK_SYNC] = {LOCKS "ReentrantLock", "sync"},
    [JAVA_RWLOCK_SYNC] = {LOCKS "ReentrantReadWriteLock", "sync"},
    [JAVA_READ_LOCK_SYNC] = {LOCKS "ReentrantReadWriteLock$ReadLock", "sync"},
    [JAVA_WRITE_LOCK_SYNC] = {LOCKS "ReentrantReadWriteLock$WriteLock", "sync"},
};

static bool is_on(const struct hotspot *jvm, enum hotspot_field option)
{
    return hotspot_number(jvm, 0, option, 1);
}

static struct compression read_compression(const struct hotspot *jvm, enum hotspot_field option,
                                           enum hotspot_field base, enum hotspot_field shift)
{
    return (struct compression){is_on(jvm, option), hotspot_word(jvm, 0, base),
                                hotspot_number(jvm, 0, shift, 4) % 32};
}

static uint64_t read_zgc_global(const struct hotspot *jvm, enum hotspot_field table,
                                enum hotspot_field global)
{
    return peek_word(jvm->process, hotspot_word(jvm, hotspot_word(jvm, 0, table), global));
}

/* The first ZGC maps the heap once for each colour. The generational one has it in the low bits. */
static void read_colours(struct heap *heap)
{
    const struct hotspot *jvm = heap->jvm;

    if (jvm->version > 21 || is_on(jvm, HOTSPOT_USES_ZGC_GENERATIONS)) {
        heap->bad_colours = read_zgc_global(jvm, HOTSPOT_ZGC, HOTSPOT_ZGC_BAD_COLOURS);
        heap->colour_bits = read_zgc_global(jvm, HOTSPOT_ZGC, HOTSPOT_ZGC_SHIFT) % 32;
    } else {
        heap->bad_colours = read_zgc_global(jvm, HOTSPOT_OLD_ZGC, HOTSPOT_OLD_ZGC_BAD_COLOURS);
    }
    if (!heap->bad_colours)
        heap->bad_colours = UINT64_MAX;
}

bool heap_open(struct heap *heap)
{
    const struct hotspot *jvm = heap->jvm;

    heap->collections =
        hotspot_number(jvm, hotspot_word(jvm, 0, HOTSPOT_COLLECTOR), HOTSPOT_COLLECTOR_RUNS, 4);
    heap->oops =
        read_compression(jvm, HOTSPOT_USES_NARROW_OOPS, HOTSPOT_OOP_BASE, HOTSPOT_OOP_SHIFT);
    heap->classes =
        read_compression(jvm, HOTSPOT_USES_NARROW_CLASSES, HOTSPOT_CLASS_BASE, HOTSPOT_CLASS_SHIFT);
    heap->has_compact_headers = is_on(jvm, HOTSPOT_USES_COMPACT_HEADERS);
    heap->has_forwarding = is_on(jvm, HOTSPOT_USES_SHENANDOAH);
    if (is_on(jvm, HOTSPOT_USES_ZGC))
        read_colours(heap);
    return heap_is_unmoved(heap);
}

bool heap_is_unmoved(const struct heap *heap)
{
    const struct hotspot *jvm = heap->jvm;
    uint64_t collector = hotspot_word(jvm, 0, HOTSPOT_COLLECTOR);
    struct heap now = {.jvm = jvm};

    if (heap->bad_colours)
        read_colours(&now);
    return collector && now.bad_colours == heap->bad_colours &&
           !hotspot_number(jvm, collector, HOTSPOT_COLLECTOR_ACTIVE, 1) &&
           hotspot_number(jvm, collector, HOTSPOT_COLLECTOR_RUNS, 4) == heap->collections;
}

static uint64_t follow_forwarding(const struct heap *heap, uint64_t object)
{
    uint64_t header = heap->has_forwarding ? peek_word(heap->jvm->process, object) : 0;

    return (header & FORWARDED) == FORWARDED ? header & ~FORWARDED : object;
}

uint64_t heap_root(struct heap *heap, uint64_t address)
{
    uint64_t reference = peek_word(heap->jvm->process, address);

    if (reference & heap->bad_colours) {
        heap->met_stale_colour |= reference > UINT16_MAX; /* null has a colour too */
        return 0;
    }
    return follow_forwarding(heap, reference >> heap->colour_bits);
}

uint64_t heap_handle(struct heap *heap, uint64_t address)
{
    return heap_root(heap,
                     heap->jvm->version == 11 ? address : peek_word(heap->jvm->process, address));
}

static uint64_t expand(const struct compression *compression, uint64_t narrow)
{
    return narrow ? compression->base + (narrow << compression->shift) : 0;
}

uint64_t heap_reference(struct heap *heap, uint64_t address)
{
    if (!heap->oops.is_used)
        return heap_root(heap, address);
    return follow_forwarding(heap,
                             expand(&heap->oops, peek_number(heap->jvm->process, address, 4)));
}

uint64_t heap_class(const struct heap *heap, uint64_t object)
{
    const struct process *process = heap->jvm->process;

    if (heap->has_compact_headers)
        return expand(&heap->classes, peek_word(process, object) >>
                                          heap->jvm->fields[HOTSPOT_HEADER_CLASS_SHIFT] % 64);
    if (heap->classes.is_used)
        return expand(&heap->classes, peek_number(process, object + WORD_BYTES, 4));
    return peek_word(process, object + WORD_BYTES);
}

uint64_t heap_mirror(struct heap *heap, uint64_t class)
{
    return heap_root(heap, hotspot_word(heap->jvm, class, HOTSPOT_CLASS_MIRROR));
}

/* Looks for the field's class among this one and its superclasses. It is never unloaded. */
static void find_place(struct heap *heap, uint64_t class, enum java_field wanted)
{
    const struct hotspot *jvm = heap->jvm;
    struct field_place *place = &heap->places[wanted];

    for (int i = 0; class && !place->class && i < MAX_SUPERCLASSES; i++) {
        if (strcmp(hotspot_class_name(jvm, class).text, java_fields[wanted].class) == 0)
            place->class = class;
        class = hotspot_word(jvm, class, HOTSPOT_CLASS_SUPER);
    }
    if (!place->class)
        return;

    g_autoptr(GArray) fields = hotspot_class_fields(jvm, place->class);

    place->super_slot = hotspot_number(jvm, place->class, HOTSPOT_CLASS_SUPER_SLOT, 4);
    each_element (const struct declared_field, field, fields) {
        if (!field->is_static && strcmp(hotspot_class_text(jvm, place->class, field->name).text,
                                        java_fields[wanted].name) == 0)
            place->offset = field->offset;
    }
}

static uint64_t field_address(struct heap *heap, uint64_t object, enum java_field field)
{
    const struct field_place *place = &heap->places[field];
    uint64_t class = heap_class(heap, object);

    if (!place->class)
        find_place(heap, class, field);
    if (!class || !place->offset)
        return 0;

    bool is_instance = class == place->class ||
                       peek_word(heap->jvm->process, class + place->super_slot) == place->class;

    return is_instance ? object + place->offset : 0;
}

uint64_t heap_object_in(struct heap *heap, uint64_t object, enum java_field field)
{
    return heap_reference(heap, field_address(heap, object, field));
}

uint64_t heap_number_in(struct heap *heap, uint64_t object, enum java_field field, size_t bytes)
{
    return peek_number(heap->jvm->process, field_address(heap, object, field), bytes);
}

static uint64_t header_bytes(const struct heap *heap)
{
    if (heap->has_compact_headers)
        return WORD_BYTES;
    return WORD_BYTES + (heap->classes.is_used ? 4 : WORD_BYTES);
}

name_t heap_string(struct heap *heap, uint64_t string)
{
    uint64_t array = heap_object_in(heap, string, JAVA_STRING_BYTES);
    uint64_t length = peek_number(heap->jvm->process, array + header_bytes(heap), 4);
    uint64_t data = array + header_bytes(heap) + 4;
    size_t unit_bytes = heap_number_in(heap, string, JAVA_STRING_IS_WIDE, 1) ? 2 : 1;
    uint8_t bytes[MAX_STRING_BYTES];
    gunichar2 units[MAX_STRING_BYTES] = {0};

    length = MIN(length, sizeof bytes);
    if (heap->jvm->version <= 21)
        data += data % WORD_BYTES;
    if (!length || !process_read(heap->jvm->process, data, bytes, length))
        return NULL;
    for (size_t i = 0; i < length / unit_bytes; i++) /* Latin-1 is the start of UTF-16 */
        memcpy(&units[i], &bytes[i * unit_bytes], unit_bytes);

    g_autofree char *text = g_utf16_to_utf8(units, (glong)(length / unit_bytes), NULL, NULL, NULL);

    return name_new(text);
}
