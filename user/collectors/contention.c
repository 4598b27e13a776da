/*
 * Contention on futexes: the kernel's exact totals for each word, and its samples of stacks.
 *
 * Some runtimes wait for many things on one word (see struct sampled_wait). Such a word is
 * "borrowed": its totals are set aside, and each sample adds its weight to what it waited for.
 */
#include "collectors/collector.h"
#include "collectors/processes.h"
#include "collectors/releases.h"
#include "collectors/samples.h"
#include "sources/bpf/chains.h"
#include "waits/family.h"

/* A stack that breaks off sooner may lack the frame that tells what kind of lock it waits on. */
#define NAMING_FRAMES  6
#define BORROWED_WORDS "borrowed words" /* a process's attachment */

/* NULL if the profile is full. */
static struct entry *entry_of(struct run *run, const struct word_key *word)
{
    return profile_entry(run->profile, &(struct profile_key){word->process, PROFILE_FUTEX,
                                                             .address = word->address});
}

/* The key of what the word was last waited on for, or NULL if it is not borrowed. */
static struct profile_key *borrower_of(struct process *process, uint64_t word)
{
    GHashTable *words = process ? g_datalist_get_data(&process->attachments, BORROWED_WORDS) : NULL;

    return words ? g_hash_table_lookup(words, (void *)word) : NULL;
}

static void return_word(struct process *process, uint64_t word)
{
    g_hash_table_remove(g_datalist_get_data(&process->attachments, BORROWED_WORDS), (void *)word);
}

/* Returns the entry of what is waited for, or NULL if the profile is full. */
static struct entry *borrow_word(struct run *run, struct process *process, uint64_t word,
                                 struct lock_identity identity, const char *sampled_as)
{
    GHashTable *words = g_datalist_get_data(&process->attachments, BORROWED_WORDS);
    name_t idle_name = name_new(sampled_as);

    if (!words) {
        words = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        g_datalist_set_data_full(&process->attachments, BORROWED_WORDS, words,
                                 (GDestroyNotify)g_hash_table_unref);
    }
    /* A program may wait for a new future a thousand times a second. */
    if (identity.type->class != WAIT_LOCK) {
        identity.address = 0;
        identity.name = idle_name;
    }
    identity.command = process->command;
    identity.certainty = CERTAINTY_FROM_STACK;

    /* Without an address, it is told from others of its type by its name. */
    uint64_t scope = (uint64_t)identity.type ^ (identity.address ? 0 : (uint64_t)identity.name);
    struct profile_key key = {process->id, PROFILE_ESTIMATE, scope, identity.address};
    struct entry *entry = profile_entry(run->profile, &key);

    g_hash_table_insert(words, (void *)word, g_memdup2(&key, sizeof key));
    if (entry)
        entry_identify(entry, &identity);
    name_unref(idle_name);
    return entry;
}

