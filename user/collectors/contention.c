#include "session/internal.h"
#include "waits/family.h"

/* A stack that breaks off sooner may lack the frame that tells what kind of lock it waits on. */
#define NAMING_FRAMES 6

/* A wait that no probe measures, from the first look that saw it to the last. */
struct looked_wait {
    struct word_key key;
    uint64_t progress;
    uint64_t start_ns;
    uint64_t seen_ns;
    const struct stack *waiter;
    const struct stack *holder;
};

static void destroy_looked_wait(void *data)
{
    struct looked_wait *wait = data;

    stack_unref(wait->waiter);
    stack_unref(wait->holder);
    g_free(wait);
}

void contention_init(struct session *session)
{
    session->profile = profile_create();
    session->looked_waits = g_hash_table_new_full(NULL, NULL, NULL, destroy_looked_wait);
}

/* `trace` may be NULL. */
static void identify(struct word *word, struct process *process, const struct futex_call *call,
                     const struct trace *trace)
{
    bool is_legible = trace && (!trace->truncated || trace->depth >= NAMING_FRAMES);
    enum certainty certainty = is_legible ? CERTAINTY_FROM_STACK : CERTAINTY_FROM_CALL;

    if (word_identity(word)->certainty >= certainty)
        return;

    struct wait_object object = families_identify_futex(process, call, trace);
    struct lock_identity identity = {
        .type = &object.kind->type,
        .address = object.address,
        .name =
            name_new(object.name) ?: (process ? process_name_at(process, object.address) : NULL),
        .command = process ? process->command : NULL,
        .certainty = certainty,
    };

    word_identify(word, &identity);
    name_unref(identity.name);
}

static void add_event(struct session *session, const struct word *word, struct report_event event)
{
    const struct lock_identity *lock = word_identity(word);

    event.type = name_new(lock->type->name);
    event.name = name_ref(lock->name);
    event.address = lock->address;
    profile_add_event(session->profile, &event);
}

static void note_waiter(struct session *session, struct word *word,
                        const struct sample_record *sample)
{
    const struct lock_identity *lock = word_identity(word);

    if (lock->type->class != WAIT_LOCK)
        return;
    add_event(session, word,
              (struct report_event){
                  .start_ns = sample->wait.start_ns,
                  .duration_ns = sample->duration_ns,
                  .pid = sample->header.process.pid,
                  .tid = sample->header.tid,
                  .released_by = sample->released_by,
                  .thread = name_new(sample->name),
              });
    if (sample->released_by && sample->duration_ns >= FATAL_AFTER_NS / 2)
        tracker_note_release(session->tracker,
                             &(struct release){sample->header.tid, sample->released_by,
                                               lock->address, sample->wait.start_ns,
                                               sample->wait.start_ns + sample->duration_ns});
}

const struct stack *contention_stack_of(struct session *session, const struct sample_record *sample)
{
    g_autoptr(Trace) trace = trace_of_sample(
        process_table_get(&session->processes, sample->header.process, sample->header.tid), sample);

    return trace_resolve(trace);
}

void contention_add_wait(struct session *session, struct word *word,
                         const struct sample_record *sample, const char *type, name_t name)
{
    const struct stack *stack = contention_stack_of(session, sample);

    if (word)
        profile_add_sample(session->profile, word, SAMPLE_WAITER, stack, sample->weight_ns,
                           sample->duration_ns);
    stack_unref(stack);
    profile_add_event(session->profile, &(struct report_event){
                                            .start_ns = sample->wait.start_ns,
                                            .duration_ns = sample->duration_ns,
                                            .pid = sample->header.process.pid,
                                            .tid = sample->header.tid,
                                            .thread = name_new(sample->name),
                                            .type = name_new(type),
                                            .name = name,
                                        });
}

void contention_take_sample(struct session *session, const struct sample_record *sample)
{
    struct word_key key = {sample->header.process, sample->wait.address};
    struct word *word = profile_word(session->profile, &key);
    const struct lock_identity *known = word ? word_identity(word) : NULL;

    session->lost[LOSS_STACKS] += !word;
    if (!word || (sample->role == SAMPLE_HOLDER && known->certainty == CERTAINTY_FROM_STACK &&
                  known->type->class != WAIT_LOCK))
        return;

    struct process *process =
        process_table_get(&session->processes, key.process, sample->header.tid);
    g_autoptr(Trace) trace = trace_of_sample(process, sample);
    const struct stack *stack = trace_resolve(trace);

    profile_add_sample(session->profile, word, sample->role, stack, sample->weight_ns,
                       sample->duration_ns);
    stack_unref(stack);
    if (sample->role == SAMPLE_WAITER) {
        struct futex_call call = {key.address & ~WORD_IDLE, sample->wait.op, sample->wait.value,
                                  sample->registers.value[REGISTER_SP]};

        identify(word, process, &call, trace);
        note_waiter(session, word, sample);
    }
}

