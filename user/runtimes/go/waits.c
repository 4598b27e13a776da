/*
 * The frames tell the kind of a wait, since the runtime's own codes for it change from version to
 * version and the oldest has one for every lock. The object is then wherever that kind leaves it: a
 * lock in the table of semaphores, a channel in the goroutine's list of sudogs, and a condition or
 * a descriptor only in the frames. A word from a frame counts only if what it points to points
 * back.
 */
#include "runtimes/go/waits.h"

#include "runtimes/go/types.h"

#define MAX_FRAME_WORDS    16
#define MAX_PARKING_FRAMES 4
#define MAX_WAIT_FRAMES    12
#define MAX_CHANNELS       1024 /* of one select */

/*
 * The layouts that no descriptor is sure to give. tests/e2e/test_go.py checks each in each version.
 */
#define COND_CHECKER      48 /* where a sync.Cond keeps the address of that very word */
#define COND_FIRST_WAITER 32
#define POLL_FD           8
#define POLL_READER(go)   ((go)->module->minor >= 21 ? 32 : 24) /* the writer follows */
#define CHAN_ELEMENT(go)  ((go)->module->minor >= 23 ? 40 : 32)

/* A row applies to a frame if the frames inside it have given `inner`. */
static const struct {
    const char *function;
    enum go_wait_kind inner;
    enum go_wait_kind kind;
} kinds[] = {
    {"runtime.chanrecv", GO_WAIT_RUNTIME, GO_WAIT_RECEIVE},
    {"runtime.chansend", GO_WAIT_RUNTIME, GO_WAIT_SEND},
    {"runtime.selectgo", GO_WAIT_RUNTIME, GO_WAIT_SELECT},
    {"runtime.block", GO_WAIT_RUNTIME, GO_WAIT_FOREVER},
    {"time.Sleep", GO_WAIT_RUNTIME, GO_WAIT_SLEEP},
    {"runtime.netpollblock", GO_WAIT_RUNTIME, GO_WAIT_DESCRIPTOR},
    {"internal/poll.runtime_Semacquire", GO_WAIT_RUNTIME, GO_WAIT_FILE_TURN},
    {"sync.runtime_notifyListWait", GO_WAIT_RUNTIME, GO_WAIT_COND},
    {"sync.(*Mutex).lockSlow", GO_WAIT_RUNTIME, GO_WAIT_MUTEX},
    {"internal/sync.(*Mutex).lockSlow", GO_WAIT_RUNTIME, GO_WAIT_MUTEX},
    {"sync.(*RWMutex).Lock", GO_WAIT_RUNTIME, GO_WAIT_READERS},
    {"sync.(*RWMutex).RLock", GO_WAIT_RUNTIME, GO_WAIT_RLOCK},
    {"sync.(*WaitGroup).Wait", GO_WAIT_RUNTIME, GO_WAIT_GROUP},
    {"sync.(*RWMutex).Lock", GO_WAIT_MUTEX, GO_WAIT_WRITERS},
    {"sync.(*Once).doSlow", GO_WAIT_MUTEX, GO_WAIT_ONCE},
};

/* Where each of sync's types has its semaphore. */
static const uint8_t semaphore_offsets[GO_WAIT_KINDS] = {
    [GO_WAIT_MUTEX] = 4,   [GO_WAIT_WRITERS] = 4, [GO_WAIT_ONCE] = 4,
    [GO_WAIT_READERS] = 8, [GO_WAIT_RLOCK] = 12,  [GO_WAIT_GROUP] = 8,
};

enum sender {
    SENDER_PROGRAM = 1,
    SENDER_TIMER,
    SENDER_SIGNAL,
};

struct go_wait_finder {
    const struct go *go;
    struct go_pages *pages;
    GHashTable *semaphores; /* by goroutine; NULL until one is needed */
    GHashTable *senders;    /* a channel's type of element to its enum sender */
};

struct go_wait_finder *go_wait_finder_create(const struct go *go)
{
    struct go_wait_finder finder = {go, go_pages_create(go->process),
                                    .senders = g_hash_table_new(NULL, NULL)};

    return g_memdup2(&finder, sizeof finder);
}

void go_wait_finder_destroy(struct go_wait_finder *finder)
{
    go_pages_destroy(finder->pages);
    g_clear_pointer(&finder->semaphores, g_hash_table_unref);
    g_hash_table_unref(finder->senders);
    g_free(finder);
}

