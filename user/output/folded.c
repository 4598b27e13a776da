/*
 * Folded stacks, for flamegraph.pl and speedscope: "bank;main;pay;journal_lock [mutex] 1500".
 * With a baseline a line has two counts, which flamegraph.pl draws as a differential graph.
 */
#include "output/calltree.h"

struct folding {
    GString *out;
    GString *path;
    enum side first_side;
    /* The remainder from rounding to microseconds carries to the next line, so totals hold. */
    uint64_t carried_ns[SIDES];
};

static void append_line(struct folding *folding, const struct node *leaf)
{
    uint64_t us[SIDES];

    for (enum side side = 0; side < SIDES; side++) {
        uint64_t ns = folding->carried_ns[side] + leaf->wait_ns[side];

        us[side] = ns / NS_PER_US;
        folding->carried_ns[side] = ns % NS_PER_US;
    }
    if (us[BEFORE] == 0 && us[AFTER] == 0)
        return;
    g_string_append(folding->out, folding->path->str + strlen(";"));
    for (enum side side = folding->first_side; side < SIDES; side++)
        g_string_append_printf(folding->out, " %" PRIu64, us[side]);
    g_string_append_c(folding->out, '\n');
}

static void fold_children(struct folding *folding, const struct node *parent)
{
    GString *path = folding->path;
    size_t length = path->len;

    each_item (const struct node, node, parent->children) {
        g_string_append_printf(path, ";%s", node->label);
        g_strdelimit(path->str + length + 1, ";", ':');
        if (node->children->len == 0)
            append_line(folding, node);
        fold_children(folding, node);
        g_string_truncate(path, length);
    }
}

void render_folded(GString *out, const struct report *report, const struct render_options *options)
{
    g_autoptr(CallTree) root = calltree_build(report, options, false);
    g_autoptr(GString) path = g_string_new(NULL);
    struct folding folding = {
        .out = out,
        .path = path,
        .first_side = options->baseline ? BEFORE : AFTER,
    };

    fold_children(&folding, root);
}