struct word_reader {
    struct session *session;
    uint64_t at_ns;
    uint64_t ended_before_ns;
    bool is_crowded;
    bool for_report;
};

static bool is_finished(const struct word_key *key, const struct word_stats *stats, void *context)
{
    const struct word_reader *reader = context;
    const struct process *process = process_table_find(&reader->session->processes, key->process);

    if (process && process->ended_ns && process->ended_ns < reader->ended_before_ns)
        return true;
    return !reader->for_report && (reader->is_crowded || !process) &&
           queue_waiters(stats->queue) == 0;
}

static void read_word(const struct word_key *key, const struct word_stats *stats, bool evicted,
                      void *context)
{
    const struct word_reader *reader = context;
    struct session *session = reader->session;

    if (!evicted && !reader->for_report)
        return;

    struct word *word = profile_word(session->profile, key);
    struct process *process = process_table_find(&session->processes, key->process);
    struct futex_call call = {key->address & ~WORD_IDLE, stats->op, stats->value, 0};
    uint64_t unblamed_ns =
        queue_between(stats->blamed_until, queue_waited(stats->queue, reader->at_ns));

    for (int i = 0; !word && i < HISTOGRAM_BUCKETS; i++)
        session->lost[LOSS_LOCKS] += stats->totals.histogram[i];
    if (!word)
        return;
    identify(word, process, &call, NULL);
    if (evicted)
        word_settle(word, &stats->totals, unblamed_ns);
    else
        word_read_totals(word, &stats->totals, unblamed_ns);
    if (evicted && process)
        reporting_remember(session, process);
}

void contention_settle(struct session *session, uint64_t ended_before_ns)
{
    struct word_reader reader = {session, now_ns(), ended_before_ns,
                                 capture_words_crowded(session->capture), false};

    capture_read_words(session->capture, is_finished, read_word, &reader);
}

void contention_read_totals(struct session *session, uint64_t at_ns)
{
    struct word_reader reader = {session, at_ns, .for_report = true};

    capture_read_words(session->capture, is_finished, read_word, &reader);
}

/* The stack of the wait's only holder, as it is now, or NULL. */
static const struct stack *holder_stack(struct look *look, const struct wait *wait)
{
    struct sighting *holder =
        wait->type && wait->type->class == WAIT_LOCK && wait->holders->len == 1
            ? look_thread(look, g_array_index(wait->holders, struct holder, 0).tid)
            : NULL;

    if (!holder)
        return NULL;
    if (!holder->trace)
        holder->trace = look_fresh_trace(look, holder);
    return holder->trace ? trace_resolve(holder->trace) : NULL;
}

static void read_open_futex_wait(struct session *session, struct sighting *sighting, uint64_t at_ns)
{
    const struct futex_wait *open = &sighting->record.wait;
    struct word_key key = {sighting->record.process, open->address};
    struct word *word = profile_word(session->profile, &key);
    struct futex_call call = {key.address & ~WORD_IDLE, open->op, open->value,
                              sighting->record.registers.value[REGISTER_SP]};
    /* It may have been woken since the totals were frozen. */
    const struct trace *trace = sighting_waits_on(sighting, call.word) ? sighting->trace : NULL;

    session->lost[LOSS_LOCKS] += !word;
    if (!word)
        return;

    const struct stack *waiter = trace ? trace_resolve(trace) : NULL;
    const struct stack *holder =
        trace ? holder_stack(&session->look, &sighting->thread.wait) : NULL;

    identify(word, sighting->process, &call, trace);
    word_read_open_wait(word, at_ns - open->start_ns, waiter, holder);
    session->lost[LOSS_TRUNCATED_STACKS] += waiter && waiter->truncated;
    stack_unref(waiter);
    stack_unref(holder);
}

