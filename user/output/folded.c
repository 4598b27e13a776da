/* Folded stacks, for flamegraph.pl and speedscope: "bank;main;pay;journal_lock [mutex] 1500". */
#include "output/samples.h"

struct folding {
    GString *out;
    uint64_t carried_ns;
};

static int compare_lines(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return strcmp(left, right);
}

static char *fold(const struct sample *sample)
{
    g_autoptr(GPtrArray) path = sample_path(sample);

    each_item (char, label, path)
        g_strdelimit(label, ";", ':');
    g_ptr_array_add(path, NULL);
    return g_strjoinv(";", (char **)path->pdata);
}

/* What rounding to microseconds takes from one line goes to the next, so the total is kept. */
static gboolean append_line(void *line, void *wait_ns, void *context)
{
    struct folding *folding = context;
    uint64_t ns = folding->carried_ns + *(uint64_t *)wait_ns;

    if (ns >= NS_PER_US)
        g_string_append_printf(folding->out, "%s %llu\n", (char *)line, ns / NS_PER_US);
    folding->carried_ns = ns % NS_PER_US;
    return false;
}

void render_folded(GString *out, const struct report *report, const struct render_options *options)
{
    g_autoptr(GArray) samples = samples_collect(report, options->view);
    g_autoptr(GTree) lines = g_tree_new_full(compare_lines, NULL, g_free, g_free);

    each_element (const struct sample, sample, samples) {
        g_autofree char *line = fold(sample);
        uint64_t *wait_ns = g_tree_lookup(lines, line);

        if (!wait_ns) {
            wait_ns = g_new0(uint64_t, 1);
            g_tree_insert(lines, g_steal_pointer(&line), wait_ns);
        }
        *wait_ns += sample->blame->wait_ns;
    }
    g_tree_foreach(lines, append_line, &(struct folding){.out = out});
}
