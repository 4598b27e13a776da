#include "runtimes/go/standing.h"

#include "runtimes/go/pages.h"
#include "runtimes/go/waits.h"

#define MAX_PAGES  4096
#define MAX_DEFERS 64

/* Offsets in a runtime._defer. They are the same in every version. */
#define DEFER_SP       8
#define DEFER_FUNCTION 24
#define DEFER_LINK(go) ((go)->module->minor >= 22 ? 32 : 40)

struct standings {
    const struct go *go;
    struct go_pages *pages;
    GHashTable *page_numbers; /* of those that have been read */
    bool is_cut_short;

    struct standing standing;
    struct stack_copy *copy;
    struct standing_frame frames[MAX_STANDING_FRAMES];
    struct pending_defer defers[MAX_DEFERS];
};

struct standings *standings_create(const struct go *go)
{
    struct standings *standings = g_new0(struct standings, 1);

    standings->go = go;
    standings->pages = go_pages_create(go->process);
    standings->page_numbers = g_hash_table_new(NULL, NULL);
    return standings;
}

void standings_destroy(struct standings *standings)
{
    go_pages_destroy(standings->pages);
    g_hash_table_unref(standings->page_numbers);
    g_free(standings);
}

bool standings_are_cut_short(const struct standings *standings)
{
    return standings->is_cut_short;
}

static uint64_t read_word(void *context, uint64_t address)
{
    struct standings *standings = context;
    void *number = (void *)(address / PAGE_BYTES);
    uint64_t word;

    for (int i = 0; standings->copy && i < STACK_PARTS; i++) {
        if (address - standings->copy->parts[i].start < standings->copy->parts[i].bytes)
            return stack_copy_read(standings->copy, address, &word) ? word : 0;
    }
    if (!g_hash_table_contains(standings->page_numbers, number)) {
        standings->is_cut_short |= g_hash_table_size(standings->page_numbers) == MAX_PAGES;
        if (standings->is_cut_short)
            return 0;
        g_hash_table_add(standings->page_numbers, number);
    }
    return go_pages_word(standings->pages, address);
}

/* Defers that the compiler could not put in place, as in a loop, are in a list. */
static void add_listed_defers(struct standings *standings, const struct goroutine *goroutine)
{
    size_t *count = &standings->standing.defer_count;

    for (uint64_t defer = goroutine->defer; defer && *count < MAX_DEFERS;
         defer = read_word(standings, defer + DEFER_LINK(standings->go)))
        standings->defers[(*count)++] = (struct pending_defer){
            read_word(standings, defer + DEFER_SP), read_word(standings, defer + DEFER_FUNCTION)};
}

/* The trace's stack pointers count from `base`. */
static struct standing *gather(struct standings *standings, const struct goroutine *goroutine,
                               const struct trace *trace, uint64_t base)
{
    struct standing *standing = &standings->standing;

    *standing = (struct standing){.frames = standings->frames,
                                  .depth = MIN(trace->depth, MAX_STANDING_FRAMES),
                                  .defers = standings->defers,
                                  .read_word = read_word,
                                  .context = standings};
    for (size_t i = 0; i < standing->depth; i++)
        standings->frames[i] =
            (struct standing_frame){trace->frames[i].pc, base + trace->frames[i].sp};
    add_listed_defers(standings, goroutine);
    return standing;
}

const struct standing *standing_of(struct standings *standings, const struct goroutine *goroutine,
                                   struct stack_copy *copy)
{
    standings->copy = copy;

    struct standing *standing = gather(standings, goroutine, goroutine->path->trace, goroutine->sp);

    standing->awaited = goroutine->wait.semaphore ? goroutine->wait.object : 0;
    if (copy && !standing->awaited)
        standing->awaited = go_lock_of_woken(goroutine, copy);
    return standing;
}

const struct standing *standing_of_runner(struct standings *standings,
                                          const struct goroutine *goroutine,
                                          const struct trace *trace, struct stack_copy *copy)
{
    standings->copy = copy;

    struct standing *standing = gather(standings, goroutine, trace, 0);

    standing->registers = &copy->registers;
    return standing;
}
