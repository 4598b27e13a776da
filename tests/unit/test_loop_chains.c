#include "unit.h"

#include "analysis/snapshot.h"
#include "sample_report.h"

#define LONG (90 * NS_PER_S)
#define PID  7

static struct snapshot_thread *actor_of(struct snapshot_group *group)
{
    return &g_array_index(group->threads, struct snapshot_thread, 0);
}

/* An actor that has long waited for `type`. Those that begin with "idle" are waits for work. */
static struct snapshot_group *add(struct report *report, struct actor_id id, const char *type,
                                  const char *stack)
{
    struct snapshot_group *group = snapshot_add_group(report->snapshot);

    snapshot_add_thread(group, &(struct snapshot_thread){.id = id, .blocked_ns = LONG});
    group->state = STATE_SLEEPING;
    group->blocked_ns = LONG;
    group->stack = sample_stack(stack);
    group->waits_for.type = name_new(type);
    group->waits_for.text = name_new(type);
    group->is_waiting_for_work = g_str_has_prefix(type, "idle");
    return group;
}

static struct actor_id task(uint64_t address)
{
    return (struct actor_id){PID, PID, address};
}

static struct snapshot_thread *add_loop(struct report *report, enum loop_state state)
{
    struct snapshot_thread *thread =
        actor_of(add(report, task(0), state == LOOP_RUNS ? "a sleep" : "idle poll", "~wait run:1"));

    thread->loop.state = state;
    return thread;
}

static void add_main_task(struct report *report, uint64_t awaited)
{
    struct snapshot_group *group = add(report, task(1), "a task", "~await main:2");
    struct actor_id holder = task(awaited);

    actor_of(group)->part = PART_MAIN_TASK;
    g_array_append_val(group->waits_for.held_by, holder);
}

static struct channel *add_channel(struct snapshot_thread *actor, enum channel_kind kind)
{
    actor->channels = channels_create();
    return channels_add(actor->channels, kind, 5, "TCP to 10.0.0.2:5432");
}

/* `expected` has the tasks of each lead's steps, with 0 for a thread: "0 1 2;". */
static void assert_chains(struct report *report, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);

    snapshot_conclude(report);
    each_item (const struct lead, lead, report->leads) {
        each_item (const struct chain_step, step, lead->chain)
            g_string_append_printf(text, "%" PRIu64 " ", step->task);
        g_string_append_c(text, ';');
    }
    assert_string_equal(text->str, expected);
}

static const char *first_text(const struct report *report)
{
    return ((const struct lead *)report->leads->pdata[0])->text;
}

UNIT_TEST(a_chain_passes_from_a_loop_through_its_tasks_into_a_socket)
{
    g_autoptr(Report) report = report_create();

    add_loop(report, LOOP_WAITS);
    add_main_task(report, 2);
    add_channel(actor_of(add(report, task(2), "idle read", "~await query:3")), CHANNEL_SOCKET)
        ->connection.side = SIDE_CONNECTED;
    assert_chains(report, "0 1 2 ;");
    assert_contains(first_text(report), "10.0.0.2:5432");
}

UNIT_TEST(the_main_task_starts_a_chain_though_timers_wake_its_loop)
{
    g_autoptr(Report) report = report_create();
    struct snapshot_thread *loop = add_loop(report, LOOP_WAITS);

    loop->blocked_ns = ((struct snapshot_group *)report->snapshot->pdata[0])->blocked_ns = 0;
    add_main_task(report, 2);
    add(report, task(2), "a future", "~await query:3");
    assert_chains(report, "1 2 ;");
}

UNIT_TEST(a_task_that_ran_while_it_was_read_closes_no_cycle_through_its_loop)
{
    g_autoptr(Report) report = report_create();
    struct snapshot_thread *loop = add_loop(report, LOOP_WAITS);

    loop->blocked_ns = ((struct snapshot_group *)report->snapshot->pdata[0])->blocked_ns = 0;
    add_main_task(report, 0);
    assert_chains(report, "");
}

UNIT_TEST(the_tasks_of_an_idle_server_give_no_lead)
{
    g_autoptr(Report) report = report_create();

    add_channel(add_loop(report, LOOP_WAITS), CHANNEL_LISTENER);
    add_main_task(report, 2);
    add(report, task(2), "a future", "~await serve:3");
    add(report, task(3), "idle queue", "~await consume:4");
    assert_chains(report, "");
}

UNIT_TEST(a_stuck_loop_is_the_one_lead_even_in_a_server)
{
    g_autoptr(Report) report = report_create();
    struct snapshot_thread *loop = add_loop(report, LOOP_RUNS);

    loop->loop.stuck_ns = LONG;
    add_channel(loop, CHANNEL_LISTENER);
    add_main_task(report, 2);
    add(report, task(2), "a future", "~await serve:3");
    assert_chains(report, "0 ;");
    assert_contains(first_text(report), "kept its event loop in one callback for 90.0 s");
}

UNIT_TEST(a_loop_that_lingers_is_a_lead_unless_it_listens)
{
    for (int listens = 0; listens < 2; listens++) {
        g_autoptr(Report) report = report_create();
        struct snapshot_thread *loop = add_loop(report, LOOP_LINGERS);

        loop->loop.kept_by = name_new("a timer");
        if (listens)
            add_channel(loop, CHANNEL_LISTENER);
        assert_chains(report, listens ? "" : "0 ;");
        if (!listens)
            assert_contains(first_text(report), "event loop is kept alive by a timer");
    }
}

UNIT_TEST(a_cancelled_task_that_is_awaited_is_a_lead_though_it_only_sleeps)
{
    g_autoptr(Report) report = report_create();

    add_channel(add_loop(report, LOOP_WAITS), CHANNEL_LISTENER);
    add_main_task(report, 2);
    actor_of(add(report, task(2), "idle timer", "~await flush:3"))->part = PART_CANCELLED;
    assert_chains(report, "0 1 2 ;");
    assert_contains(first_text(report), "although it was cancelled");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_passes_from_a_loop_through_its_tasks_into_a_socket),
        cmocka_unit_test(the_main_task_starts_a_chain_though_timers_wake_its_loop),
        cmocka_unit_test(a_task_that_ran_while_it_was_read_closes_no_cycle_through_its_loop),
        cmocka_unit_test(the_tasks_of_an_idle_server_give_no_lead),
        cmocka_unit_test(a_stuck_loop_is_the_one_lead_even_in_a_server),
        cmocka_unit_test(a_loop_that_lingers_is_a_lead_unless_it_listens),
        cmocka_unit_test(a_cancelled_task_that_is_awaited_is_a_lead_though_it_only_sleeps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
