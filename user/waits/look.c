#include "waits/look.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "futex_ops.h"
#include "sources/procfs/peers.h"
#include "util/notes.h"
#include "waits/crowds.h"
#include "waits/deep.h"
#include "waits/siblings.h"
#include "waits/timers.h"

#define MAX_GUESTS        256
#define GUEST_STAY_NS     (2 * NS_PER_S)
#define FRESH_TRACE_TRIES 10
#define RUNNER_TIMEOUT_MS 20

/* futex_waitv, and the futex2 calls that wait. */
#define SYSCALL_FUTEX_WAITV 449
#define SYSCALL_FUTEX_WAIT  455

static void forget_sleep(struct sighting *sighting)
{
    g_clear_pointer(&sighting->trace, trace_destroy);
    sighting->object = (struct wait_object){0};
    sighting->explained = false;
    wait_clear(&sighting->thread.wait);
}

static void destroy_sighting(void *data)
{
    struct sighting *sighting = data;

    forget_sleep(sighting);
    name_unref(sighting->thread.name);
    name_unref(sighting->thread.command);
    g_free(sighting);
}

void look_init(struct look *look, struct capture *capture, struct process_table *processes,
               GPtrArray *notes, uint64_t patience_ns)
{
    *look = (struct look){
        .capture = capture,
        .processes = processes,
        .notes = notes,
        .patience_ns = patience_ns,
        .threads = g_ptr_array_new(),
        .by_tid = g_hash_table_new_full(NULL, NULL, NULL, destroy_sighting),
        .by_process = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
        .guests = g_hash_table_new(NULL, NULL),
        .crowds = crowds_create(),
        .siblings = siblings_create(),
        .answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .peers = peers_create(),
    };
}

void look_deinit(struct look *look)
{
    g_ptr_array_unref(look->threads);
    g_hash_table_unref(look->by_process);
    g_hash_table_unref(look->by_tid);
    g_hash_table_unref(look->guests);
    g_hash_table_unref(look->crowds);
    g_hash_table_unref(look->siblings);
    g_hash_table_unref(look->answers);
    g_clear_pointer(&look->held_locks, g_array_unref);
    peers_destroy(look->peers);
}

struct sighting *look_thread(const struct look *look, int tid)
{
    return g_hash_table_lookup(look->by_tid, GINT_TO_POINTER(tid));
}

const GPtrArray *look_threads_of(const struct look *look, int pid)
{
    return g_hash_table_lookup(look->by_process, GINT_TO_POINTER(pid));
}

struct sighting *look_sibling(const struct look *look, const struct sighting *of,
                              uint32_t inner_tid)
{
    return siblings_find(look, of, SIBLING_INNER_TID, inner_tid);
}

int look_remember(struct look *look, const char *question, int (*find)(void *context),
                  void *context)
{
    void *answer;

    if (!g_hash_table_lookup_extended(look->answers, question, NULL, &answer)) {
        answer = GINT_TO_POINTER(find(context));
        g_hash_table_insert(look->answers, g_strdup(question), answer);
    }
    return GPOINTER_TO_INT(answer);
}

void look_invite(struct look *look, int pid)
{
    const GPtrArray *threads = look_threads_of(look, pid);

    if (pid == getpid() || (threads && ((struct thread *)threads->pdata[0])->is_target))
        return;
    if (!g_hash_table_contains(look->guests, GINT_TO_POINTER(pid))) {
        if (g_hash_table_size(look->guests) >= MAX_GUESTS) {
            notes_add(look->notes,
                      "Waits lead to more than %d processes outside the target; the "
                      "rest were not looked at.",
                      MAX_GUESTS);
            return;
        }
        capture_set_guest(look->capture, pid, true);
        look->expects_guests = true;
    }
    g_hash_table_insert(look->guests, GINT_TO_POINTER(pid), (void *)look->now_ns);
}

static gboolean has_overstayed(void *pid, void *invited_ns, void *context)
{
    struct look *look = context;
    bool overstayed = look->now_ns - (uint64_t)invited_ns > GUEST_STAY_NS;

    if (overstayed)
        capture_set_guest(look->capture, GPOINTER_TO_INT(pid), false);
    return overstayed;
}

uint64_t sighting_argument(const struct sighting *sighting, int index)
{
    return sighting->record.registers.value[syscall_argument_register(index)];
}

