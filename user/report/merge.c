#include "report/merge.h"

#include "report/roster.h"
#include "report/sum.h"
#include "report/team_sums.h"
#include "util/json.h"

struct merger {
    GHashTable *roster; /* of the report that is being added */
    struct report *into;
    GHashTable *known;  /* from an identity, as text, to its index + 1 in a list of `into` */
    GHashTable *blames; /* for sum_lock() */
    /* These describe the report that is being added. */
    name_t host; /* NULL if all come from one */
    uint64_t shift_ns;
};

/* The entry of `known` for an identity; 0 at first. Names are interned, so "%p" stands for one. */
G_GNUC_PRINTF(2, 3)
static size_t *slot_for(struct merger *merger, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *identity = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    size_t *slot = g_hash_table_lookup(merger->known, identity);

    if (!slot) {
        slot = g_new0(size_t, 1);
        g_hash_table_insert(merger->known, g_steal_pointer(&identity), slot);
    }
    return slot;
}

/* Nothing tells how an unknown field adds up, so a sum goes without it. */
static void leave_out(struct merger *merger, foreign_t foreign)
{
    if (foreign)
        report_add_note(merger->into, "Some fields of a newer lockbpf were left out, as this one "
                                      "cannot merge them.");
}

/*
 * Lists are joined, and numbers that `are_counts` are added. Other values that differ become null.
 */
static void merge_foreign(struct merger *merger, foreign_t *into, foreign_t foreign,
                          bool are_counts)
{
    if (!foreign)
        return;

    g_autoptr(json_t) merged = foreign_fields(*into);
    g_autoptr(json_t) added = foreign_fields(foreign);
    const char *key;
    json_t *value;

    json_object_foreach (added, key, value) {
        json_t *earlier = json_object_get(merged, key);
        json_int_t sum;

        if (!earlier) {
            json_object_set(merged, key, value);
        } else if (json_is_array(earlier) && json_is_array(value)) {
            json_array_extend(earlier, value);
        } else if (are_counts && json_is_integer(earlier) && json_is_integer(value) &&
                   !__builtin_add_overflow(json_integer_value(earlier), json_integer_value(value),
                                           &sum)) {
            json_integer_set(earlier, sum);
        } else if (!json_equal(earlier, value)) {
            json_object_set_new(merged, key, json_null());
            leave_out(merger, foreign);
        }
    }
    *into = foreign_from(merged);
}

static struct report_lock *find_lock(struct merger *merger, GPtrArray *list,
                                     const struct report_lock *lock, name_t host)
{
    const struct report_process *process = roster_find(merger->roster, lock->host, lock->pid);
    size_t *place;

    /* Ranks stay apart, so that a picture can show the one that differs. */
    if (lock->name)
        place = slot_for(merger, "lock %p %p %p %p %p %p", list, lock->type, lock->command,
                         lock->name, lock->taken_in, process ? process->rank : NULL);
    else
        place = slot_for(merger, "heap %p %p %p %p %d %" PRIx64 " %p", list, lock->type,
                         lock->command, host, lock->pid, lock->address, lock->taken_in);

    if (*place == 0) {
        sum_begin(report_add_lock(list), lock, host);
        *place = list->len;
    }
    return list->pdata[*place - 1];
}

static void merge_locks(struct merger *merger, GPtrArray *list, const GPtrArray *locks)
{
    each_item (const struct report_lock, lock, locks) {
        name_t host = lock->host ?: merger->host;
        struct report_lock *into = find_lock(merger, list, lock, host);

        sum_lock(merger->blames, into, lock, host);
        into->waiting = MAX(into->waiting, lock->waiting);
        leave_out(merger, lock->foreign);
        each_element (const struct blame, blame, lock->waiters)
            leave_out(merger, blame->foreign);
        each_element (const struct blame, blame, lock->holders)
            leave_out(merger, blame->foreign);
    }
}

/* A hash key for the stack: equal stacks give equal strings. */
static char *stack_identity(const struct stack *stack)
{
    GString *text = g_string_new(NULL);

    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->depth; frame++)
        g_string_append_printf(text, " %p %p %u %" PRIx64, frame->function, frame->module,
                               frame->line, frame->function ? 0 : frame->offset);
    return g_string_free(text, false);
}

static void merge_hold(struct merger *merger, const struct report_hold *hold)
{
    GArray *holds = merger->into->holds;
    name_t host = hold->host ?: merger->host;
    g_autofree char *stack = stack_identity(hold->stack);
    size_t *place;

    if (hold->name)
        place = slot_for(merger, "hold %p %p%s", hold->type, hold->name, stack);
    else
        place = slot_for(merger, "heap hold %p %p %d %" PRIx64 "%s", hold->type, host, hold->pid,
                         hold->address, stack);

    if (*place == 0) {
        struct report_hold added = {
            .host = name_ref(host),
            .pid = hold->pid,
            .type = name_ref(hold->type),
            .name = name_ref(hold->name),
            .address = hold->address,
            .stack = stack_ref(hold->stack),
        };

        *place = g_array_append_val(holds, added)->len;
    }

    struct report_hold *into = &g_array_index(holds, struct report_hold, *place - 1);

    sum_process(&into->host, &into->pid, host, hold->pid);
    if (into->address != hold->address)
        into->address = 0;
    sum_count(&into->holds, hold->holds);
    sum_count(&into->hold_ns, hold->hold_ns);
    into->max_hold_ns = MAX(into->max_hold_ns, hold->max_hold_ns);
    leave_out(merger, hold->foreign);
}

