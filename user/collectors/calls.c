#include "collectors/calls.h"

#include "runtimes/cuda/cuda.h"
#include "session/internal.h"
#include "sources/bpf/calls.h"
#include "util/notes.h"

struct sums {
    int64_t count;
    int64_t time_ns;
    int64_t untimed;
};

/* One function in one process. */
struct tally {
    struct word_key key;
    struct sums settled; /* less what earlier reports covered */
    struct sums reading; /* for the next report only */
};

GHashTable *calls_create(void)
{
    return g_hash_table_new_full(word_key_hash, word_key_equal, g_free, NULL);
}

static struct tally *tally_for(struct session *session, const struct word_key *key)
{
    struct tally *tally = g_hash_table_lookup(session->calls, key);

    if (!tally) {
        tally = g_new0(struct tally, 1);
        tally->key = *key;
        g_hash_table_add(session->calls, tally);
    }
    return tally;
}

static name_t function_of(const struct word_key *key)
{
    return cuda_function_name((int)key->address);
}

/* NULL if the profile is full. */
static struct word *word_for(struct session *session, const struct word_key *key)
{
    const struct process *process = process_table_find(&session->processes, key->process);
    struct word *word = profile_word(session->profile, key);
    name_t name = function_of(key);

    session->lost[LOSS_LOCKS] += !word;
    if (word)
        word_identify(word, &(struct lock_identity){&cuda_call_type, 0, name,
                                                    process ? process->command : NULL,
                                                    CERTAINTY_FROM_STACK});
    name_unref(name);
    return word;
}

void calls_take_sample(struct session *session, const struct sample_record *sample)
{
    struct word_key key = {sample->header.process, sample->wait.address};

    contention_add_wait(session, word_for(session, &key), sample, cuda_call_type.name,
                        function_of(&key));
}

static void add_stats(struct sums *sums, const struct call_stats *stats)
{
    sums->count += stats->count;
    sums->time_ns += stats->time_ns;
    sums->untimed += stats->untimed;
}

/* An entry that names no function is counted as lost, and removed. */
static bool is_damaged(struct session *session, const struct word_key *key)
{
    bool damaged = !cuda_function_exists(key->address);

    session->lost[LOSS_DAMAGED_RECORDS] += damaged;
    return damaged;
}

struct settlement {
    struct session *session;
    uint64_t ended_before_ns;
};

static bool settle_if_ended(const struct word_key *key, const struct call_stats *stats,
                            void *context)
{
    const struct settlement *settlement = context;
    struct session *session = settlement->session;
    const struct process *process = process_table_find(&session->processes, key->process);

    if (is_damaged(session, key))
        return true;
    if (!process || !process->ended_ns || process->ended_ns >= settlement->ended_before_ns)
        return false;

    struct word *word = word_for(session, key);

    if (word)
        word_settle(word, &stats->own, 0);
    add_stats(&tally_for(session, key)->settled, stats);
    reporting_remember(session, process);
    return true;
}

void calls_settle(struct session *session, uint64_t ended_before_ns)
{
    capture_read_calls(session->capture, settle_if_ended,
                       &(struct settlement){session, ended_before_ns});
}

static bool read_stats(const struct word_key *key, const struct call_stats *stats, void *session)
{
    if (is_damaged(session, key))
        return true;

    struct word *word = word_for(session, key);

    if (word)
        word_read_totals(word, &stats->own, 0);
    add_stats(&tally_for(session, key)->reading, stats);
    return false;
}

void calls_read_totals(struct session *session)
{
    capture_read_calls(session->capture, read_stats, session);
}

static void read_open_call(struct session *session, struct sighting *sighting, uint64_t at_ns)
{
    const struct open_call *call = &sighting->record.calls.innermost;
    uint64_t futex_ns = at_ns - MIN(sighting->record.wait.start_ns ?: at_ns, at_ns);
    uint64_t duration_ns = at_ns - call->start_ns;
    struct word_key key = {sighting->record.process, call->function};
    g_autoptr(Trace) trace = look_fresh_trace(&session->look, sighting);

    if (!trace || !cuda_trace_has_call(trace, call))
        return;

    struct word *word = word_for(session, &key);
    const struct stack *stack = trace_resolve(trace);

    tally_for(session, &key)->reading.time_ns += duration_ns;
    if (word)
        word_read_open_wait(word, duration_ns - MIN(call->excluded_ns + futex_ns, duration_ns),
                            stack, NULL);
    stack_unref(stack);
}

void calls_read_open(struct session *session, uint64_t at_ns)
{
    each_item (struct sighting, sighting, session->look.threads) {
        const struct open_call *call = &sighting->record.calls.innermost;

        if (!cuda_call_is_open(call))
            continue;

        uint64_t since_ns = sighting->process->probed_since_ns[call->account];

        /* With its probes off, the stack may show a later call from the same place. */
        if (call->start_ns < at_ns && since_ns && since_ns <= call->start_ns)
            read_open_call(session, sighting, at_ns);
    }
}

static void report_tally(const struct tally *tally, struct report *report)
{
    struct report_call call = {
        .pid = tally->key.process.pid,
        .count = tally->settled.count + tally->reading.count,
        .time_ns = MAX(tally->settled.time_ns + tally->reading.time_ns, 0),
    };
    int64_t untimed = tally->settled.untimed + tally->reading.untimed;

    if (call.count == 0 && call.time_ns == 0)
        return;
    call.function = function_of(&tally->key);
    g_array_append_val(report->calls, call);
    if (untimed > 0)
        notes_add(report->notes,
                  "The end of %" PRId64
                  " call%s to %s in pid %d was not seen, as when an exception "
                  "passes or probes come off. That time is missing.",
                  untimed, untimed == 1 ? "" : "s", call.function, call.pid);
}

void calls_report(struct session *session, bool reset, struct report *report)
{
    GHashTableIter walk;
    struct tally *tally;

    g_hash_table_iter_init(&walk, session->calls);
    while (g_hash_table_iter_next(&walk, NULL, (void **)&tally)) {
        struct sums reading = tally->reading;

        report_tally(tally, report);
        tally->reading = (struct sums){0};
        if (reset)
            tally->settled = (struct sums){-reading.count, -reading.time_ns, -reading.untimed};
        if (reset && reading.count == 0)
            g_hash_table_iter_remove(&walk);
    }
}
