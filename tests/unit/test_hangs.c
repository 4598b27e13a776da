#include "unit.h"

#include "analysis/hangs.h"
#include "sample_report.h"

#define LIMIT (60 * NS_PER_S)
#define LONG  (90 * NS_PER_S)
#define PID   7

/* A thread of the server that has had no progress for long. */
static struct snapshot_thread *add(struct report *report, int tid, const char *name,
                                   const char *stack)
{
    struct snapshot_group *group = snapshot_add_group(report->snapshot);
    struct snapshot_thread *thread = snapshot_add_thread(
        group, &(struct snapshot_thread){.pid = PID, .tid = tid, .blocked_ns = LONG});

    thread->name = name_new(name);
    thread->past.since_worked_ns = thread->past.since_served_ns = LONG;
    group->state = STATE_SLEEPING;
    group->blocked_ns = LONG;
    group->stack = sample_stack(stack);
    return thread;
}

static struct snapshot_thread *add_asker(struct report *report, int tid, const char *name)
{
    struct snapshot_thread *thread = add(report, tid, name, "~recv fetch:1 work:2");

    thread->past.has_rested = true;
    thread->channels = channels_create();
    channels_add(thread->channels, CHANNEL_SOCKET, 5, "TCP to 10.0.0.2:5432")->connection.side =
        SIDE_CONNECTED;
    return thread;
}

/* Its main thread accepts busily, and two workers wait for a peer. */
static struct report *create_server(void)
{
    struct report *report = report_create();

    add(report, PID, "shop", "~accept main:1")->past.since_worked_ns = 0;
    add_asker(report, 8, "worker-9");
    add_asker(report, 9, "worker-10");
    return report;
}

/* Takes the report. The server has one request of that age, and `unaccepted` connections. */
static struct hang *find_hang(struct report *report, uint64_t waited_ns, guint unaccepted)
{
    struct backlog *backlog = backlog_create(PID);

    g_hash_table_add(backlog->owners, GINT_TO_POINTER(PID));
    g_array_append_val(backlog->waits_ns, waited_ns);
    backlog->unaccepted = unaccepted;
    backlog->has_listener_stood = unaccepted > 0;
    backlog->listener = name_new("0.0.0.0:80");

    struct hang *hang = hang_judge(report, &(struct hang_sign){SIGN_BACKLOG, PID, backlog, LIMIT});

    backlog_destroy(backlog);
    report_destroy(report);
    return hang;
}

static enum demand judge(struct report *report, uint64_t waited_ns, guint unaccepted)
{
    struct hang *hang = find_hang(report, waited_ns, unaccepted);
    enum demand demand = hang ? hang->finding->demand : DEMAND_NONE;

    g_clear_pointer(&hang, hang_destroy);
    return demand;
}

UNIT_TEST(a_pool_that_stopped_as_requests_came_is_hung)
{
    assert_int_equal(judge(create_server(), LONG, 0), DEMAND_POOL);
}

UNIT_TEST(threads_that_began_to_wait_long_after_the_request_do_not_serve_it)
{
    assert_int_equal(judge(create_server(), 2 * LONG, 0), DEMAND_NONE);
}

UNIT_TEST(a_pool_with_a_free_worker_is_not_hung)
{
    struct report *report = create_server();

    add(report, 10, "worker-11", "~wait take:1 work:2");
    assert_int_equal(judge(report, LONG, 0), DEMAND_NONE);
}

