#include "runtimes/safepoint.h"

#include "elf/probe_points.h"

#define MAX_LISTED_THREADS 4

static const struct safepoint_runtime *const runtimes[] = {&julia_safepoints, &hotspot_safepoints};

/* Neither is ever a stall: a slow safepoint is a finding of its own, and a long pause is none. */
static const struct wait_type gathering = {"safepoint", WAIT_DEPENDENCY};
static const struct wait_type parking = {"pause", WAIT_DEPENDENCY};

const struct safepoint_runtime *safepoint_runtime_at(uint32_t index)
{
    return index < G_N_ELEMENTS(runtimes) ? runtimes[index] : NULL;
}

const struct safepoint_runtime *safepoint_find_threads(struct process *process,
                                                       struct thread_table *table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        if (runtimes[i]->find_threads(process, table))
            return runtimes[i];
    }
    return NULL;
}

static void destroy_safepoint(void *data)
{
    struct safepoint *safepoint = data;

    g_ptr_array_unref(safepoint->late);
    g_ptr_array_unref(safepoint->parked);
    name_unref(safepoint->hint);
    g_free(safepoint);
}

const struct safepoint *safepoint_of(const struct look *look, struct process *process)
{
    const struct safepoint *safepoint = g_datalist_get_data(&process->attachments, "safepoint");

    return safepoint && safepoint->seen_ns == look->now_ns ? safepoint : NULL;
}

void safepoint_set_serial(struct safepoint *safepoint, uint64_t serial)
{
    if (safepoint->serial != serial)
        safepoint->since_ns = safepoint->coordinator_tid = 0;
    safepoint->serial = serial;
}

static struct wait *replace_wait(const struct safepoint *safepoint, struct sighting *sighting,
                                 const struct wait_type *type, uint64_t now_ns)
{
    struct wait *wait = &sighting->thread.wait;

    wait_begin(wait, type, (uint64_t)process_key(sighting->process->id), 0);
    wait->name = name_new(safepoint->runtime->name);
    wait->waited_ns = now_ns - MIN(safepoint->since_ns, now_ns);
    sighting->explained = true;
    sighting->thread.progress = safepoint->serial;
    return wait;
}

static void explain_parked(struct look *look, const struct safepoint *safepoint)
{
    int coordinator = safepoint->coordinator->thread.tid;

    each_item (struct sighting, sighting, safepoint->parked) {
        struct wait *wait = replace_wait(safepoint, sighting, &parking, look->now_ns);

        wait_add_holder(wait, coordinator, 0);
        wait->waited_ns = look_time_waited(look, sighting);
        wait->text = name_printf("%s, run by %d", safepoint->runtime->operation, coordinator);
        wait->role = "parked at a safepoint";
    }
}

/* Only a late thread that waits for another can be in a cycle, so the hint is about those. */
static void explain_late(struct look *look, struct safepoint *safepoint)
{
    g_autoptr(GString) hints = g_string_new(NULL);

    each_item (struct sighting, sighting, safepoint->late) {
        struct wait *wait = &sighting->thread.wait;

        look_explain(look, sighting);
        if (!wait->type || wait->holders->len == 0)
            continue;

        struct lateness lateness = safepoint->runtime->explain(look_trace(sighting));

        wait->role = lateness.doing;
        if (!strstr(hints->str, lateness.hint))
            g_string_append_printf(hints, "%s%s", hints->len ? " Also " : "", lateness.hint);
        g_free(lateness.hint);
    }
    name_set(&safepoint->hint, hints->len ? hints->str : NULL);
}

