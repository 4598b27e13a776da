#include "output/calltree.h"

#include "output/escape.h"
#include "output/samples.h"

static struct node *create_node(const char *label, enum node_kind kind)
{
    struct node *node = g_new0(struct node, 1);

    node->label = g_strdup(label);
    node->kind = kind;
    node->children = g_ptr_array_new_with_free_func((GDestroyNotify)calltree_destroy);
    return node;
}

void calltree_destroy(struct node *root)
{
    g_ptr_array_unref(root->children);
    g_free(root->label);
    g_free(root);
}

static struct node *find_child(struct node *parent, const char *name, enum node_kind kind)
{
    g_autofree char *label = escape_plain(name);
    guint low = 0;

    for (guint high = parent->children->len; low < high;) {
        guint middle = (low + high) / 2;
        struct node *child = parent->children->pdata[middle];
        int order = strcmp(label, child->label) ?: COMPARE(kind, child->kind);

        if (order == 0)
            return child;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    g_ptr_array_insert(parent->children, (int)low, create_node(label, kind));
    return parent->children->pdata[low];
}

struct descent {
    struct node *node;
    enum side side;
    uint64_t wait_ns;
};

static void descend(struct descent *descent, const char *name, enum node_kind kind)
{
    descent->node = find_child(descent->node, name, kind);
    descent->node->wait_ns[descent->side] += descent->wait_ns;
}

static void add_sample(struct descent descent, const struct sample *sample, bool with_address)
{
    const struct stack *stack = sample->blame->stack;
    g_autofree char *leaf = sample_leaf(sample, with_address);

    descent.node->wait_ns[descent.side] += descent.wait_ns;
    descend(&descent,
            sample->lock->command && *sample->lock->command ? sample->lock->command : "[process]",
            NODE_PROCESS);
    if (sample_gap(sample))
        descend(&descent, sample_gap(sample), NODE_MISSING);
    for (size_t i = stack->depth; i-- > 0;) {
        g_autofree char *label = frame_label(&stack->frames[i]);

        descend(&descent, label, stack->frames[i].flags & FRAME_SYSTEM ? NODE_LIBRARY : NODE_FRAME);
    }
    descend(&descent, leaf, sample->idle ? NODE_IDLE : NODE_LOCK);
    descent.node->type = sample->lock->type;
}

struct node *calltree_build(const struct report *report, const struct render_options *options)
{
    const struct report *baseline = options->baseline;
    struct node *root = create_node("all", NODE_ROOT);
    g_autoptr(GArray) samples = samples_collect(report, options->view);

    /* An address does not name the same lock in two runs. */
    each_element (const struct sample, sample, samples)
        add_sample((struct descent){root, AFTER, sample->blame->wait_ns}, sample, !baseline);
    if (!baseline)
        return root;

    g_autoptr(GArray) earlier = samples_collect(baseline, options->view);
    double scale = (double)report->duration_ns / (double)MAX(baseline->duration_ns, 1);

    each_element (const struct sample, sample, earlier) {
        double wait_ns = MIN((double)sample->blame->wait_ns * scale, 0x1p62);

        add_sample((struct descent){root, BEFORE, (uint64_t)wait_ns}, sample, false);
    }
    return root;
}
