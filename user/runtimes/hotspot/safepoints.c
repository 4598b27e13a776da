/*
 * HotSpot's VM thread waits until no thread runs Java or the JVM's own code. Native code is safe.
 */
#include "runtimes/hotspot/hotspot.h"

#include <sys/syscall.h>

#include "util/notes.h"
#include "waits/libraries/safepoint.h"

#define SYNCHRONIZING 1
#define BARRIER_BYTES 16
/* Without its parameters: it has none up to HotSpot 12. */
#define REACHED_FUNCTION "_ZN14RuntimeService29record_safepoint_synchronizedE"

/*
 * Up to HotSpot 12, a thread that has stopped counts as in the VM until it gets Safepoint_lock,
 * which the VM thread keeps while any other still runs Java. Only its stack tells that it is not
 * late.
 */
static bool has_arrived(const struct trace *trace)
{
    for (size_t i = 0; trace && i < trace->depth; i++) {
        if (g_str_has_prefix(trace_function(trace, i), "SafepointSynchronize::block"))
            return true;
    }
    return false;
}

/*
 * The look has no stack of a thread that was awake, as one is that spins for Safepoint_lock or has
 * lost its processor on the way to sleep there. So each gets a fresh one.
 */
static void sort_threads_in_vm(struct look *look, const GPtrArray *threads,
                               struct safepoint *safepoint)
{
    g_autoptr(GPtrArray) unread = g_ptr_array_new();

    each_item (struct thread, thread, threads) {
        g_autoptr(Trace) trace = look_fresh_trace(look, thread);

        if (has_arrived(trace))
            g_ptr_array_add(safepoint->parked, thread);
        else
            g_ptr_array_add(trace && trace->depth > 1 ? safepoint->late : unread, thread);
    }
    /*
     * Threads without a stack are blamed only once nobody else can be what the VM thread waits for.
     */
    if (safepoint->late->len == 0)
        g_ptr_array_extend(safepoint->late, unread, NULL, NULL);
}

static void find_late(struct look *look, const struct hotspot *jvm, struct safepoint *safepoint)
{
    g_autoptr(GArray) addresses = hotspot_list_threads(jvm);
    g_autoptr(GPtrArray) in_vm = g_ptr_array_new();

    each_element (const uint64_t, address, addresses) {
        uint64_t state = hotspot_number(jvm, *address, HOTSPOT_THREAD_STATE, 4);

        if (state != HOTSPOT_IN_VM && state != HOTSPOT_IN_JAVA)
            continue;

        struct thread *thread = hotspot_thread(jvm, look, *address);
        bool may_have_arrived = state == HOTSPOT_IN_VM && !jvm->variables[HOTSPOT_BARRIER];

        if (thread)
            g_ptr_array_add(may_have_arrived ? in_vm : safepoint->late, thread);
    }
    sort_threads_in_vm(look, in_vm, safepoint);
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
               ? peek_number(process, jvm->variables[HOTSPOT_SAFEPOINT_COUNTER], 4) + 1
               : 0;
}

static bool read_safepoint(struct look *look, const GPtrArray *threads, struct safepoint *safepoint)
{
    const struct thread *first = threads->pdata[0];
    struct process *process = first->process;
    const struct hotspot *jvm = hotspot_of(process);

    if (jvm && !jvm->misfit && !jvm->has_variables)
        notes_add(look->notes,
                  "%s (pid %u) runs HotSpot %d, but its " HOTSPOT_LIBRARY " lacks the symbols that "
                  "lockbpf needs. Its late threads were not read.",
                  process->command, process->id.pid, jvm->version);
    if (!jvm || !jvm->has_variables)
        return false;

    uint64_t serial = read_serial(process, jvm);

    if (!serial)
        return true;
    safepoint_set_serial(safepoint, serial);
    find_late(look, jvm, safepoint);
    find_parked(threads, peek_word(process, jvm->variables[HOTSPOT_BARRIER]), safepoint);
    if (safepoint->late->len > 0 && read_serial(process, jvm) == serial)
        safepoint->coordinator =
            hotspot_thread(jvm, look, peek_word(process, jvm->variables[HOTSPOT_VM_THREAD]));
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
        .next_offset = hotspot_has(jvm, HOTSPOT_THREAD_NEXT) ? jvm->fields[HOTSPOT_THREAD_NEXT] : 0,
        .state_offset = jvm->fields[HOTSPOT_THREAD_STATE],
        .late_states = 1 << HOTSPOT_IN_VM | 1 << HOTSPOT_IN_JAVA,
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
           (image_symbol_named(image, REACHED_FUNCTION "l", &edges[SAFEPOINT_REACHED]) ||
            image_symbol_named(image, REACHED_FUNCTION "v", &edges[SAFEPOINT_REACHED]));
}

const struct safepoint_runtime hotspot_safepoints = {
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
    .has_arrived = has_arrived,
    .explain = explain_lateness,
    .find_edges = find_edges,
};