void contention_read_open_waits(struct session *session, uint64_t at_ns)
{
    bool has_traces = false;

    each_item (struct sighting, sighting, session->look.threads) {
        if (sighting->record.wait.start_ns && !look_spares(&session->look, sighting))
            look_explain(&session->look, sighting);
        has_traces |= sighting->record.wait.start_ns && sighting->trace;
    }
    if (has_traces)
        look_verify_traces(&session->look);
    each_item (struct sighting, sighting, session->look.threads) {
        if (sighting->record.wait.start_ns && sighting->record.wait.start_ns < at_ns)
            read_open_futex_wait(session, sighting, at_ns);
    }
    each_value (const struct looked_wait, wait, session->looked_waits) {
        struct word *word = profile_word(session->profile, &wait->key);
        uint64_t duration_ns = at_ns - MIN(wait->start_ns, at_ns);

        if (!word)
            continue;
        word_read_totals(word, &(struct wait_totals){0}, duration_ns);
        word_read_open_wait(word, duration_ns, wait->waiter, wait->holder);
    }
}

static struct looked_wait *open_looked_wait(struct session *session, struct sighting *sighting,
                                            uint64_t interval_ns)
{
    const struct wait *wait = &sighting->thread.wait;
    struct looked_wait *looked = g_new0(struct looked_wait, 1);
    g_autoptr(Trace) trace = look_fresh_trace(&session->look, sighting);

    /* The high bit keeps the key apart from every futex word's. */
    looked->key = (struct word_key){sighting->record.process,
                                    1ULL << 63 | (wait->scope << 40 ^ wait->address)};
    looked->progress = sighting->thread.progress;
    /* A short wait that a look catches stands for those that fall between looks. */
    looked->start_ns =
        MAX(session->look.now_ns - MAX(wait->waited_ns, interval_ns / 2), session->started_ns);
    looked->waiter = trace ? trace_resolve(trace) : NULL;

    struct word *word = profile_word(session->profile, &looked->key);

    if (word)
        word_identify(word,
                      &(struct lock_identity){wait->type, wait->address, wait->name,
                                              sighting->thread.command, CERTAINTY_FROM_STACK});
    g_hash_table_insert(session->looked_waits, GINT_TO_POINTER(sighting->thread.tid), looked);
    return looked;
}

static gboolean close_if_over(void *tid, void *value, void *context)
{
    struct session *session = context;
    const struct looked_wait *wait = value;
    const struct sighting *sighting = look_thread(&session->look, GPOINTER_TO_INT(tid));

    if (sighting && sighting->thread.wait.measured_by_looks &&
        sighting->thread.progress == wait->progress)
        return false;

    struct word *word = profile_word(session->profile, &wait->key);
    uint64_t end_ns = wait->seen_ns + (session->look.now_ns - wait->seen_ns) / 2;
    uint64_t duration_ns = end_ns - MIN(wait->start_ns, end_ns);

    session->lost[LOSS_LOCKS] += !word;
    if (word)
        word_settle_wait(word, duration_ns, wait->holder);
    if (word && wait->waiter)
        profile_add_sample(session->profile, word, SAMPLE_WAITER, wait->waiter, duration_ns, 0);
    if (word && wait->holder)
        profile_add_sample(session->profile, word, SAMPLE_HOLDER, wait->holder, duration_ns, 0);
    return true;
}

/* Each waiter that a look finds blames the holder for the time since the look before. */
static void blame_holder(struct session *session, const struct sighting *waiter,
                         uint64_t interval_ns)
{
    struct word_key key = {waiter->record.process, waiter->record.wait.address};
    struct word *word = key.address ? profile_word(session->profile, &key) : NULL;
    const struct stack *holder = word ? holder_stack(&session->look, &waiter->thread.wait) : NULL;

    if (holder)
        profile_add_seen_holder(session->profile, word, holder, interval_ns);
    stack_unref(holder);
}

void contention_follow_look(struct session *session, uint64_t interval_ns)
{
    g_hash_table_foreach_remove(session->looked_waits, close_if_over, session);
    each_item (struct sighting, sighting, session->look.threads) {
        if (sighting->thread.wait.blamed_by_looks)
            blame_holder(session, sighting, interval_ns);
        if (!sighting->thread.wait.measured_by_looks || !sighting->thread.is_target)
            continue;

        struct looked_wait *wait =
            g_hash_table_lookup(session->looked_waits, GINT_TO_POINTER(sighting->thread.tid))
                ?: open_looked_wait(session, sighting, interval_ns);

        wait->seen_ns = session->look.now_ns;
        wait->holder = wait->holder ?: holder_stack(&session->look, &sighting->thread.wait);
    }
}
