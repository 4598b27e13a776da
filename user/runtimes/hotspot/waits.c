/*
 * Puts Java's locks in the wait-for graph. Each look reads the blockers of all sleeping Java
 * threads, and keeps the result only if no collection ran meanwhile. Otherwise the last good
 * reading stands, for those threads that have not woken since.
 */
#include <sys/syscall.h>

#include "runtimes/hotspot/labels.h"
#include "util/notes.h"

#define MAX_LABELS          4096
#define NAME_TRUSTED_FOR_NS NS_PER_S
#define RECHECK_PERIOD_NS   NS_PER_S /* see is_rechecking() */
#define MAX_NAMING_FRAMES   16

static const struct {
    struct wait_type type;
    const char *source; /* what names the owner */
    const char *hint;
} kinds[BLOCKER_KINDS] = {
    [BLOCKER_MONITOR] = {{"monitor", WAIT_LOCK}, "the JVM records each monitor's owner", NULL},
    [BLOCKER_LOCK] = {{"ReentrantLock", WAIT_LOCK}, "a ReentrantLock records its owner", NULL},
    [BLOCKER_RWLOCK] = {{"ReentrantReadWriteLock", WAIT_LOCK},
                        "a ReentrantReadWriteLock records its writer, but not its readers",
                        NULL},
    [BLOCKER_STAMPED_LOCK] = {{"StampedLock", WAIT_LOCK}, "a StampedLock stores no owner", NULL},
    [BLOCKER_JOIN] = {{"join", WAIT_DEPENDENCY},
                      "Thread.join() returns when its thread ends",
                      "join a thread only while holding nothing that it needs in order to end."},
    [BLOCKER_CLASS] = {{"class-init", WAIT_LOCK},
                       "the JVM records who is initialising a class",
                       "a class is initialised under a hidden lock. Let no static initialiser "
                       "wait for another thread, or use a class whose initialiser uses this one."},
};

/* A Java thread, as one look read it. */
struct java_thread {
    int tid;
    uint64_t switches;
    bool was_asleep;
    bool had_timeout;
    uint64_t read_ns;
    name_t name;
    uint64_t named_ns;

    struct blocker blocker;
    struct lock_label label;
    int holder;        /* a tid, or 0 */
    uint64_t progress; /* these two are of the wait's first sleep */
    uint64_t since_ns;
};

struct java {
    struct heap heap;
    GHashTable *threads; /* of struct java_thread, by JavaThread */
    GHashTable *labels;  /* of struct lock_label, by object; emptied at each collection */
    uint64_t labelled_collections;
    bool has_virtual_threads;
    bool has_stale_colours;
};

static void destroy_thread(void *data)
{
    struct java_thread *thread = data;

    name_unref(thread->name);
    name_unref(thread->label.name);
    g_free(thread);
}

static void destroy_label(void *label)
{
    name_unref(((struct lock_label *)label)->name);
    g_free(label);
}

static void destroy_java(void *data)
{
    struct java *java = data;

    g_hash_table_unref(java->threads);
    g_hash_table_unref(java->labels);
    g_free(java);
}

static struct java *java_of(const struct hotspot *jvm)
{
    struct java *java = g_datalist_get_data(&jvm->process->attachments, "hotspot waits");

    if (!java) {
        java = g_new0(struct java, 1);
        java->heap.jvm = jvm;
        java->threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread);
        java->labels = g_hash_table_new_full(NULL, NULL, NULL, destroy_label);
        g_datalist_set_data_full(&jvm->process->attachments, "hotspot waits", java, destroy_java);
    }
    return java;
}

static bool sleeps_on_futex(const struct thread_state *state)
{
    return state->run != RUN_STATE_RUNNING && state->syscall == SYS_futex;
}

static bool has_slept_since(const struct java_thread *read, const struct thread_state *state)
{
    return read->was_asleep && read->tid == state->tid && state->run != RUN_STATE_RUNNING &&
           read->switches == state->switches;
}

