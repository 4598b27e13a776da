#include "collectors/releases.h"

#define MAX_RELEASES 64 /* in a process */

struct recent_release {
    uint64_t lock;
    uint64_t at_ns;
    const struct stack *stack;
};

static void clear_release(void *release)
{
    stack_unref(((struct recent_release *)release)->stack);
}

/* Oldest first. */
static GArray *releases_of(struct process *process)
{
    GArray *releases = g_datalist_get_data(&process->attachments, "releases");

    if (!releases) {
        releases = g_array_new(false, false, sizeof(struct recent_release));
        g_array_set_clear_func(releases, clear_release);
        g_datalist_set_data_full(&process->attachments, "releases", releases,
                                 (GDestroyNotify)g_array_unref);
    }
    return releases;
}

void releases_blame(struct profile *profile, struct process *process, struct entry *entry,
                    const struct release_sample *sample)
{
    GArray *releases = releases_of(process);
    struct recent_release latest = {entry_identity(entry)->address,
                                    sample->start_ns + sample->duration_ns,
                                    stack_ref(sample->stack)};
    double weight_per_ns = (double)sample->weight_ns / (double)MAX(sample->duration_ns, 1);
    uint64_t blamed_until_ns = sample->start_ns;

    if (releases->len == MAX_RELEASES)
        g_array_remove_index(releases, 0);
    g_array_append_val(releases, latest);
    each_element (const struct recent_release, release, releases) {
        uint64_t until_ns = MIN(release->at_ns, latest.at_ns);

        if (release->lock != latest.lock || until_ns <= blamed_until_ns)
            continue;
        profile_add_sample(profile, entry, BLAME_HOLDER, release->stack,
                           (uint64_t)(weight_per_ns * (double)(until_ns - blamed_until_ns)), 0);
        blamed_until_ns = until_ns;
    }
}