static void merge_call(struct merger *merger, const struct report_call *call)
{
    GArray *calls = merger->into->calls;
    name_t host = call->host ?: merger->host;
    size_t *place = slot_for(merger, "call %p", call->function);

    if (*place == 0) {
        struct report_call added = {
            .host = name_ref(host),
            .pid = call->pid,
            .function = name_ref(call->function),
        };

        *place = g_array_append_val(calls, added)->len;
    }

    struct report_call *into = &g_array_index(calls, struct report_call, *place - 1);

    sum_process(&into->host, &into->pid, host, call->pid);
    sum_count(&into->count, call->count);
    sum_count(&into->time_ns, call->time_ns);
    leave_out(merger, call->foreign);
}

static void merge_process(struct merger *merger, GArray *into, struct report_process process)
{
    process.host = process.host ?: merger->host;

    size_t *seen =
        slot_for(merger, "process %p %p %d %p", into, process.host, process.pid, process.command);

    if ((*seen)++ > 0)
        return;
    process = report_process_copy(process);
    g_array_append_val(into, process);
}

/* A finding's identity is not saved, so match findings by who waits for what. */
static size_t *finding_slot(struct merger *merger, const struct finding *finding)
{
    g_autoptr(GString) waits = g_string_new(finding->identity);

    each_item (const struct finding_thread, thread, finding->threads) {
        if (!finding->identity)
            g_string_append_printf(waits, " %d %" PRIx64, thread->tid, thread->waits_for.address);
    }
    return slot_for(merger, "finding %d %p %d %s", finding->kind, finding->host, finding->pid,
                    waits->str);
}

/* `end_ns` is when the finding's report ends, since the merged one's start. */
static void merge_finding(struct merger *merger, const struct finding *finding, uint64_t end_ns)
{
    GPtrArray *findings = merger->into->findings;
    struct finding *copy = finding_copy(finding);

    name_set(&copy->host, finding->host ?: merger->host);
    sum_count(&copy->start_ns, merger->shift_ns);

    size_t *place = finding_slot(merger, copy);
    struct finding *earlier = *place ? findings->pdata[*place - 1] : NULL;

    if (!earlier || finding->start_ns > 0 || copy->start_ns <= earlier->start_ns) {
        g_ptr_array_add(findings, copy);
        *place = findings->len;
        *slot_for(merger, "last seen %zu", *place) = end_ns;
        return;
    }

    size_t *last_seen_ns = slot_for(merger, "last seen %zu", *place);

    /* The report of a snapshot lies inside that of its period, which knows what came after. */
    if (end_ns < *last_seen_ns)
        copy->active = earlier->active;
    *last_seen_ns = MAX(*last_seen_ns, end_ns);
    copy->start_ns = earlier->start_ns;
    copy->duration_ns = MAX(copy->duration_ns, earlier->duration_ns);
    sum_count(&copy->occurrences, MAX(earlier->occurrences, 1) - 1);
    findings->pdata[*place - 1] = copy;
    finding_unref(earlier);
}

static void merge_episode(struct merger *merger, struct episode episode)
{
    episode.host = episode.host ?: merger->host;
    episodes_append(merger->into->episodes, &episode);
}

static void merge_event(struct merger *merger, struct report_event event)
{
    event.host = event.host ?: merger->host;
    event = report_event_copy(event);
    sum_count(&event.start_ns, merger->shift_ns);
    g_array_append_val(merger->into->events, event);
}

/* Whether this report has the snapshot of the process that is kept. The first to ask has. */
static bool claims_process(struct merger *merger, const struct report *report, name_t host, int pid)
{
    size_t *owner = slot_for(merger, "snapshot %p %d", host, pid);

    if (!*owner)
        *owner = GPOINTER_TO_SIZE(report);
    return *owner == GPOINTER_TO_SIZE(report);
}

/* Returns whether all of its threads were kept. */
static bool merge_group(struct merger *merger, const struct report *report,
                        const struct snapshot_group *group)
{
    struct snapshot_group *copy = snapshot_add_like(merger->into->snapshot, group);

    each_element (const struct snapshot_thread, thread, group->threads) {
        name_t host = thread->host ?: merger->host;

        if (claims_process(merger, report, host, thread->pid)) {
            name_set(&snapshot_add_thread(copy, thread)->host, host);
            *slot_for(merger, "thread %p %p %d", report, host, thread->tid) = true;
        }
    }
    return copy->threads->len == group->threads->len;
}

