#include "unit.h"

#include "analysis/order.h"

/* A letter is a lock; in lower case it is taken for reading. */
static struct ordered_lock lock_of(char letter, int tid)
{
    uint32_t id = g_ascii_toupper(letter);

    return (struct ordered_lock){
        id, {id, 0}, id * tid, g_ascii_islower(letter) ? HOLD_READ : HOLD_WRITE};
}

/* "1AB 2BA": thread 1 takes B under A, and thread 2 A under B. "1!" retracts thread 1's orders. */
static guint cycle_length(const char *story)
{
    g_autoptr(GArray) inversions = g_array_new(false, false, sizeof(struct inversion));
    g_auto(GStrv) steps = g_strsplit(story, " ", -1);
    struct order_graph *graph = order_graph_create();

    for (char **step = steps; *step; step++) {
        int tid = **step - '0';
        struct lock_order order = {.count = strlen(*step) - 2};

        for (guint i = 0; i < order.count; i++)
            order.held[i] = lock_of((*step)[1 + i], tid);
        order.wanted = lock_of((*step)[1 + order.count], tid);
        if (order.count == 0)
            order_graph_retract(graph, tid);
        else
            assert_true(order_graph_add(graph, tid, &order, inversions));
    }
    order_graph_destroy(graph);
    assert_in_range(inversions->len, 0, 1);
    return inversions->len ? g_array_index(inversions, struct inversion, 0).count : 0;
}

UNIT_TEST(finds_cycles_that_could_happen)
{
    assert_int_equal(cycle_length("1AB 2BA"), 2);
    assert_int_equal(cycle_length("1AB 2BA 2BA"), 2);
    assert_int_equal(cycle_length("1AB 2BC 3CA"), 3);
    assert_int_equal(cycle_length("1gAB 2gBA"), 2);
    assert_int_equal(cycle_length("1GAB 1AB 2GBA"), 2);
    assert_int_equal(cycle_length("1aB 2bA"), 2);
    assert_int_equal(cycle_length("1AB 1BA 2AB"), 2);
    assert_int_equal(cycle_length("1AB 1! 1AB 2BA"), 2);
}

UNIT_TEST(passes_over_cycles_that_could_not)
{
    assert_int_equal(cycle_length("1AB 1BA"), 0);
    assert_int_equal(cycle_length("1AB 2BC 1CA"), 0);
    assert_int_equal(cycle_length("1GAB 2GBA"), 0);
    assert_int_equal(cycle_length("1gAB 2GBA"), 0);
    assert_int_equal(cycle_length("1GAB 2BC 3GCA"), 0);
    assert_int_equal(cycle_length("1Ab 2bA"), 0);
    assert_int_equal(cycle_length("1AB 1! 2BA"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_cycles_that_could_happen),
        cmocka_unit_test(passes_over_cycles_that_could_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
