/* HotSpot's VM thread waits until no thread runs Java or the JVM's own code. Native code is safe.
 */
#include "runtimes/hotspot/hotspot.h"

#include <sys/syscall.h>

#include "util/notes.h"
#include "waits/safepoint.h"

#define MAX_THREADS   32768
#define SYNCHRONIZING 1
#define BARRIER_BYTES 16

/* A JavaThreadState. Each of the numbers between them is a passage from one to another. */
#define THREAD_IN_VM   6
#define THREAD_IN_JAVA 8

static struct thread *thread_of(const struct look *look, const struct thread *first,
                                const struct hotspot *jvm, uint64_t thread)
{
    uint64_t system = peek_word(first->process, thread + jvm->fields[HOTSPOT_THREAD_SYSTEM]);
    uint32_t tid = peek_number(first->process, system + jvm->fields[HOTSPOT_SYSTEM_TID], 4);

    return tid ? look_sibling(look, first, tid) : NULL;
}

static void find_late(const struct look *look, const struct thread *first,
                      const struct hotspot *jvm, GPtrArray *late)
{
    const struct process *process = first->process;
    uint64_t list = peek_word(process, jvm->fields[HOTSPOT_THREAD_LIST]);
    uint64_t count = peek_number(process, list + jvm->fields[HOTSPOT_LIST_LENGTH], 4);
    uint64_t items = peek_word(process, list + jvm->fields[HOTSPOT_LIST_THREADS]);

    for (uint64_t i = 0; i < MIN(count, MAX_THREADS); i++) {
        uint64_t address = peek_word(process, items + i * sizeof address);
        uint64_t state = peek_number(process, address + jvm->fields[HOTSPOT_THREAD_STATE], 4);

        if (state != THREAD_IN_VM && state != THREAD_IN_JAVA)
            continue;

        struct thread *thread = thread_of(look, first, jvm, address);

        if (thread)
            g_ptr_array_add(late, thread);
    }
}

static void find_parked(const GPtrArray *threads, uint64_t barrier, struct safepoint *safepoint)
{
    each_item (struct thread, thread, threads) {
        if (thread->state.syscall == SYS_futex &&
            thread_argument(thread, 0) - barrier < BARRIER_BYTES &&
            !g_ptr_array_find(safepoint->late, thread, NULL))
            g_ptr_array_add(safepoint->parked, thread);
    }
}

/* 0 unless the VM thread is waiting for others to stop. */
static uint64_t read_serial(const struct process *process, const struct hotspot *jvm)
{
    return peek_number(process, jvm->variables[HOTSPOT_SAFEPOINT_STATE], 4) == SYNCHRONIZING
               ? peek_word(process, jvm->variables[HOTSPOT_SAFEPOINT_BEGAN])
               : 0;
}

static bool read_safepoint(struct look *look, const GPtrArray *threads, struct safepoint *safepoint)
{
    const struct thread *first = threads->pdata[0];
    struct process *process = first->process;
    const struct hotspot *jvm = hotspot_of(process);

    if (jvm && !jvm->has_variables)
        notes_add(look->notes, "%s (pid %u) runs %s, but %s. Its late threads were not read.",
                  process->command, process->id.pid, jvm->version,
                  jvm->obstacle ?: "its " HOTSPOT_LIBRARY " lacks the symbols that lockbpf needs");
    if (!jvm || !jvm->has_variables)
        return false;

    uint64_t serial = read_serial(process, jvm);

    if (!serial)
        return true;
    safepoint_set_serial(safepoint, serial);
    find_late(look, first, jvm, safepoint->late);
    find_parked(threads, peek_word(process, jvm->variables[HOTSPOT_BARRIER]), safepoint);
    if (safepoint->late->len > 0 && read_serial(process, jvm) == serial)
        safepoint->coordinator =
            thread_of(look, first, jvm, peek_word(process, jvm->variables[HOTSPOT_VM_THREAD]));
    return true;
}

static bool find_threads(struct process *process, struct thread_table *table)
{
    const struct hotspot *jvm = hotspot_of(process);

    if (!jvm || !jvm->has_variables)
        return false;
    *table = (struct thread_table){
        .pending = jvm->variables[HOTSPOT_SAFEPOINT_STATE],
        .list = jvm->fields[HOTSPOT_THREAD_LIST],
        .length = jvm->fields[HOTSPOT_LIST_LENGTH],
        .items = jvm->fields[HOTSPOT_LIST_THREADS],
        .state_offset = jvm->fields[HOTSPOT_THREAD_STATE],
        .late_states = 1 << THREAD_IN_VM | 1 << THREAD_IN_JAVA,
        .naming = NAMED_BY_TID,
        .name_offset = jvm->fields[HOTSPOT_THREAD_SYSTEM],
        .tid_offset = jvm->fields[HOTSPOT_SYSTEM_TID],
    };
    return true;
}

static struct lateness explain_lateness(const struct trace *trace)
{
    if (!trace || trace->depth == 0 || trace->frames[0].site)
        return (struct lateness){
            "in the JVM's own code",
            g_strdup("the JVM cannot stop a thread inside one of its own operations. If the stack "
                     "shows one that grows with its data, such as a large copy, split it up.")};
    return (struct lateness){
        "in Java code that does not poll",
        g_strdup("compiled counted loops and intrinsics do not poll for safepoints. Run with "
                 "-XX:+UseCountedLoopSafepoints -XX:LoopStripMiningIter=1000, or split the work.")};
}

static bool find_edges(struct image *image, struct symbol edges[SAFEPOINT_EDGES])
{
    return g_str_has_prefix(image_name(image), HOTSPOT_LIBRARY) &&
           image_symbol_named(image, "_ZN20SafepointSynchronize5beginEv",
                              &edges[SAFEPOINT_REQUESTED]) &&
           image_symbol_named(image, "_ZN14RuntimeService29record_safepoint_synchronizedEl",
                              &edges[SAFEPOINT_REACHED]);
}

static const struct safepoint_runtime safepoints = {
    .name = "HotSpot",
    .operation = "a VM operation",
    .goal = "a safepoint",
    .coordinator_spinning = "stopping the world",
    .coordinator_asleep = "stopping the world",
    .pending = "a safepoint is pending",
    .unsafe = "neither blocked nor in native code",
    .libraries = {"libc.so", HOTSPOT_LIBRARY},
    .read = read_safepoint,
    .find_threads = find_threads,
    .explain = explain_lateness,
    .find_edges = find_edges,
};

const struct runtime hotspot_runtime = {.code = &hotspot_code_reader, .safepoints = &safepoints};