UNIT_TEST(a_free_worker_of_a_sibling_cannot_read_these_requests)
{
    g_autoptr(Report) report = create_server();
    struct backlog *backlog = backlog_create(PID);
    const struct report_process family[] = {
        {.pid = 2}, {.pid = PID, .parent = 2}, {.pid = 20, .parent = 2}};
    uint64_t waited_ns = LONG;

    add(report, 2, "shop", "~wait main:1")->pid = 2;
    add(report, 21, "worker-1", "~wait take:1 work:2")->pid = 20;
    g_array_append_vals(report->processes, family, G_N_ELEMENTS(family));
    g_hash_table_add(backlog->owners, GINT_TO_POINTER(PID));
    g_array_append_val(backlog->waits_ns, waited_ns);
    backlog->unread = 1;

    struct hang *hang = hang_judge(report, &(struct hang_sign){SIGN_BACKLOG, PID, backlog, LIMIT});

    assert_non_null(hang);
    assert_int_equal(hang->finding->demand, DEMAND_UNREAD);
    assert_contains(hang->finding->summary, "All 2 workers of one process");
    hang_destroy(hang);
    backlog_destroy(backlog);
}

UNIT_TEST(a_worker_that_is_handed_data_is_only_slow)
{
    struct report *report = create_server();

    add_asker(report, 10, "worker-11")->past.since_served_ns = NS_PER_S;
    assert_int_equal(judge(report, LONG, 0), DEMAND_NONE);
}

UNIT_TEST(a_lone_watcher_of_a_peer_is_no_pool)
{
    struct report *report = report_create();

    add(report, PID, "shop", "~poll main:1");
    add_asker(report, 8, "watcher");
    assert_int_equal(judge(report, LONG, 0), DEMAND_NONE);
}

UNIT_TEST(a_listener_hangs_only_while_no_thread_of_its_owner_works)
{
    for (int works = 0; works < 2; works++) {
        struct report *report = report_create();

        add(report, PID, "shop", "~wait main:1");
        add(report, 8, "helper", "~wait help:1")->past.since_worked_ns = works ? 0 : LONG;
        assert_int_equal(judge(report, LONG, 3), works ? DEMAND_NONE : DEMAND_UNACCEPTED);
    }
}

UNIT_TEST(a_hang_of_workers_outlasts_its_clients)
{
    struct hang *hang = find_hang(create_server(), LONG, 0);

    assert_false(hang->ends_with_demand);
    hang_destroy(hang);
}

/* One that was seen to wait for its workers to start passes for a pool of one. */
UNIT_TEST(a_hang_of_a_main_thread_that_joins_ends_with_its_queue)
{
    for (int has_rested = 0; has_rested < 2; has_rested++) {
        struct report *report = report_create();
        struct snapshot_thread *main = add(report, PID, "shop", "~pthread_join main:1");
        struct snapshot_group *group = report->snapshot->pdata[0];

        main->past.has_rested = has_rested;
        group->waits_for.type = name_new("join");
        g_array_append_vals(group->waits_for.held_by, &(struct actor_id){.tid = 8}, 1);
        add(report, 8, "acceptor", "~wait accept_all:1");

        struct hang *hang = find_hang(report, LONG, 3);
        struct backlog later = {.unaccepted = 1};
        const struct hang_sign sign = {SIGN_BACKLOG, PID, &later, LIMIT};

        assert_true(hang->ends_with_demand && hang_is_demanded(hang, &sign));
        later.unaccepted = 0;
        assert_false(hang_is_demanded(hang, &sign));
        hang_destroy(hang);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_that_stopped_as_requests_came_is_hung),
        cmocka_unit_test(threads_that_began_to_wait_long_after_the_request_do_not_serve_it),
        cmocka_unit_test(a_pool_with_a_free_worker_is_not_hung),
        cmocka_unit_test(a_free_worker_of_a_sibling_cannot_read_these_requests),
        cmocka_unit_test(a_worker_that_is_handed_data_is_only_slow),
        cmocka_unit_test(a_lone_watcher_of_a_peer_is_no_pool),
        cmocka_unit_test(a_listener_hangs_only_while_no_thread_of_its_owner_works),
        cmocka_unit_test(a_hang_of_workers_outlasts_its_clients),
        cmocka_unit_test(a_hang_of_a_main_thread_that_joins_ends_with_its_queue),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
