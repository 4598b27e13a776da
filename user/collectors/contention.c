/* Contention on futexes: the kernel's exact totals for each word, and its samples of stacks. */
#include "collectors/collector.h"
#include "collectors/processes.h"
#include "collectors/samples.h"
#include "waits/family.h"

/* A stack that breaks off sooner may lack the frame that tells what kind of lock it waits on. */
#define NAMING_FRAMES 6

/* NULL if the profile is full. */
static struct entry *entry_of(struct run *run, const struct word_key *word)
{
    return profile_entry(run->profile, &(struct profile_key){word->process, PROFILE_FUTEX,
                                                             .address = word->address});
}

/* `trace` may be NULL. */
static void identify(const struct run *run, struct entry *entry, struct process *process,
                     const struct futex_call *call, const struct trace *trace)
{
    bool is_legible = trace && (!trace->truncated || trace->depth >= NAMING_FRAMES);
    enum certainty certainty = is_legible ? CERTAINTY_FROM_STACK : CERTAINTY_FROM_CALL;

    if (entry_identity(entry)->certainty >= certainty)
        return;

    struct wait_object object = families_identify_futex(&run->look, process, call, trace);
    struct lock_identity identity = {
        .type = &object.kind->type,
        .address = object.address,
        .name =
            name_new(object.name) ?: (process ? process_name_at(process, object.address) : NULL),
        .command = process ? process->command : NULL,
        .certainty = certainty,
    };

    entry_identify(entry, &identity);
    name_unref(identity.name);
}

static void add_event(struct run *run, const struct entry *entry, struct report_event event)
{
    const struct lock_identity *lock = entry_identity(entry);

    event.type = name_new(lock->type->name);
    event.name = name_ref(lock->name);
    event.address = lock->address;
    profile_add_event(run->profile, &event);
}

static void note_waiter(struct run *run, struct entry *entry, const struct sample_record *sample)
{
    const struct lock_identity *lock = entry_identity(entry);

    if (lock->type->class != WAIT_LOCK)
        return;
    add_event(run, entry,
              (struct report_event){
                  .start_ns = sample->wait.start_ns,
                  .duration_ns = sample->duration_ns,
                  .pid = sample->header.process.pid,
                  .tid = sample->header.tid,
                  .released_by = sample->released_by,
                  .thread = name_new(sample->name),
              });
    if (sample->released_by && sample->duration_ns >= FATAL_AFTER_NS / 2)
        tracker_note_release(run->tracker,
                             &(struct release){sample->header.tid, sample->released_by,
                                               lock->address, sample->wait.start_ns,
                                               sample->wait.start_ns + sample->duration_ns});
}

static void take_sample(struct run *run, const struct sample_record *sample)
{
    struct word_key key = {sample->header.process, sample->wait.address};
    struct entry *entry = entry_of(run, &key);
    const struct lock_identity *known = entry ? entry_identity(entry) : NULL;

    run->lost[LOSS_STACKS] += !entry;
    if (!entry || (sample->role == SAMPLE_HOLDER && known->certainty == CERTAINTY_FROM_STACK &&
                   known->type->class != WAIT_LOCK))
        return;

    struct process *process =
        process_table_get(&run->look.processes, key.process, sample->header.tid);
    g_autoptr(Trace) trace = sample_trace(run, sample);
    const struct stack *stack = trace_resolve(trace);

    profile_add_sample(run->profile, entry,
                       sample->role == SAMPLE_WAITER ? BLAME_WAITER : BLAME_HOLDER, stack,
                       sample->weight_ns, sample->duration_ns);
    stack_unref(stack);
    if (sample->role == SAMPLE_WAITER) {
        struct futex_call call = {key.address & ~WORD_IDLE, sample->wait.op, sample->wait.value,
                                  sample->registers.value[REGISTER_SP]};

        identify(run, entry, process, &call, trace);
        note_waiter(run, entry, sample);
    }
}

static bool take_record(void *run, const struct record_header *record)
{
    const struct sample_record *sample =
        sample_with_role(record, SAMPLE_WAITER) ?: sample_with_role(record, SAMPLE_HOLDER);

    if (sample)
        take_sample(run, sample);
    return sample;
}