static bool may_be_part_of_wait(const char *function, enum go_wait_kind kind)
{
    /* Further out, the runtime's frames and sync's have only called the code that waits. */
    if (kind == GO_WAIT_MUTEX)
        return pattern_matches("*sync.(*Mutex).*", function);
    return kind == GO_WAIT_RUNTIME && (g_str_has_prefix(function, "runtime.") ||
                                       pattern_matches("*sync.runtime_Semacquire*", function));
}

enum go_wait_kind go_wait_kind_of(const struct stack *stack)
{
    enum go_wait_kind kind = GO_WAIT_RUNTIME;

    for (size_t i = 0; i < MIN(stack->depth, MAX_WAIT_FRAMES); i++) {
        const char *function = stack->frames[i].function ?: "";

        for (size_t j = 0; j < G_N_ELEMENTS(kinds); j++) {
            if (kinds[j].inner == kind && strcmp(kinds[j].function, function) == 0)
                kind = kinds[j].kind;
        }
        if (!may_be_part_of_wait(function, kind))
            break;
    }
    return kind;
}

static uint64_t semaphore_of(struct go_wait_finder *finder, const struct goroutine *goroutine)
{
    if (!finder->semaphores) {
        g_autoptr(GArray) sleepers = go_semaphores_read(finder->go, finder->pages);

        finder->semaphores = g_hash_table_new(NULL, NULL);
        each_element (const struct go_sleeper, sleeper, sleepers)
            g_hash_table_insert(finder->semaphores, (void *)sleeper->goroutine,
                                (void *)sleeper->semaphore);
    }
    return (uint64_t)g_hash_table_lookup(finder->semaphores, (void *)goroutine->address);
}

/* Only a timer's channel is likely to carry times. */
static enum sender sender_of(struct go_wait_finder *finder, uint64_t element)
{
    enum sender sender = GPOINTER_TO_INT(g_hash_table_lookup(finder->senders, (void *)element));

    if (!sender) {
        struct peeked_text name = go_type_name(finder->go, element);

        sender = strcmp(name.text, "time.Time") == 0   ? SENDER_TIMER
                 : strcmp(name.text, "os.Signal") == 0 ? SENDER_SIGNAL
                                                       : SENDER_PROGRAM;
        g_hash_table_insert(finder->senders, (void *)element, GINT_TO_POINTER(sender));
    }
    return sender;
}

uint64_t go_next_channel(const struct go *go, struct go_pages *pages,
                         const struct goroutine *goroutine, uint64_t *sudog)
{
    const struct go_layout *layout = &go->layout;
    uint64_t own = *sudog;

    if (go_pages_word(pages, own + layout->sudog.g) != goroutine->address)
        return 0;
    *sudog = go_pages_word(pages, own + layout->sudog.waitlink);
    return go_pages_word(pages, own + layout->sudog.c);
}

static void find_channels(struct go_wait_finder *finder, struct goroutine *goroutine)
{
    struct go_pages *pages = finder->pages;
    struct go_wait *wait = &goroutine->wait;
    uint64_t sudog = goroutine->waiting;

    for (uint64_t channel; wait->channels < MAX_CHANNELS &&
                           (channel = go_next_channel(finder->go, pages, goroutine, &sudog));) {
        uint64_t element = go_pages_word(pages, channel + CHAN_ELEMENT(finder->go));
        enum sender sender =
            wait->kind == GO_WAIT_SEND ? SENDER_PROGRAM : sender_of(finder, element);

        if (wait->channels++ == 0) {
            wait->object = channel;
            wait->element = element;
        }
        wait->is_timed |= sender == SENDER_TIMER;
        wait->awaits_signal |= sender == SENDER_SIGNAL;
    }
}

typedef bool object_test(struct go_wait_finder *finder, struct goroutine *goroutine, uint64_t word);

static bool is_its_cond(struct go_wait_finder *finder, struct goroutine *goroutine G_GNUC_UNUSED,
                        uint64_t word)
{
    return go_pages_word(finder->pages, word + COND_CHECKER) == word + COND_CHECKER &&
           go_pages_word(finder->pages, word + COND_FIRST_WAITER) != 0;
}

