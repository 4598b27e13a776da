/* Findings that the tracker is given, and does not derive from threads. */
#include "analysis/tracker.h"
#include "unit.h"

static int create_tracker(void **state)
{
    *state = tracker_create(&(struct tracker_settings){.stall_ns = NS_PER_S});
    return 0;
}

static int destroy_tracker(void **state)
{
    tracker_destroy(*state);
    return 0;
}

static void open_finding(struct tracker *tracker, uint64_t duration_ns)
{
    struct finding *finding = finding_create(FINDING_SAFEPOINT);

    finding->duration_ns = duration_ns;
    tracker_open(tracker, "late", finding, 0);
}

static void assert_reports(struct tracker *tracker, uint64_t duration_ns, uint64_t occurrences,
                           bool active)
{
    g_autoptr(Report) report = report_create();

    tracker_report(tracker, 0, false, report);
    assert_int_equal(report->findings->len, occurrences > 0);
    each_item (const struct finding, finding, report->findings) {
        assert_int_equal(finding->duration_ns, duration_ns);
        assert_int_equal(finding->occurrences, occurrences);
        assert_int_equal(finding->active, active);
    }
}

static void stays_active_until_it_is_closed(void **state)
{
    g_autoptr(GPtrArray) no_threads = g_ptr_array_new();

    open_finding(*state, 100);
    open_finding(*state, 200);
    g_ptr_array_unref(tracker_judge(*state, no_threads, 60 * NS_PER_S));
    tracker_conclude(*state);
    assert_reports(*state, 200, 1, true);
    tracker_close(*state, "late");
    assert_reports(*state, 200, 1, false);
}

static void withdrawing_forgets_the_present_occurrence_only(void **state)
{
    open_finding(*state, 100);
    tracker_withdraw(*state, "late");
    assert_reports(*state, 0, 0, false);

    open_finding(*state, 200);
    tracker_close(*state, "late");
    open_finding(*state, 300);
    tracker_withdraw(*state, "late");
    assert_reports(*state, 200, 1, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(stays_active_until_it_is_closed, create_tracker,
                                        destroy_tracker),
        cmocka_unit_test_setup_teardown(withdrawing_forgets_the_present_occurrence_only,
                                        create_tracker, destroy_tracker),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