bool sighting_waits_on(const struct sighting *sighting, uint64_t word)
{
    return sighting->record.syscall == SYS_futex && sighting_argument(sighting, 0) == word &&
           futex_op_waits(sighting_argument(sighting, 1));
}

static struct trace *unwind_sleeper(struct process *process, const struct thread_record *record)
{
    /* No records tell us what a process outside the target maps. */
    if (!process->is_target)
        process_read_maps(process);
    return trace_of_sleeper(process, &record->registers, NULL);
}

const struct trace *look_trace(struct sighting *sighting)
{
    if (!sighting->trace && sighting->record.state != RUN_STATE_RUNNING &&
        !(sighting->record.flags & THREAD_32_BIT))
        sighting->trace = unwind_sleeper(sighting->process, &sighting->record);
    return sighting->trace;
}

static bool look_again(struct look *look, int tid, struct thread_record *record)
{
    g_autoptr(GArray) records = capture_look(look->capture, tid);

    if (records->len == 1)
        *record = g_array_index(records, struct thread_record, 0);
    return records->len == 1 && record->state != RUN_STATE_EXITED;
}

static bool slept_through(const struct thread_record *before, const struct thread_record *after)
{
    return before->state != RUN_STATE_RUNNING && before->state == after->state &&
           before->switches == after->switches &&
           process_key(before->process) == process_key(after->process);
}

void look_verify_traces(struct look *look)
{
    g_autoptr(GArray) records = capture_look(look->capture, 0);
    g_autoptr(GHashTable) slept = g_hash_table_new(NULL, NULL);

    each_element (const struct thread_record, record, records) {
        struct sighting *sighting = look_thread(look, record->tid);

        if (sighting && slept_through(&sighting->record, record))
            g_hash_table_add(slept, sighting);
    }
    each_item (struct sighting, sighting, look->threads) {
        if (!g_hash_table_contains(slept, sighting))
            g_clear_pointer(&sighting->trace, trace_destroy);
    }
}

static bool has_registers(const struct thread_record *record)
{
    return record->state != RUN_STATE_RUNNING || record->flags & THREAD_PREEMPTED;
}

struct trace *look_fresh_trace(struct look *look, struct sighting *sighting)
{
    struct thread_record record = sighting->record;
    struct stack_copy copy;

    for (int i = 0; i < FRESH_TRACE_TRIES; i++) {
        struct thread_record before = record;
        g_autoptr(Trace) trace = NULL;

        if (has_registers(&record)) {
            trace = unwind_sleeper(sighting->process, &record);
        } else if (stack_copy_of_runner(&copy, sighting->thread.tid, RUNNER_TIMEOUT_MS)) {
            trace = trace_unwind(sighting->process, &copy, NULL);
            stack_copy_clear(&copy);
            return g_steal_pointer(&trace);
        }
        if (!look_again(look, sighting->thread.tid, &record))
            break;
        if (has_registers(&before) && has_registers(&record) &&
            before.switches == record.switches &&
            process_key(before.process) == process_key(record.process))
            return g_steal_pointer(&trace);
    }
    return NULL;
}

/* Since when nothing but signals has woken the thread, or 0. */
static uint64_t interrupted_since(const struct thread_record *record)
{
    /* Where the futex tracepoints are on, they see whether a handler ended the wait. */
    return record->interrupted_since_ns
               ? MAX(record->interrupted_since_ns, record->retrying_since_ns)
               : 0;
}

uint64_t look_time_waited(const struct look *look, const struct sighting *sighting)
{
    uint64_t since_ns =
        MIN(sighting->still_since_ns, sighting->record.retrying_since_ns ?: UINT64_MAX);

    since_ns = MIN(since_ns, interrupted_since(&sighting->record) ?: UINT64_MAX);

    return look->now_ns - MIN(since_ns, look->now_ns);
}

/* The freezer took the thread off the word's queue, so a wake-up since then shows only here. */
static bool would_sleep_again(const struct sighting *sighting, const struct futex_call *call)
{
    uint32_t value;

    return futex_op_locks(call->op) ||
           (process_read(sighting->process, call->word, &value, sizeof value) &&
            value == call->value);
}