/*
 * Up to 21, one of a monitor's waiters sleeps with a timeout and looks at the monitor again, after
 * 1, 8, 64 and 512 ms and then each second. A thread that got the monitor and came back for it
 * would have started over, and woken more often than that.
 */
static bool is_rechecking(const struct java_thread *before, const struct java_thread *now)
{
    uint64_t most_switches = 2 + 2 * (now->read_ns - before->read_ns) / RECHECK_PERIOD_NS;

    return now->blocker.kind == BLOCKER_MONITOR && before->had_timeout && now->had_timeout &&
           now->holder && now->holder == before->holder &&
           now->switches - before->switches <= most_switches;
}

static bool is_same_wait(const struct java_thread *before, const struct java_thread *now,
                         const struct thread *thread)
{
    return before->blocker.kind == now->blocker.kind &&
           before->blocker.native == now->blocker.native &&
           (has_slept_since(before, &thread->state) || is_rechecking(before, now));
}

static void read_name(struct java *java, uint64_t address, struct java_thread *now)
{
    struct heap *heap = &java->heap;
    uint64_t object = blocker_thread_object(heap, address);
    name_t name = heap_string(heap, heap_object_in(heap, object, JAVA_THREAD_NAME));

    if (!name)
        return;
    name_unref(now->name);
    now->name = name;
    now->named_ns = now->read_ns;
    java->has_virtual_threads |=
        strcmp(hotspot_class_name(heap->jvm, heap_class(heap, object)).text,
               "jdk.internal.misc.CarrierThread") == 0;
}

static void read_wait(struct look *look, struct blocker_reader *reader, struct thread *thread,
                      uint64_t address, struct java_thread *now)
{
    now->blocker = blocker_read(reader, thread, address);
    now->had_timeout = thread_argument(thread, 3) != 0;
    now->progress = thread->actor.progress;
    now->since_ns = thread->still_since_ns;
    if (now->blocker.ownership == OWNER_FOUND) {
        const struct thread *holder = hotspot_thread(reader->heap->jvm, look, now->blocker.owner);

        now->holder = holder ? holder->actor.tid : 0;
    }
}

/* NULL if the look lacks the thread. An idle one that has not woken costs no reads. */
static struct java_thread *read_thread(struct look *look, struct java *java,
                                       struct blocker_reader *reader, uint64_t address)
{
    static const struct java_thread unread;
    const struct java_thread *before = g_hash_table_lookup(java->threads, (void *)address);
    struct thread *thread = before ? look_thread(look, before->tid) : NULL;
    bool has_slept = thread && has_slept_since(before, &thread->state);

    if (!has_slept)
        thread = hotspot_thread(java->heap.jvm, look, address);
    if (!thread)
        return NULL;
    if (!before || before->tid != thread->actor.tid)
        before = &unread;

    struct java_thread *now = g_new0(struct java_thread, 1);

    now->tid = thread->actor.tid;
    now->switches = thread->state.switches;
    now->was_asleep = thread->state.run != RUN_STATE_RUNNING;
    now->read_ns = look->now_ns;
    now->name = name_ref(before->name);
    now->named_ns = before->named_ns;
    if (!has_slept && (!now->name || now->read_ns - now->named_ns >= NAME_TRUSTED_FOR_NS))
        read_name(java, address, now);
    if (sleeps_on_futex(&thread->state) &&
        (!has_slept || before->blocker.kind || before->blocker.may_change))
        read_wait(look, reader, thread, address, now);
    if (now->blocker.kind && is_same_wait(before, now, thread)) {
        now->progress = before->progress;
        now->since_ns = MIN(before->since_ns, now->since_ns);
        now->label = (struct lock_label){name_ref(before->label.name), before->label.address};
    }
    return now;
}

/*
 * A cycle is confirmed by a later look, which shows that no member woke while its holder was read.
 * One that rechecks a monitor keeps its `progress` although it wakes, so it needs this instead.
 */
