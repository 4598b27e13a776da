/*
 * Trace-event JSON for Perfetto: a track per thread, a slice per sampled wait, safepoint or call.
 */
#include "output/json.h"
#include "output/label.h"
#include "output/render.h"
#include "report/figures.h"
#include "report/roster.h"
#include "util/escape.h"

#define MAX_SLICES 50000
/* Above any pid. The ids of each further host begin at a multiple of it. */
#define HOST_STRIDE 10000000

struct track {
    json_int_t pid;
    json_int_t tid;
    GArray *open_ends; /* of uint64_t: when the slices that enclose the next one end */
};

struct timeline {
    GString *out;
    size_t written;
    GPtrArray *hosts;   /* of name_t */
    GHashTable *tracks; /* from tid to struct track */
};

static void destroy_track(void *track)
{
    g_array_unref(((struct track *)track)->open_ends);
    g_free(track);
}

static json_t *plain_text(const char *text)
{
    g_autofree char *escaped = escape_plain(text);

    return json_string(escaped);
}

static double microseconds(uint64_t ns)
{
    return (double)ns / NS_PER_US;
}

/* Writes `event`, placed on `track`, and frees it. */
static void emit(struct timeline *timeline, const struct track *track, json_t *event)
{
    json_object_set_new(event, "pid", json_integer(track->pid));
    json_object_set_new(event, "tid", json_integer(track->tid));
    g_string_append(timeline->out, timeline->written++ > 0 ? ",\n" : "\n");
    json_append(timeline->out, event);
    json_decref(event);
}

static void emit_name(struct timeline *timeline, const struct track *track, const char *what,
                      const char *name)
{
    emit(timeline, track,
         json_pack("{ss ss s{so}}", "ph", "M", "name", what, "args", "name", plain_text(name)));
}

static json_int_t id_on(struct timeline *timeline, name_t host, int id)
{
    guint index;

    if (!g_ptr_array_find(timeline->hosts, host, &index)) {
        index = timeline->hosts->len;
        g_ptr_array_add(timeline->hosts, (void *)host);
    }
    return (json_int_t)index * HOST_STRIDE + id;
}

/* The track of `tid`; a new one goes into the process of `event`. */
static struct track *track_of(struct timeline *timeline, const struct report_event *event, int tid)
{
    json_int_t id = id_on(timeline, event->host, tid);
    struct track *track = g_hash_table_lookup(timeline->tracks, &id);

    if (!track) {
        track = g_new(struct track, 1);
        *track = (struct track){
            .pid = id_on(timeline, event->host, event->pid),
            .tid = id,
            .open_ends = g_array_new(false, false, sizeof(uint64_t)),
        };
        g_hash_table_insert(timeline->tracks, &track->tid, track);
        if (tid == event->tid && event->thread)
            emit_name(timeline, track, "thread_name", event->thread);
    }
    return track;
}

/* Viewers drop a slice that outlasts the one it begins in, so such a slice is cut to fit. */
static uint64_t nest(struct track *track, uint64_t start_ns, uint64_t end_ns)
{
    GArray *ends = track->open_ends;

    while (ends->len > 0 && g_array_index(ends, uint64_t, ends->len - 1) <= start_ns)
        g_array_set_size(ends, ends->len - 1);
    if (ends->len > 0)
        end_ns = MIN(end_ns, g_array_index(ends, uint64_t, ends->len - 1));
    g_array_append_val(ends, end_ns);
    return end_ns;
}

static json_t *slice(const char *category, const char *name, uint64_t start_ns, uint64_t end_ns)
{
    return json_pack("{ss so so sf sf}", "ph", "X", "cat", plain_text(category), "name",
                     plain_text(name), "ts", microseconds(start_ns), "dur",
                     microseconds(end_ns - start_ns));
}

/* A flow arrow must bind to a slice at each end, so emit an empty slice there. */
static void emit_arrow(struct timeline *timeline, const struct track *from, const struct track *to,
                       const char *lock, uint64_t at_ns)
{
    const struct {
        const struct track *track;
        const char *phase;
        const char *verb;
    } ends[] = {{from, "s", "released"}, {to, "f", "woken from"}};
    json_int_t id = (json_int_t)timeline->written;

    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        g_autofree char *name = g_strdup_printf("%s %s", ends[i].verb, lock);

        emit(timeline, ends[i].track, slice("handoff", name, at_ns, at_ns));
        emit(timeline, ends[i].track,
             json_pack("{ss ss ss ss sI sf}", "ph", ends[i].phase, "cat", "handoff", "name",
                       "handoff", "bp", "e", "id", id, "ts", microseconds(at_ns)));
    }
}

