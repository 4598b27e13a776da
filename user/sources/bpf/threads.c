/* Runs the task iterator, which finds the target's threads and reports on each. */
#include "sources/bpf/internal.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "records/descriptors.h"
#include "sources/procfs/memory.h"
#include "sources/procfs/runner.h"
#include "sources/procfs/system.h"
#include "sources/procfs/usage.h"

#define MAX_SEARCH_PASSES   8
#define RECORDS_PER_BATCH   64
#define MIN_POPULATED_BYTES (1 << 20)
#define NO_THREAD           (-1)

void threads_configure(struct capture *capture)
{
    struct lockbpf_bpf *bpf = capture->bpf;

    bpf_program__set_autoload(bpf->progs.look, true);
    bpf_program__set_autoload(bpf->progs.look_at_descriptor, true);
    bpf_program__set_autoload(bpf->progs.signal_deliver, true);
    bpf_program__set_autoload(bpf->progs.signal_wait_ends,
                              !bpf->rodata->profiling && !bpf->rodata->uses_scheduler);
}

/* Appends what a record says to `results`. False if it is damaged. */
typedef bool record_taker(GArray *results, const void *record);

static bool take_as_it_is(GArray *results, const void *record)
{
    g_array_append_vals(results, record, 1);
    return true;
}

/* A few at a time, since ten thousand threads have megabytes of them. Returns an errno, or 0. */
static int read_records(int iterator, size_t record_bytes, record_taker *take, GArray *results)
{
    g_autofree char *batch = g_malloc(RECORDS_PER_BATCH * record_bytes);
    size_t bytes = 0;
    ssize_t got;

    while ((got = read(iterator, batch + bytes, RECORDS_PER_BATCH * record_bytes - bytes)) != 0) {
        size_t taken = 0;

        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return errno;
        for (bytes += MAX(got, 0); bytes - taken >= record_bytes; taken += record_bytes) {
            if (!take(results, batch + taken))
                return EBADMSG;
        }
        bytes -= taken;
        memmove(batch, batch + taken, bytes);
    }
    return 0;
}

/* Gives `results` back after one whole pass, or NULL: half would make living threads seem gone. */
static GArray *run_iterator(struct capture *capture, struct bpf_link *link, size_t record_bytes,
                            record_taker *take, GArray *results, GError **error)
{
    auto_close int iterator = bpf_iter_create(bpf_link__fd(link));
    int failure = iterator < 0 ? errno : read_records(iterator, record_bytes, take, results);

    if (!failure)
        return results;
    g_array_unref(results);
    if (failure == EBADMSG) {
        __atomic_fetch_add(&capture->bpf->bss->losses[KERNEL_LOSS_DAMAGED_RECORDS], 1,
                           __ATOMIC_RELAXED);
        fail(error, "the kernel sent a damaged record of a thread");
    } else {
        capture_count_failure(capture);
        fail(error, "cannot read the target's threads: %s", strerror(failure));
    }
    return NULL;
}

static GArray *read_iterator(struct capture *capture, struct bpf_link *link, size_t record_bytes,
                             GError **error)
{
    return run_iterator(capture, link, record_bytes, take_as_it_is,
                        g_array_new(false, false, record_bytes), error);
}

static struct bpf_link *scope_to_thread(const struct bpf_program *iterator, int tid)
{
    union bpf_iter_link_info scope = {.task.tid = tid};
    struct bpf_iter_attach_opts options;

    /* libbpf refuses padding that is not zero, and its LIBBPF_OPTS() leaves that to chance. */
    memset(&options, 0, sizeof options);
    options.sz = sizeof options;
    options.link_info = &scope;
    options.link_info_len = sizeof scope;
    return bpf_program__attach_iter(iterator, &options);
}