static void confirm_recheckers(struct look *look, GHashTable *threads)
{
    each_value (struct java_thread, read, threads) {
        struct thread_state state;

        if (read->blocker.kind == BLOCKER_MONITOR && read->had_timeout && read->holder &&
            !(look->source->read_thread(look->source, read->tid, &state) &&
              has_slept_since(read, &state)))
            read->holder = 0;
    }
}

/* One object may be locked in two ways: `synchronized (thread)` beside a join of it. */
static void *label_key(const struct blocker *blocker)
{
    return (void *)((blocker->object ?: blocker->native) + blocker->kind);
}

static void keep_label(struct java *java, const struct java_thread *read)
{
    struct lock_label label = {name_ref(read->label.name), read->label.address};

    g_hash_table_insert(java->labels, label_key(&read->blocker), g_memdup2(&label, sizeof label));
}

/* A lock that has moved keeps its label for as long as it has had waiters throughout. */
static void label_locks(struct look *look, struct java *java, GHashTable *threads)
{
    if (java->labelled_collections != java->heap.collections ||
        g_hash_table_size(java->labels) >= MAX_LABELS)
        g_hash_table_remove_all(java->labels);
    java->labelled_collections = java->heap.collections;
    each_value (const struct java_thread, read, threads) {
        if (read->label.address)
            keep_label(java, read);
    }
    each_value (struct java_thread, read, threads) {
        if (!read->blocker.kind || read->label.address)
            continue;

        const struct lock_label *known =
            g_hash_table_lookup(java->labels, label_key(&read->blocker));

        if (known) {
            read->label = (struct lock_label){name_ref(known->name), known->address};
        } else {
            read->label = label_find(&java->heap, look_thread(look, read->tid), &read->blocker);
            keep_label(java, read);
        }
    }
}

static void read_threads(struct look *look, struct java *java)
{
    g_autoptr(GArray) addresses = hotspot_list_threads(java->heap.jvm);
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread);
    struct blocker_reader reader = {&java->heap, addresses, owners};

    each_element (const uint64_t, address, addresses) {
        struct java_thread *read = read_thread(look, java, &reader, *address);

        if (!read)
            continue;
        g_hash_table_insert(threads, (void *)*address, read);
        java->has_stale_colours |= read->blocker.ownership == OWNER_STALE_COLOUR;
    }
    confirm_recheckers(look, threads);
    label_locks(look, java, threads);
    if (!heap_is_unmoved(&java->heap))
        return;
    g_hash_table_unref(java->threads);
    java->threads = g_steal_pointer(&threads);
}

static void explain_owner(struct wait *wait, const struct java_thread *read)
{
    const struct blocker *blocker = &read->blocker;

    wait->evidence = EVIDENCE_PROVEN;
    wait->hint = kinds[blocker->kind].hint;
    if (read->holder)
        wait_add_holder(wait, read->holder, 0);
    if (blocker->ownership == OWNER_ENDED) {
        wait->gone_holder = blocker->owner;
        wait->hint = "call unlock() in a finally block, so that no exception can skip it.";
        wait_set_reason(wait, "the owner of %s, whose Java thread id is %" PRIu64 ", has ended",
                        wait_noun(wait).text, blocker->owner);
    } else if (blocker->ownership == OWNER_VIRTUAL) {
        wait_set_reason(wait, "the holder is a virtual thread, and those are not read");
    } else if (blocker->ownership == OWNER_STALE_COLOUR) {
        wait_set_reason(wait, "ZGC may have moved the objects that lead to the holder");
    } else {
        wait_set_reason(wait, "%s", kinds[blocker->kind].source);
    }
}

