#include "unit.h"

#include "analysis/graph.h"

#define MAX_NODES  8
#define MAX_GROUPS 3
#define TRIALS     20000
#define SEED       20260101

/* Sets of nodes are bit masks here. */
struct model {
    guint nodes;
    bool breakable[MAX_NODES];
    guint groups[MAX_NODES][MAX_GROUPS]; /* 0 where there is none */
};

static struct model random_model(GRand *random)
{
    struct model model = {.nodes = g_rand_int_range(random, 1, MAX_NODES + 1)};

    for (guint node = 0; node < model.nodes; node++) {
        int groups = g_rand_int_range(random, 0, MAX_GROUPS + 1);

        model.breakable[node] = g_rand_int_range(random, 0, 8) == 0;
        for (int group = 0; group < groups; group++) {
            do
                model.groups[node][group] |= 1U << g_rand_int_range(random, 0, (int)model.nodes);
            while (g_rand_boolean(random));
        }
    }
    return model;
}

static struct graph *graph_of(const struct model *model)
{
    struct graph *graph = graph_create(model->nodes);

    for (guint node = 0; node < model->nodes; node++) {
        for (int group = 0; group < MAX_GROUPS && model->groups[node][group]; group++) {
            guint holders[MAX_NODES];
            guint count = 0;

            for (guint holder = 0; holder < model->nodes; holder++) {
                if (model->groups[node][group] >> holder & 1)
                    holders[count++] = holder;
            }
            graph_add_group(graph, node, holders, count, model->breakable[node]);
        }
    }
    return graph;
}

/* The nodes of `set` that keep `node` waiting for good. */
static guint blockers(const struct model *model, guint node, guint set)
{
    guint found = 0;

    for (int group = 0; group < MAX_GROUPS && !model->breakable[node]; group++) {
        if ((model->groups[node][group] & ~set) == 0)
            found |= model->groups[node][group];
    }
    return found;
}

/* The definition: from each node, waits that the set blocks lead to all of it. */
static bool is_deadlock(const struct model *model, guint set)
{
    for (guint from = 0; from < model->nodes; from++) {
        guint reached = blockers(model, from, set);

        for (guint i = 0; i < model->nodes * model->nodes; i++) {
            if (reached >> i % model->nodes & 1)
                reached |= blockers(model, i % model->nodes, set);
        }
        if (set >> from & 1 && reached != set)
            return false;
    }
    return true;
}

/* Tries every subset, and gives each node the union of the deadlocks that it is in. */
static void ask_oracle(const struct model *model, guint largest[MAX_NODES])
{
    for (guint set = 1; set < 1U << model->nodes; set++) {
        bool found = is_deadlock(model, set);

        for (guint node = 0; found && node < model->nodes; node++)
            largest[node] |= set >> node & 1 ? set : 0;
    }
}

UNIT_TEST(agrees_with_brute_force_on_random_graphs)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    guint by_count[3] = {0};

    for (int trial = 0; trial < TRIALS; trial++) {
        struct model model = random_model(random);
        struct graph *graph = graph_of(&model);
        g_autoptr(GPtrArray) deadlocks = graph_find_deadlocks(graph);
        guint expected[MAX_NODES] = {0};
        guint found[MAX_NODES] = {0};

        ask_oracle(&model, expected);
        each_item (const GArray, deadlock, deadlocks) {
            guint set = 0;

            each_element (const guint, node, deadlock)
                set |= 1U << *node;
            each_element (const guint, node, deadlock) {
                assert_int_equal(found[*node], 0);
                found[*node] = set;
            }
        }
        if (memcmp(found, expected, sizeof found) != 0)
            fail_msg("trial %d of seed %d differs from the oracle", trial, SEED);
        by_count[MIN(deadlocks->len, 2)]++;
        graph_destroy(graph);
    }
    /* The trials had no deadlock, one, and several. */
    for (size_t i = 0; i < G_N_ELEMENTS(by_count); i++)
        assert_true(by_count[i] > TRIALS / 50);
}

UNIT_TEST(gives_a_long_cycle_in_order)
{
    enum {
        NODES = 10000
    };
    struct graph *graph = graph_create(NODES);

    for (guint node = 0; node < NODES; node++)
        graph_add_group(graph, node, &(guint){(node + NODES - 1) % NODES}, 1, false);

    g_autoptr(GPtrArray) deadlocks = graph_find_deadlocks(graph);
    const GArray *cycle = deadlocks->pdata[0];

    assert_int_equal(cycle->len, NODES);
    for (guint i = 0; i < NODES; i++)
        assert_int_equal(g_array_index(cycle, guint, i), (NODES - i) % NODES);
    graph_destroy(graph);
}

UNIT_TEST(a_waiter_is_behind_only_if_its_whole_group_is)
{
    struct model model = {
        .nodes = 5, .groups = {{0x1}, {0x1}, {0x3}, {0x11}}, .breakable[1] = true};
    struct graph *graph = graph_of(&model);
    g_autoptr(GArray) set = g_array_new(false, true, sizeof(guint));
    bool taken[5] = {true};

    graph_add_blocked(graph, g_array_set_size(set, 1), 0, taken);
    assert_memory_equal(taken, ((bool[]){true, true, true, false, false}), sizeof taken);
    graph_destroy(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_brute_force_on_random_graphs),
        cmocka_unit_test(gives_a_long_cycle_in_order),
        cmocka_unit_test(a_waiter_is_behind_only_if_its_whole_group_is),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