static struct thread_state state_of(const struct thread_record *record)
{
    struct thread_state state = {
        .process = record->process,
        .tid = record->tid,
        .inner_tid = record->inner_tid,
        .inner_pid = record->inner_pid,
        .cgroup_id = record->cgroup_id,
        .flags = record->flags,
        .parent = record->parent,
        .exit_status = record->exit_status,
        .run = record->state,
        .switches = record->switches,
        .asleep_ns = record->asleep_ns,
        .syscall = record->syscall,
        .registers = record->registers,
        .thread_pointer = record->thread_pointer,
        .exit_word = record->exit_word,
        .futex_word = record->futex_word,
        .retrying_since_ns = record->retrying_since_ns,
        .interrupted_since_ns = record->interrupted_since_ns,
        .earlier_tick_ns = record->earlier_tick_ns,
        .wait = {record->wait.address, record->wait.start_ns, record->wait.op, record->wait.value,
                 record->wait.word.process, record->wait.word.address},
        .sleep = record->sleep,
        .calls = record->calls,
        .cpu_ns = record->cpu_ns,
        .sleeps = record->sleeps,
        .bytes = record->bytes,
        .served_ns = record->served_ns,
        .spawned_ns = record->spawned_ns,
        .last_wake = record->last_wake,
    };

    memcpy(state.name, record->name, sizeof state.name);
    memcpy(state.forkers, record->forkers, sizeof state.forkers);
    return state;
}

static bool take_thread(GArray *states, const void *data)
{
    const struct thread_record *record = data;
    struct thread_state state = state_of(record);

    g_array_append_val(states, state);
    return record->state <= RUN_STATE_EXITED && record->sleep.key.cause < SLEEP_CAUSES &&
           memchr(record->name, '\0', sizeof record->name);
}

/*
 * A large array is newly mapped at each look, and one call costs less than a fault for each page.
 */
static GArray *create_states(guint expected)
{
    GArray *states = g_array_sized_new(false, false, sizeof(struct thread_state), expected);
    size_t bytes = expected * sizeof(struct thread_state);
    size_t skipped = -(uintptr_t)states->data % (size_t)getpagesize();

    if (bytes >= MIN_POPULATED_BYTES)
        madvise(states->data + skipped, bytes - skipped, MADV_POPULATE_WRITE);
    return states;
}

/* An array of struct thread_state, or NULL. */
static GArray *read_threads(struct capture *capture, int tid, GError **error)
{
    /* A pass over the whole host could outlast the sleep of the thread that is asked for. */
    struct bpf_link *single = tid > 0 ? scope_to_thread(capture->bpf->progs.look, tid) : NULL;
    GArray *states = create_states(tid == 0 ? capture->threads_seen : 0);

    capture->bpf->bss->only_tid = tid;
    states = run_iterator(capture, single ?: capture->look, sizeof(struct thread_record),
                          take_thread, states, error);
    bpf_link__destroy(single);
    if (states && tid == 0)
        capture->threads_seen = states->len;
    return states;
}

/* A thread that a pass has not reached yet may fork a child that the pass has gone by. */
static bool search(struct capture *capture, GError **error)
{
    struct lockbpf_bpf *bpf = capture->bpf;

    for (int pass = 1; pass <= MAX_SEARCH_PASSES; pass++) {
        bool is_last = pass == MAX_SEARCH_PASSES;

        bpf->bss->threads_found = 0;

        g_autoptr(GArray) records = read_threads(capture, NO_THREAD, is_last ? error : NULL);

        if (records && (is_last || bpf->bss->threads_found == 0 || !bpf->rodata->profiling))
            return true;
    }
    return false;
}

bool capture_find_targets(struct capture *capture, const GArray *pids, GError **error)
{
    struct lockbpf_bpf *bpf = capture->bpf;

    for (guint i = 0; pids && i < pids->len; i++) {
        if (bpf_map_update_elem(bpf_map__fd(bpf->maps.roots), &g_array_index(pids, int, i),
                                &(uint8_t){1}, BPF_ANY) != 0)
            return fail(error, "too many pids; the limit is %u",
                        bpf_map__max_entries(bpf->maps.roots));
    }
    bpf->bss->searching_trees = true;

    bool searched = search(capture, error);

    bpf->bss->searching_trees = false;
    return searched;
}