static void explain(const struct look *look, struct thread *thread, const struct java_thread *read)
{
    struct wait *wait = &thread->actor.wait;
    const struct wait_type *type = &kinds[read->blocker.kind].type;

    wait_begin(wait, type, (uint64_t)process_key(thread->process->id), read->label.address);
    wait->name = name_ref(read->label.name);
    wait->timed = read->blocker.is_timed;
    wait->waited_ns = look->now_ns - MIN(read->since_ns, look->now_ns);
    /* The probes count by futex word, and each Java thread has one word for all its locks. */
    wait->measured_by_looks = type->class == WAIT_LOCK;
    explain_owner(wait, read);
    if (read->blocker.kind == BLOCKER_JOIN && read->holder)
        wait->text = name_printf("thread %d to end", read->holder);
    else
        wait_write_text(wait, thread->actor.tid, NULL);
    thread->actor.progress = read->progress;
    thread->explained = true;
}

static void note_unread(struct look *look, const struct java *java)
{
    const struct process *process = java->heap.jvm->process;

    if (java->has_virtual_threads)
        notes_add(look->notes,
                  "%s (pid %u) has virtual threads, whose waits lockbpf does not read. `jcmd %u "
                  "Thread.dump_to_file FILE` lists them.",
                  process->command, process->id.pid, process->id.pid);
    if (java->has_stale_colours)
        notes_add(look->notes,
                  "%s (pid %u) runs ZGC, which left references that lockbpf cannot follow, so some "
                  "Java waits were not read. `jcmd %u Thread.print` shows them.",
                  process->command, process->id.pid, process->id.pid);
}

static void note_unknown(struct look *look, const struct hotspot *jvm)
{
    g_autofree char *version =
        jvm->version ? g_strdup_printf("HotSpot %d", jvm->version) : g_strdup("a JVM");

    notes_add(look->notes,
              "%s (pid %u) runs %s, but lockbpf does not know that version. Its Java locks and "
              "late threads were not read.",
              jvm->process->command, jvm->process->id.pid, version);
}

static void survey(struct look *look, const GPtrArray *threads)
{
    const struct hotspot *jvm = hotspot_of(((struct thread *)threads->pdata[0])->process);

    if (jvm && !jvm->is_known)
        note_unknown(look, jvm);
    if (!jvm || !jvm->is_known)
        return;

    struct java *java = java_of(jvm);

    if (heap_open(&java->heap))
        read_threads(look, java);
    each_value (const struct java_thread, read, java->threads) {
        struct thread *thread = look_thread(look, read->tid);

        if (!thread || thread->process != jvm->process)
            continue;
        if (read->name)
            name_set(&thread->actor.name, read->name);
        if (read->blocker.kind && has_slept_since(read, &thread->state))
            explain(look, thread, read);
    }
    note_unread(look, java);
}

static const struct wait_kind parked = {{"park", WAIT_IDLE}, NULL};
static const struct wait_kind object_wait = {{"Object.wait", WAIT_IDLE}, NULL};
static const struct wait_kind sleeping = {{"Thread.sleep", WAIT_IDLE}, NULL};

/* The native methods in which a thread idles. The survey replaces those waits that have owners. */
static const struct {
    const char *prefix;
    const struct wait_kind *kind;
} idle_methods[] = {
    {"jdk.internal.misc.Unsafe.park", &parked},
    {"java.lang.Object.wait", &object_wait},
    {"java.lang.Thread.sleep", &sleeping},
};

static bool identify_futex(struct process *process G_GNUC_UNUSED, const struct futex_call *call,
                           const struct trace *trace, struct wait_object *object)
{
    const struct stack *innermost = NULL;

    for (size_t i = 0; !innermost && i < MIN(trace->depth, MAX_NAMING_FRAMES); i++)
        innermost = trace->frames[i].generated;
    if (call->value != 0 || !innermost || innermost->depth == 0 || !innermost->frames[0].function)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(idle_methods); i++) {
        if (g_str_has_prefix(innermost->frames[0].function, idle_methods[i].prefix))
            return identify_as(object, idle_methods[i].kind, call->word & ~7ULL);
    }
    return false;
}

const struct wait_family hotspot_family = {.identify_futex = identify_futex, .survey = survey};