static void explain_coordinator(struct look *look, const struct safepoint *safepoint)
{
    const struct safepoint_runtime *runtime = safepoint->runtime;
    struct wait *wait = replace_wait(safepoint, safepoint->coordinator, &gathering, look->now_ns);
    g_autoptr(GString) late = g_string_new(NULL);

    each_item (const struct sighting, sighting, safepoint->late) {
        if (wait->holders->len < MAX_LISTED_THREADS)
            g_string_append_printf(late, "%s%d", late->len ? ", " : "", sighting->thread.tid);
        wait_add_holder(wait, sighting->thread.tid, sighting->thread.tid);
    }
    if (wait->holders->len > MAX_LISTED_THREADS)
        g_string_append_printf(late, " and %u more", wait->holders->len - MAX_LISTED_THREADS);
    wait->text = name_printf("%s to reach %s", late->str, runtime->goal);
    wait->hint = safepoint->hint;
    wait->role = safepoint->coordinator->record.state == RUN_STATE_RUNNING
                     ? runtime->coordinator_spinning
                     : runtime->coordinator_asleep;
    wait_set_reason(wait, "%s; %s %s %s", runtime->pending, late->str,
                    wait->holders->len == 1 ? "is" : "are", runtime->unsafe);
}

/*
 * The threads were seen before the runtime's memory was read. Their sleep therefore dates the
 * safepoint only once an earlier look has shown that it is the same one.
 */
static void find_start(struct safepoint *safepoint)
{
    if (!safepoint->since_ns) {
        safepoint->since_ns = now_ns();
        return;
    }
    each_item (const struct sighting, sighting, safepoint->parked)
        safepoint->since_ns = MIN(safepoint->since_ns, sighting->still_since_ns);
    if (safepoint->coordinator->record.state == RUN_STATE_ASLEEP)
        safepoint->since_ns = MIN(safepoint->since_ns, safepoint->coordinator->still_since_ns);
}

static bool read_runtime(struct look *look, const GPtrArray *threads, struct safepoint *safepoint)
{
    safepoint->coordinator = NULL;
    g_ptr_array_set_size(safepoint->late, 0);
    g_ptr_array_set_size(safepoint->parked, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        /* A process may have two runtimes: the one that is stopping the world counts. */
        if (!safepoint->coordinator && runtimes[i]->read(look, threads, safepoint)) {
            safepoint->runtime = runtimes[i];
            safepoint->seen_ns = look->now_ns;
        }
    }
    if (!safepoint->coordinator)
        g_ptr_array_set_size(safepoint->late, 0);
    return safepoint->coordinator;
}

static struct safepoint *safepoint_for(struct process *process)
{
    struct safepoint *safepoint = g_datalist_get_data(&process->attachments, "safepoint");

    if (!safepoint) {
        safepoint = g_new0(struct safepoint, 1);
        safepoint->late = g_ptr_array_new();
        safepoint->parked = g_ptr_array_new();
        g_datalist_set_data_full(&process->attachments, "safepoint", safepoint, destroy_safepoint);
    }
    return safepoint;
}

static void survey(struct look *look, const GPtrArray *threads)
{
    const struct sighting *first = threads->pdata[0];
    struct safepoint *safepoint = safepoint_for(first->process);

    if (first->record.state == RUN_STATE_STOPPED || !read_runtime(look, threads, safepoint))
        return;
    find_start(safepoint);
    explain_parked(look, safepoint);
    if (safepoint->late->len > 0) {
        safepoint->coordinator_tid = safepoint->coordinator->thread.tid;
        explain_late(look, safepoint);
        explain_coordinator(look, safepoint);
    }
}

const struct wait_family safepoint_family = {.survey = survey};

static void choose_probes(struct image *image, bool frugal G_GNUC_UNUSED, GArray *probes)
{
    uint32_t pushed;

    for (uint32_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        struct symbol edges[SAFEPOINT_EDGES] = {0};

        if (!runtimes[i]->find_edges(image, edges))
            continue;
        /* The end goes first, so that no safepoint is seen to begin and never to end. */
        for (int edge = SAFEPOINT_EDGES - 1; edge >= 0; edge--) {
            if (edges[edge].size)
                instrument_add(probes, image, probe_point_of_entry(image, &edges[edge], 0, &pushed),
                               i * SAFEPOINT_EDGES + edge);
        }
    }
}

const struct instrument safepoint_instrument = {
    .title = "safepoint",
    .program = "safepoint_edge",
    .choose = choose_probes,
    .account = ACCOUNT_SAFEPOINTS,
    .covers = "safepoints",
    .comes_back = true,
};