static void explain_futex(struct look *look, struct sighting *sighting)
{
    struct wait *wait = &sighting->thread.wait;
    struct futex_call call = {
        .word = sighting_argument(sighting, 0),
        .op = sighting_argument(sighting, 1),
        .value = sighting_argument(sighting, 2),
        .stack_pointer = sighting->record.registers.value[REGISTER_SP],
    };

    if (!futex_op_waits(call.op) ||
        (sighting->record.state == RUN_STATE_FROZEN && !would_sleep_again(sighting, &call)))
        return;
    if (!sighting->object.kind)
        sighting->object = families_identify_futex(sighting->process, &call, look_trace(sighting));

    const struct wait_kind *kind = sighting->object.kind;

    wait_begin(wait, &kind->type, (uint64_t)process_key(sighting->process->id),
               sighting->object.address);
    wait->name =
        name_new(sighting->object.name) ?: process_name_at(sighting->process, wait->address);
    wait->timed = sighting_argument(sighting, 3) != 0;
    wait->waited_ns = look_time_waited(look, sighting);
    if (kind->find_holders)
        crowds_find_holders(look, sighting);
}

void look_explain(struct look *look, struct sighting *sighting)
{
    struct wait *wait = &sighting->thread.wait;
    int syscall = sighting->record.syscall;

    if (sighting->explained)
        return;
    sighting->explained = true;
    if (syscall == SYS_futex)
        explain_futex(look, sighting);
    else if (syscall == SYSCALL_FUTEX_WAITV || syscall == SYSCALL_FUTEX_WAIT)
        notes_add(look->notes,
                  "%s (pid %d) waits in futex_waitv or futex_wait, which lockbpf "
                  "does not read.",
                  sighting->thread.command, sighting->thread.pid);
    else if (syscall != NO_SYSCALL)
        families_explain_syscall(look, sighting);
    if (!wait->type)
        return;
    timers_bound_wait(look, sighting);
    if (!wait->text)
        wait_write_text(wait, sighting->thread.tid, NULL);
}

static void see_process(struct look *look, struct sighting *sighting)
{
    const struct thread_record *record = &sighting->record;
    void *pid = GINT_TO_POINTER(record->process.pid);
    struct process *process = process_table_get(look->processes, record->process, record->tid);
    GPtrArray *threads = g_hash_table_lookup(look->by_process, pid);

    if (!threads) {
        threads = g_ptr_array_new();
        g_hash_table_insert(look->by_process, pid, threads);
        process_see(process, record, look->now_ns);
    }
    g_ptr_array_add(threads, sighting);
    sighting->process = process;
    if (sighting->thread.command != process->command) {
        name_unref(sighting->thread.command);
        sighting->thread.command = name_ref(process->command);
    }
}

/* A sleeper's holders may change under it. An idle one has none, except under --deep. */
static bool could_change(const struct look *look, const struct wait *wait)
{
    return !wait->type || wait->type->class != WAIT_IDLE || wait->holders->len > 0 ||
           look->held_locks;
}

static enum suspension suspension_of(const struct thread_record *record)
{
    if (record->state == RUN_STATE_STOPPED)
        return SUSPENSION_STOPPED;
    return record->state == RUN_STATE_FROZEN ? SUSPENSION_FROZEN : SUSPENSION_NONE;
}

/* A suspect that has run may only have taken a signal, and a ticking timer sends them. */
static void follow_progress(struct look *look, struct sighting *sighting,
                            const struct thread_record *record)
{
    bool has_run = !slept_through(&sighting->record, record);
    bool was_only_interrupted = interrupted_since(record) != 0 &&
                                interrupted_since(record) == interrupted_since(&sighting->record);

    if ((has_run && sighting->thread.is_suspect) || record->flags & THREAD_TIMER_TICKING)
        capture_watch_signals(look->capture);
    look->has_ticking_timers |= record->flags & THREAD_TIMER_TICKING;
    if (has_run && !was_only_interrupted)
        sighting->thread.is_suspect = false;
    sighting->thread.progress = interrupted_since(record) ?: record->switches;
}