static bool is_its_descriptor(struct go_wait_finder *finder, struct goroutine *goroutine,
                              uint64_t word)
{
    const struct go_layout *layout = &finder->go->layout;
    struct go_pages *pages = finder->pages;
    uint64_t reader = word + POLL_READER(finder->go);
    bool is_writing = go_pages_word(pages, reader + sizeof reader) == goroutine->address;
    uint64_t fd = go_pages_word(pages, word + POLL_FD);

    if (fd > INT32_MAX || (!is_writing && go_pages_word(pages, reader) != goroutine->address))
        return false;
    goroutine->wait.fd = (int)fd;
    goroutine->wait.is_writing = is_writing;
    goroutine->wait.is_timed =
        layout->pollDesc.type &&
        (int64_t)go_pages_word(pages,
                               word + (is_writing ? layout->pollDesc.wd : layout->pollDesc.rd)) > 0;
    return true;
}

/*
 * A function that needs its first argument after a call has saved it, in the first slot of its
 * caller's frame or else in its own.
 */
static void find_argument(struct go_wait_finder *finder, struct goroutine *goroutine,
                          struct stack_copy *copy, const char *function, object_test *is_right)
{
    const struct trace *trace = goroutine->path->trace;
    size_t caller = 1;
    uint64_t word;

    while (caller < MIN(trace->depth, MAX_WAIT_FRAMES) &&
           strcmp(trace_function(trace, caller - 1), function) != 0)
        caller++;
    if (caller >= MIN(trace->depth, MAX_WAIT_FRAMES))
        return;

    uint64_t slot = goroutine_sp(goroutine, caller) + sizeof word - CALL_PUSHED_BYTES;

    for (int i = 0; i < MAX_FRAME_WORDS && slot >= goroutine_sp(goroutine, caller - 1);
         i++, slot -= sizeof word) {
        /* Many words point into the stack, where the object is not, and each would cost a read. */
        if (stack_copy_read(copy, slot, &word) &&
            (word < goroutine->sp || word >= goroutine->stack_top) &&
            is_right(finder, goroutine, word)) {
            goroutine->wait.object = word;
            return;
        }
    }
}

/* The goroutine is in gopark, called by semacquire1, which has saved its first argument. */
static uint64_t semaphore_in_frames(const struct goroutine *goroutine, struct stack_copy *copy)
{
    const struct trace *trace = goroutine->path->trace;
    uint64_t semaphore;

    for (size_t caller = 2; caller < MIN(trace->depth, MAX_PARKING_FRAMES); caller++) {
        uint64_t slot = goroutine_sp(goroutine, caller) + sizeof semaphore - CALL_PUSHED_BYTES;

        if (strcmp(trace_function(trace, caller - 1), "runtime.semacquire1") == 0)
            return stack_copy_read(copy, slot, &semaphore) ? semaphore : 0;
    }
    return 0;
}

uint64_t go_lock_of_woken(const struct goroutine *goroutine, struct stack_copy *copy)
{
    enum go_wait_kind kind = goroutine->path->kind;
    bool is_for_lock = kind != GO_WAIT_GROUP && semaphore_offsets[kind];
    uint64_t semaphore =
        is_for_lock && goroutine->status == GO_RUNNABLE ? semaphore_in_frames(goroutine, copy) : 0;

    return semaphore ? semaphore - semaphore_offsets[kind] : 0;
}

void go_wait_find(struct go_wait_finder *finder, struct goroutine *goroutine,
                  struct stack_copy *copy)
{
    struct go_wait *wait = &goroutine->wait;

    *wait = (struct go_wait){goroutine->path->kind, .fd = -1};
    switch (wait->kind) {
    case GO_WAIT_RECEIVE:
    case GO_WAIT_SEND:
    case GO_WAIT_SELECT:
        find_channels(finder, goroutine);
        return;
    case GO_WAIT_COND:
        find_argument(finder, goroutine, copy, "sync.(*Cond).Wait", is_its_cond);
        return;
    case GO_WAIT_DESCRIPTOR:
        find_argument(finder, goroutine, copy, "internal/poll.runtime_pollWait", is_its_descriptor);
        return;
    case GO_WAIT_SLEEP:
        wait->is_timed = true;
        return;
    case GO_WAIT_FOREVER:
    case GO_WAIT_RUNTIME:
        return;
    default:
        /* The table is read once, and the goroutine may have gone on to another lock since. */
        wait->semaphore = semaphore_of(finder, goroutine);
        if (wait->semaphore != semaphore_in_frames(goroutine, copy))
            wait->semaphore = 0;
        wait->object = wait->semaphore ? wait->semaphore - semaphore_offsets[wait->kind] : 0;
    }
}