void capture_set_cgroup(struct capture *capture, uint64_t id)
{
    __atomic_store_n(&capture->bpf->bss->target_cgroup, id, __ATOMIC_RELAXED);
}

static GArray *read_all(struct source *source, GError **error)
{
    struct capture *capture = (struct capture *)source;
    g_autoptr(GArray) records = read_threads(capture, 0, error);

    if (records && capture->bpf->rodata->uses_scheduler)
        relocks_check(capture, records);
    /* Without the locks that they hold, the threads of a deadlock would seem to be free of it. */
    if (records && capture->deep_look) {
        g_clear_pointer(&capture->held_locks, g_array_unref);
        capture->held_locks =
            read_iterator(capture, capture->deep_look, sizeof(struct held_locks), error);
        if (!capture->held_locks)
            return NULL;
    }
    return g_steal_pointer(&records);
}

static bool read_one(struct source *source, int tid, struct thread_state *state)
{
    g_autoptr(GArray) states = read_threads((struct capture *)source, tid, NULL);

    if (!states || states->len != 1)
        return false;
    *state = g_array_index(states, struct thread_state, 0);
    return true;
}

static bool read_file_usage(struct source *source, int tid, int fd, struct file_usage *usage)
{
    struct capture *capture = (struct capture *)source;
    struct bpf_link *link = scope_to_thread(capture->bpf->progs.look_at_descriptor, tid);

    capture->bpf->bss->asked_descriptor = fd;

    g_autoptr(GArray) records =
        link ? read_iterator(capture, link, sizeof(struct descriptor_record), NULL) : NULL;

    bpf_link__destroy(link);
    if (!records || records->len != 1)
        return false;

    const struct descriptor_record *record = &g_array_index(records, struct descriptor_record, 0);

    *usage = (struct file_usage){
        .file = record->file,
        .references = record->references,
        .pipe_readers = record->pipe_readers,
        .pipe_writers = record->pipe_writers,
        .is_empty = record->pipe_used == 0,
        .is_full = record->pipe_used >= record->pipe_room,
        .is_nameless = record->links == 0,
        .calls_take_references = record->table_users > 1,
        .inode = record->inode,
        .socket = record->socket,
    };
    return true;
}

void threads_watch_signals(struct source *source)
{
    struct capture *capture = (struct capture *)source;
    const struct bpf_program *programs[] = {capture->bpf->progs.signal_wait_ends,
                                            capture->bpf->progs.signal_deliver};

    if (capture->watches_signals)
        return;
    capture->watches_signals = true;
    /* In this order, since a wait whose end could be missed would seem to last. */
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        if (!bpf_program__autoload(programs[i]))
            continue;

        struct bpf_link *link = bpf_program__attach(programs[i]);

        if (!link) {
            capture_count_failure(capture);
            return;
        }
        g_ptr_array_add(capture->links, link);
    }
}

static void set_guest(struct source *source, int pid, bool included)
{
    struct capture *capture = (struct capture *)source;
    int guests = bpf_map__fd(capture->bpf->maps.guests);
    uint32_t first;

    if (!included)
        bpf_map_delete_elem(guests, &pid);
    else
        capture_set_entry(capture, capture->bpf->maps.guests, &pid, &(uint8_t){1}, BPF_ANY);
    capture->bpf->bss->has_guests = bpf_map_get_next_key(guests, NULL, &first) == 0;
}

void threads_init_source(struct capture *capture, bool has_records)
{
    capture->source = (struct source){
        .memory = has_records ? &live_memory_reader : &polled_memory_reader,
        .system = live_system_create(),
        .read_threads = read_all,
        .read_thread = read_one,
        .set_guest = set_guest,
        .catch_runner = runner_catch,
        .read_usage = usage_read,
        .read_file_usage = read_file_usage,
        .watch_signals = threads_watch_signals,
        .watch_end = exits_watch,
        .read_end = exits_read,
        .join_retries = words_join_retries,
        .read_held_locks = deep_read_held,
        .is_binary_semaphore = deep_is_binary_semaphore,
    };
}

struct source *capture_source(struct capture *capture)
{
    return &capture->source;
}