static void see_thread(struct look *look, const struct thread_record *record)
{
    struct sighting *sighting = look_thread(look, record->tid);

    if (!sighting) {
        sighting = g_new0(struct sighting, 1);
        g_hash_table_insert(look->by_tid, GINT_TO_POINTER(record->tid), sighting);
    } else if (sighting->seen_ns == look->now_ns) {
        return; /* the iterator may repeat a thread when it resumes */
    }
    follow_progress(look, sighting, record);
    if (!slept_through(&sighting->record, record)) {
        forget_sleep(sighting);
        sighting->still_since_ns = look->now_ns - record->asleep_ns;
    } else if (could_change(look, &sighting->thread.wait)) {
        sighting->explained = false;
        wait_clear(&sighting->thread.wait);
    }
    if (g_strcmp0(sighting->thread.name, record->name) != 0)
        name_set(&sighting->thread.name, record->name);
    sighting->record = *record;
    sighting->seen_ns = look->now_ns;
    sighting->thread.pid = record->process.pid;
    sighting->thread.tid = record->tid;
    sighting->thread.suspension = suspension_of(record);
    sighting->thread.is_target = record->flags & THREAD_TARGET;
    sighting->thread.wait.waited_ns = look_time_waited(look, sighting);
    look->target_threads += sighting->thread.is_target;
    g_ptr_array_add(look->threads, sighting);
    see_process(look, sighting);
}

static gboolean was_not_seen(void *tid G_GNUC_UNUSED, void *sighting, void *look)
{
    return ((struct sighting *)sighting)->seen_ns != ((struct look *)look)->now_ns;
}

bool look_spares(const struct look *look, const struct sighting *sighting)
{
    /* glibc parks the thread that closes a priority-inheritance cycle on a word of its stack. */
    bool is_on_stack =
        sighting_argument(sighting, 0) - sighting->record.registers.value[REGISTER_SP] < PAGE_BYTES;

    return look->spares_idle && sighting->record.syscall == SYS_futex && !is_on_stack &&
           (sighting_argument(sighting, 1) & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
           (uint32_t)sighting_argument(sighting, 2) == 0;
}

/* Pools of threads that poll a condition variable would cost a stack each at every look. */
static bool deserves_explaining(const struct look *look, const struct sighting *sighting)
{
    bool polls_idly = (uint32_t)sighting_argument(sighting, 2) == 0 &&
                      !futex_op_locks(sighting_argument(sighting, 1)) &&
                      sighting_argument(sighting, 3) != 0;

    return sighting->record.syscall != SYS_futex ||
           (!polls_idly && !look_spares(look, sighting) &&
            look_time_waited(look, sighting) >= look->patience_ns);
}

void look_update(struct look *look, const GArray *records, uint64_t taken_ns)
{
    look->now_ns = taken_ns;
    look->target_threads = 0;
    look->process_holders = 0;
    look->expects_guests = false;
    look->has_ticking_timers = false;
    g_ptr_array_set_size(look->threads, 0);
    g_hash_table_remove_all(look->by_process);
    g_hash_table_remove_all(look->crowds);
    g_hash_table_remove_all(look->siblings);
    g_hash_table_remove_all(look->answers);
    each_element (const struct thread_record, record, records) {
        if (record->state != RUN_STATE_EXITED)
            see_thread(look, record);
    }
    g_hash_table_foreach_remove(look->by_tid, was_not_seen, look);
    deep_read_held_locks(look);
    each_item (struct sighting, sighting, look->threads) {
        if (deserves_explaining(look, sighting))
            look_explain(look, sighting);
    }
    each_value (const GPtrArray, threads, look->by_process)
        families_survey(look, threads);
    g_hash_table_foreach_remove(look->guests, has_overstayed, look);
}

uint64_t look_time_to_ripen(const struct look *look, uint64_t age_ns)
{
    uint64_t soonest_ns = 0;

    each_item (const struct sighting, sighting, look->threads) {
        const struct wait *wait = &sighting->thread.wait;
        uint64_t left_ns = age_ns - MIN(wait->waited_ns, age_ns);

        bool waits_for_lock = wait->type && wait->type->class == WAIT_LOCK && !wait->timed;
        /* If a signal has woken it, it is about to go back to its wait. */
        bool is_waking = sighting->record.state == RUN_STATE_RUNNING &&
                         sighting->record.futex_word && sighting_argument(sighting, 2) != 0 &&
                         sighting_argument(sighting, 3) == 0;

        if ((waits_for_lock || is_waking) && left_ns > 0)
            soonest_ns = soonest_ns ? MIN(soonest_ns, left_ns) : left_ns;
    }
    return soonest_ns;
}