/* `trace` may be NULL. `home` is the word's address where its totals are kept. */
static void identify(const struct run *run, struct entry *entry, uint64_t home,
                     struct process *process, const struct futex_call *call,
                     const struct trace *trace)
{
    bool is_legible = trace && (!trace->truncated || trace->depth >= NAMING_FRAMES);
    enum certainty certainty = is_legible ? CERTAINTY_FROM_STACK : CERTAINTY_FROM_CALL;

    if (entry_identity(entry)->certainty >= certainty)
        return;

    struct wait_object object = families_identify_futex(&run->look, process, call, trace);
    struct lock_identity identity = {
        .type = &object.kind->type,
        .address = object.address - call->word + (home & ~WORD_IDLE),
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
    /* The lock as this process has it, if it is shared. */
    uint64_t address = lock->address - sample->wait.word.address + sample->wait.address;

    if (sample->released_by && sample->duration_ns >= FATAL_AFTER_NS / 2)
        tracker_note_release(run->tracker,
                             &(struct release){sample->header.tid, sample->released_by, address,
                                               sample->wait.start_ns,
                                               sample->wait.start_ns + sample->duration_ns});
}

/* Returns whether the sample's word is a borrowed one. */
static bool identify_sample(struct run *run, struct sampled_thread *thread,
                            const struct sample_record *sample, const struct futex_call *call,
                            const struct trace *trace, struct sampled_wait *wait)
{
    if (families_identify_sample(&run->look, thread, call, trace, wait))
        return true;
    if (!borrower_of(thread->process, sample->wait.address))
        return false;

    struct wait_object object = families_identify_futex(&run->look, thread->process, call, trace);

    *wait = (struct sampled_wait){object.kind, object.address, name_new(object.name),
                                  object.kind->type.name};
    return true;
}

/* A sample of a short wait stands for as many of them as make up its weight. */
static struct wait_totals estimate_totals(const struct sample_record *sample)
{
    struct wait_totals totals = {.wait_ns = sample->weight_ns, .max_wait_ns = sample->duration_ns};
    double waits = (double)sample->weight_ns / (double)MAX(sample->duration_ns, 1);

    totals.histogram[histogram_bucket(sample->duration_ns)] = (uint64_t)waits;
    totals.run_queue_ns = (uint64_t)(waits * (double)sample->run_queue_ns);
    return totals;
}

static void take_waiter(struct run *run, const struct sample_record *sample)
{
    struct word_key key = sample->wait.word;
    struct futex_call call = {sample->wait.address & ~WORD_IDLE, sample->wait.op,
                              sample->wait.value, sample->registers->value[REGISTER_SP]};
    struct sampled_thread thread = sample_thread(run, sample);
    g_autoptr(Trace) trace = sample_trace(run, sample);
    struct sampled_wait wait;
    struct entry *entry;

    if (identify_sample(run, &thread, sample, &call, trace, &wait)) {
        struct lock_identity identity = {
            .type = &wait.kind->type, .address = wait.address, .name = wait.name};
        struct wait_totals totals = estimate_totals(sample);

        entry = borrow_word(run, thread.process, sample->wait.address, identity, wait.sampled_as);
        if (entry)
            entry_settle(entry, &totals, 0);
        name_unref(identity.name);
    } else if ((entry = entry_of(run, &key))) {
        identify(run, entry, key.address, thread.process, &call, trace);
    }
    run->lost[LOSS_STACKS] += !entry;
    if (!entry)
        return;

    const struct stack *stack = trace_resolve(trace);

    profile_add_sample(run->profile, entry, BLAME_WAITER, stack, sample->weight_ns,
                       sample->duration_ns);
    stack_unref(stack);
    note_waiter(run, entry, sample);
}

static void take_holder(struct run *run, const struct sample_record *sample)
{
    struct word_key key = sample->wait.word;
    struct process *process = process_table_find(&run->look.processes, key.process);
    const struct profile_key *borrower = borrower_of(process, key.address);
    struct entry *entry = borrower ? profile_entry(run->profile, borrower) : entry_of(run, &key);
    const struct lock_identity *known = entry ? entry_identity(entry) : NULL;

    run->lost[LOSS_STACKS] += !entry;
    if (!entry || (known->certainty == CERTAINTY_FROM_STACK && known->type->class != WAIT_LOCK))
        return;

    const struct stack *stack = sample_stack(run, sample);

    if (borrower)
        releases_blame(run->profile, process, entry, sample, stack);
    else
        profile_add_sample(run->profile, entry, BLAME_HOLDER, stack, sample->weight_ns, 0);
    stack_unref(stack);
}

static bool take_record(void *run, const struct record_header *record)
{
    const struct sample_record *waiter = sample_with_role(record, SAMPLE_WAITER);
    const struct sample_record *holder = sample_with_role(record, SAMPLE_HOLDER);

    if (waiter)
        take_waiter(run, waiter);
    if (holder)
        take_holder(run, holder);
    return waiter || holder;
}

static void instruct_probes(struct run *run, struct process *process)
{
    struct source *source = run->look.source;
    struct chain_recipe recipe;
    struct address_range words;

    each_item (const struct wait_family, family, run->look.families) {
        if (family->find_chain_recipe && family->find_chain_recipe(process, &recipe))
            chains_set_recipe(run->capture, process->id, &recipe);
        if (family->find_retried_words && family->find_retried_words(process, &words))
            source->join_retries(source, process->id, words);
    }
}

static void follow_process(void *self, struct process *process, bool was_running G_GNUC_UNUSED)
{
    struct run *run = self;

    /* This comes with each new mapping, so once looks have the process, it is left to them. */
    if (!run->settings->once && !look_threads_of(&run->look, process->id.pid))
        instruct_probes(run, process);
}

static uint64_t follow_look(void *self, uint64_t interval_ns G_GNUC_UNUSED)
{
    struct run *run = self;

    if (run->settings->once)
        return NOT_DUE;
    each_value (const GPtrArray, threads, run->look.by_process)
        instruct_probes(run, ((struct thread *)threads->pdata[0])->process);
    return NOT_DUE;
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

    struct process *process = process_table_find(&run->look.processes, key->process);

    if (borrower_of(process, key->address)) {
        if (evicted) {
            return_word(process, key->address);
            processes_remember(run, process);
        }
        return;
    }

    struct entry *entry = entry_of(run, key);
    struct futex_call call = {key->address & ~WORD_IDLE, stats->op, stats->value, 0};
    uint64_t unblamed_ns =
        queue_between(stats->blamed_until, queue_waited(stats->queue, reader->at_ns));

    for (int i = 0; !entry && i < HISTOGRAM_BUCKETS; i++)
        run->lost[LOSS_LOCKS] += stats->totals.histogram[i];
    if (!entry)
        return;
    identify(run, entry, key->address, process, &call, NULL);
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

/* NULL if the profile is full. */
static struct entry *entry_of_open_wait(struct run *run, const struct thread *thread)
{
    const struct wait *wait = &thread->actor.wait;
    struct word_key key = {thread->state.wait.home, thread->state.wait.home_address};
    struct lock_identity identity = {wait->type, wait->address, .name = wait->name};

    if (wait->sampled_as)
        return borrow_word(run, thread->process, thread->state.wait.address, identity,
                           wait->sampled_as);
    return entry_of(run, &key);
}

/* The kernel has added the earlier sleeps of a retried wait to the totals, but not counted it. */
static uint64_t take_back_retries(const struct run *run, struct entry *entry,
                                  const struct thread *thread)
{
    uint64_t since_ns = MAX(thread->state.retrying_since_ns, run->started_ns);
    uint64_t slept_ns = thread->state.wait.start_ns - MIN(since_ns, thread->state.wait.start_ns);

    if (!thread->actor.wait.joins_retries || !thread->state.retrying_since_ns)
        return 0;
    entry_read_totals(entry, &(struct wait_totals){.wait_ns = -slept_ns}, 0);
    return slept_ns;
}

static void read_open_futex_wait(struct run *run, struct thread *thread, uint64_t at_ns)
{
    const struct timed_wait *open = &thread->state.wait;
    struct entry *entry = entry_of_open_wait(run, thread);
    struct futex_call call = {open->address & ~WORD_IDLE, open->op, open->value,
                              thread->state.registers.value[REGISTER_SP]};
    /* It may have been woken since the totals were frozen. */
    struct trace *trace = thread_waits_on(thread, call.word) ? thread->trace : NULL;

    run->lost[LOSS_LOCKS] += !entry;
    if (!entry)
        return;

    const struct stack *waiter = sample_resolve(&run->look, thread, trace);
    const struct stack *holder = trace ? sample_holder(&run->look, &thread->actor.wait) : NULL;

    identify(run, entry, open->home_address, thread->process, &call, trace);
    entry_read_open_wait(entry, at_ns - open->start_ns + take_back_retries(run, entry, thread),
                         waiter, holder);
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
    .follow_process = follow_process,
    .take_record = take_record,
    .follow_look = follow_look,
    .settle = settle,
    .read_totals = read_totals,
    .report = add_open_waits,
};
