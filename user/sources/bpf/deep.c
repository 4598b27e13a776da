#include "sources/bpf/deep.h"

#include <errno.h>

#include "sources/bpf/internal.h"

#define DEEP_PREFIX     "deep_"
#define DEEP_ENTRIES    65536
#define HOLDS_PER_BATCH 1024

void deep_configure(struct capture *capture, bool wanted)
{
    struct bpf_program *program;
    struct bpf_map *map;

    capture->bpf->rodata->tracking_holds = wanted;
    bpf_object__for_each_program (program, capture->bpf->obj) {
        if (g_str_has_prefix(bpf_program__name(program), DEEP_PREFIX))
            bpf_program__set_autoload(program, wanted);
    }
    for (map = NULL; wanted && (map = bpf_object__next_map(capture->bpf->obj, map));) {
        if (g_str_has_prefix(bpf_map__name(map), DEEP_PREFIX) && bpf_map__max_entries(map) > 0)
            bpf_map__set_max_entries(map, DEEP_ENTRIES);
    }
}

static void count_damage(struct capture *capture)
{
    capture->bpf->bss->losses[KERNEL_LOSS_DAMAGED_RECORDS]++;
}

static bool is_sound(const struct held_locks *held)
{
    if (held->count > MAX_HELD_LOCKS)
        return false;
    for (uint32_t i = 0; i < held->count; i++) {
        if (held->locks[i].mode >= HOLD_MODES)
            return false;
    }
    return true;
}

GArray *deep_read_held(struct source *source)
{
    struct capture *capture = (struct capture *)source;

    GArray *threads = capture->held_locks;

    if (!threads)
        return NULL;
    for (guint i = 0; i < threads->len; i++) {
        struct held_locks *held = &g_array_index(threads, struct held_locks, i);

        if (!is_sound(held)) {
            held->count = 0;
            count_damage(capture);
        }
    }
    return g_array_ref(threads);
}

bool deep_is_binary_semaphore(struct source *source, struct process_id process, uint64_t address)
{
    struct capture *capture = (struct capture *)source;
    struct word_key key = {process, address};
    struct lifetime lifetime;

    return bpf_map_lookup_elem(bpf_map__fd(capture->bpf->maps.deep_lifetimes), &key, &lifetime) ==
               0 &&
           lifetime.flags & LIFETIME_BINARY;
}

/*
 * Leaves in `stats` what is new, and returns whether anything is. Only an entry with nothing new is
 * removed: a preempted probe may be about to add to a busy one, and that hold would be lost.
 */
static bool take_new_holds(struct capture *capture, const struct hold_key *key,
                           struct hold_stats *stats)
{
    g_autoptr(GBytes) name = g_bytes_new(key, sizeof *key);
    const struct hold_stats *known = g_hash_table_lookup(capture->holds_taken, name);
    struct hold_stats taken = known ? *known : (struct hold_stats){0};

    if (known && stats->holds == taken.holds) {
        bpf_map_lookup_and_delete_elem(bpf_map__fd(capture->bpf->maps.deep_holds), key, stats);
        g_hash_table_remove(capture->holds_taken, name);
    } else {
        g_hash_table_insert(capture->holds_taken, g_bytes_ref(name),
                            g_memdup2(stats, sizeof *stats));
    }
    stats->holds -= taken.holds;
    stats->hold_ns -= taken.hold_ns;
    /* The kernel's maximum may be from before, and is then only a bound. */
    stats->max_hold_ns = MIN(stats->max_hold_ns, stats->hold_ns);
    return stats->holds > 0;
}

void capture_take_holds(struct capture *capture, hold_visitor *visit, void *context)
{
    int map = bpf_map__fd(capture->bpf->maps.deep_holds);
    g_autofree struct hold_key *keys = g_new(struct hold_key, HOLDS_PER_BATCH);
    g_autofree struct hold_stats *stats = g_new(struct hold_stats, HOLDS_PER_BATCH);
    uint32_t position;
    int status = 0;

    if (!capture->holds_taken)
        capture->holds_taken = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                     (GDestroyNotify)g_bytes_unref, g_free);
    for (void *from = NULL; status == 0; from = &position) {
        uint32_t count = HOLDS_PER_BATCH;

        status = bpf_map_lookup_batch(map, from, &position, keys, stats, &count, NULL);
        for (uint32_t i = 0; i < count && (status == 0 || status == -ENOENT); i++) {
            if (!take_new_holds(capture, &keys[i], &stats[i]))
                continue;
            if (keys[i].mode < HOLD_MODES)
                visit(&keys[i], &stats[i], context);
            else
                count_damage(capture);
        }
    }
}