static void emit_event(struct timeline *timeline, const struct report_event *event)
{
    struct track *track = track_of(timeline, event, event->tid);
    g_autofree char *name = label_lock(event->type, event->name, event->address);
    uint64_t end_ns = nest(track, event->start_ns, event->start_ns + event->duration_ns);

    emit(timeline, track, slice(event->type ?: "wait", name, event->start_ns, end_ns));
    if (event->released_by)
        emit_arrow(timeline, track_of(timeline, event, event->released_by), track, name, end_ns);
}

/* A mark across a process ("p") or the whole trace ("g"). */
static json_t *mark(const char *scope, const char *name, uint64_t at_ns)
{
    return json_pack("{ss ss ss so sf}", "ph", "i", "s", scope, "cat", "lockbpf", "name",
                     plain_text(name), "ts", microseconds(at_ns));
}

static void emit_processes(struct timeline *timeline, const struct report *report)
{
    each_element (const struct report_process, process, report->processes) {
        json_int_t pid = id_on(timeline, process->host, process->pid);
        struct track track = {.pid = pid, .tid = pid};
        g_autofree char *name =
            process->rank || report->processes->len > 1
                ? roster_name_process(process, process->host, process->pid)
                : label_process(process->command, process->host ? process->pid : 0, process->host);

        emit_name(timeline, &track, "process_name", name);
        if (process->rank)
            emit(timeline, &track,
                 json_pack("{ss ss s{sI}}", "ph", "M", "name", "process_sort_index", "args",
                           "sort_index", (json_int_t)rank_number(process)));
    }
    each_item (const struct finding, finding, report->findings) {
        json_int_t pid = id_on(timeline, finding->host, finding->pid);
        g_autofree char *name = g_strdup_printf(
            "%s: %s", WORD_NAME(finding_kind_names, finding->kind), finding->summary ?: "");

        emit(timeline, &(struct track){.pid = pid, .tid = pid}, mark("p", name, finding->start_ns));
    }
}

static int longest_first(const void *left, const void *right)
{
    return COMPARE((*(struct report_event *const *)right)->duration_ns,
                   (*(struct report_event *const *)left)->duration_ns);
}

static int outermost_first(const void *left, const void *right)
{
    const struct report_event *a = *(struct report_event *const *)left;
    const struct report_event *b = *(struct report_event *const *)right;

    return COMPARE(a->start_ns, b->start_ns) ?: longest_first(left, right);
}

static GPtrArray *choose_events(const struct report *report)
{
    GPtrArray *events = g_ptr_array_new();

    each_element (struct report_event, event, report->events)
        g_ptr_array_add(events, event);
    g_ptr_array_sort(events, longest_first);
    g_ptr_array_set_size(events, (int)MIN(events->len, MAX_SLICES));
    g_ptr_array_sort(events, outermost_first);
    return events;
}

void render_timeline(GString *out, const struct report *report,
                     const struct render_options *options G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) events = choose_events(report);
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    g_autoptr(GHashTable) tracks =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, destroy_track);
    struct timeline timeline = {.out = out, .hosts = hosts, .tracks = tracks};
    uint64_t left_out = report->lost[LOSS_EVENTS] + report->events->len - events->len;
    g_autofree char *caveat = g_strdup_printf(
        "Waits are sampled, so short ones may be missing. %u samples are shown, and %" PRIu64
        " were left out to bound the size.%s",
        events->len, left_out,
        total_trust(report->locks) == TRUST_EXACT
            ? ""
            : " Each was timed: waiting that is only estimated has no slices.");

    g_string_append(out, "{\"traceEvents\":[");
    emit_processes(&timeline, report);
    emit(&timeline, &(struct track){0}, mark("g", caveat, 0));
    /* A thread's own events know its name and process, so they make its track. */
    each_item (const struct report_event, event, events)
        track_of(&timeline, event, event->tid);
    each_item (const struct report_event, event, events)
        emit_event(&timeline, event);
    g_string_append_printf(out,
                           "\n],\"displayTimeUnit\":\"ms\",\"otherData\":"
                           "{\"shown\":%u,\"left_out\":%" PRIu64 "}}\n",
                           events->len, left_out);
}