static void merge_lead(struct merger *merger, const struct report *report, const struct lead *lead,
                       bool is_whole)
{
    name_t host = lead->host ?: merger->host;
    bool is_current = is_whole;

    each_element (const struct actor_id, actor, lead->actors)
        is_current |= *slot_for(merger, "thread %p %p %d", report, host, actor->tid);
    /* Without a snapshot, each report of a run may have the same lead that the tracker followed. */
    if (!is_current ||
        (report->snapshot->len == 0 && (*slot_for(merger, "lead %p %p", host, lead->text))++ > 0))
        return;

    struct lead *copy = leads_add(merger->into->leads, lead->kind, lead->text);

    copy->host = name_ref(host);
    copy->foreign = lead->foreign;
    g_ptr_array_unref(copy->chain);
    copy->chain = g_ptr_array_ref(lead->chain);
    g_array_append_vals(copy->actors, lead->actors->data, lead->actors->len);
}

/* Call it for the last report first. */
static void merge_snapshot(struct merger *merger, const struct report *report)
{
    struct report *into = merger->into;
    bool is_whole = true;

    merger->host = into->host ? NULL : report->host;
    each_item (const struct snapshot_group, group, report->snapshot)
        is_whole &= merge_group(merger, report, group);
    each_item (const struct lead, lead, report->leads)
        merge_lead(merger, report, lead, is_whole);
    each_item (const char, sentence, report->unread) {
        if ((*slot_for(merger, "unread %p", sentence))++ == 0)
            g_ptr_array_add(into->unread, (void *)name_ref(sentence));
    }
    if (!is_whole)
        report_add_note(into, "Some processes are in several snapshots; each is shown as the last "
                              "of those reports has it.");
}

/* Of sources that differ, a merged report names the one that sees least. Either may be NULL. */
static bool sees_less(name_t source, name_t other)
{
    static const char *const least_first[] = {"procfs", "futex", "sched"};

    if (!source || !other)
        return source != NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(least_first); i++) {
        if (strcmp(source, least_first[i]) == 0 || strcmp(other, least_first[i]) == 0)
            return strcmp(other, least_first[i]) != 0;
    }
    return strcmp(source, other) < 0;
}

static void merge_report(struct merger *merger, const struct report *report)
{
    struct report *into = merger->into;
    g_autoptr(GHashTable) roster = roster_create(report);

    merger->roster = roster;
    merger->host = into->host ? NULL : report->host;
    merger->shift_ns =
        report->started_unix_ns ? report->started_unix_ns - into->started_unix_ns : 0;
    sum_count(&into->duration_ns, report->duration_ns);
    sum_count(&into->cpu_ns, report->cpu_ns);
    into->profiled |= report->profiled;
    into->estimated |= report->estimated;
    if (sees_less(report->source, into->source))
        name_set(&into->source, report->source);
    into->one_in = MAX(into->one_in, report->one_in);
    into->threads = MAX(into->threads, report->threads);
    for (size_t i = 0; i < LOSS_KINDS; i++)
        sum_count(&into->lost[i], report->lost[i]);
    merge_foreign(merger, &into->foreign_losses, report->foreign_losses, true);
    merge_foreign(merger, &into->foreign, report->foreign, false);
    merge_locks(merger, into->locks, report->locks);
    merge_locks(merger, into->idle, report->idle);
    merge_locks(merger, into->blocked, report->blocked);
    teams_merge(into->teams, report->teams, merger->host);
    each_element (const struct report_process, process, report->processes)
        merge_process(merger, into->processes, *process);
    each_element (const struct report_process, process, report->outsiders)
        merge_process(merger, into->outsiders, *process);
    each_item (const struct finding, finding, report->findings)
        merge_finding(merger, finding, merger->shift_ns + report->duration_ns);
    each_element (const struct episode, episode, report->episodes)
        merge_episode(merger, *episode);
    each_element (const struct report_hold, hold, report->holds)
        merge_hold(merger, hold);
    each_element (const struct report_call, call, report->calls)
        merge_call(merger, call);
    each_element (const struct report_event, event, report->events)
        merge_event(merger, *event);
    each_item (const char, note, report->notes)
        report_add_note(into, note);
}

struct report *report_merge(const struct report *const *reports, size_t count)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) blames = sum_index_create();
    struct report *into = report_create();
    struct merger merger = {.into = into, .known = known, .blames = blames};

    into->host = name_ref(reports[0]->host);
    for (size_t i = 0; i < count; i++) {
        uint64_t started = reports[i]->started_unix_ns;

        if (reports[i]->host != into->host)
            name_set(&into->host, NULL);
        if (started && (!into->started_unix_ns || started < into->started_unix_ns))
            into->started_unix_ns = started;
    }
    for (size_t i = 0; i < count; i++)
        merge_report(&merger, reports[i]);
    for (size_t i = count; i-- > 0;)
        merge_snapshot(&merger, reports[i]);
    report_sort(into);
    return into;
}