struct word_reader {
    struct run *run;
    uint64_t at_ns;
    uint64_t ended_before_ns;
    bool is_crowded;
    bool for_report;
};

static bool is_finished(const struct word_key *key, const struct word_stats *stats, void *context)
{
    const struct word_reader *reader = context;
    const struct process *process = process_table_find(&reader->run->look.processes, key->process);

    if (process && process->ended_ns && process->ended_ns < reader->ended_before_ns)
        return true;
    return !reader->for_report && (reader->is_crowded || !process) &&
           queue_waiters(stats->queue) == 0;
}

static void read_word(const struct word_key *key, const struct word_stats *stats, bool evicted,
                      void *context)
{
    const struct word_reader *reader = context;
    struct run *run = reader->run;

    if (!evicted && !reader->for_report)
        return;

    struct entry *entry = entry_of(run, key);
    struct process *process = process_table_find(&run->look.processes, key->process);
    struct futex_call call = {key->address & ~WORD_IDLE, stats->op, stats->value, 0};
    uint64_t unblamed_ns =
        queue_between(stats->blamed_until, queue_waited(stats->queue, reader->at_ns));

    for (int i = 0; !entry && i < HISTOGRAM_BUCKETS; i++)
        run->lost[LOSS_LOCKS] += stats->totals.histogram[i];
    if (!entry)
        return;
    identify(run, entry, process, &call, NULL);
    if (evicted)
        entry_settle(entry, &stats->totals, unblamed_ns);
    else
        entry_read_totals(entry, &stats->totals, unblamed_ns);
    if (evicted && process)
        processes_remember(run, process);
}

/* Moves the totals of ended processes out of the kernel, and of others if room is short. */
static void settle(void *self, uint64_t ended_before_ns)
{
    struct run *run = self;
    struct word_reader reader = {run, now_ns(), ended_before_ns,
                                 capture_words_crowded(run->capture), false};

    if (ended_before_ns || reader.is_crowded)
        capture_read_words(run->capture, is_finished, read_word, &reader);
}

static void read_totals(void *self, uint64_t at_ns)
{
    struct run *run = self;
    struct word_reader reader = {run, at_ns, .for_report = true};

    capture_read_words(run->capture, is_finished, read_word, &reader);
}

static void read_open_futex_wait(struct run *run, struct thread *thread, uint64_t at_ns)
{
    const struct timed_wait *open = &thread->state.wait;
    struct word_key key = {thread->state.process, open->address};
    struct entry *entry = entry_of(run, &key);
    struct futex_call call = {key.address & ~WORD_IDLE, open->op, open->value,
                              thread->state.registers.value[REGISTER_SP]};
    /* It may have been woken since the totals were frozen. */
    const struct trace *trace = thread_waits_on(thread, call.word) ? thread->trace : NULL;

    run->lost[LOSS_LOCKS] += !entry;
    if (!entry)
        return;

    const struct stack *waiter = trace ? trace_resolve(trace) : NULL;
    const struct stack *holder = trace ? sample_holder(&run->look, &thread->actor.wait) : NULL;

    identify(run, entry, thread->process, &call, trace);
    entry_read_open_wait(entry, at_ns - open->start_ns, waiter, holder);
    run->lost[LOSS_TRUNCATED_STACKS] += waiter && waiter->truncated;
    stack_unref(waiter);
    stack_unref(holder);
}

static void add_open_waits(void *self, const struct window *window,
                           struct report *report G_GNUC_UNUSED)
{
    struct run *run = self;
    uint64_t at_ns = window->end_ns;
    bool has_traces = false;

    each_item (struct thread, thread, run->look.threads) {
        if (thread->state.wait.start_ns && !look_spares(&run->look, thread))
            look_explain(&run->look, thread);
        has_traces |= thread->state.wait.start_ns && thread->trace;
    }
    if (has_traces)
        look_verify_traces(&run->look);
    each_item (struct thread, thread, run->look.threads) {
        if (thread->state.wait.start_ns && thread->state.wait.start_ns < at_ns)
            read_open_futex_wait(run, thread, at_ns);
    }
}

const struct collector contention_collector = {
    .take_record = take_record,
    .settle = settle,
    .read_totals = read_totals,
    .report = add_open_waits,
};
