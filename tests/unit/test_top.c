#include "unit.h"

#include "commands/top_view.h"
#include "sample_report.h"

/* After one second `steady` leads; in the next, only `bursty` is waited for. */
static struct report *report_after(uint64_t seconds)
{
    struct report *report = sample_empty_report();

    report->duration_ns = seconds * NS_PER_S;
    sample_waiter(sample_lock(report->locks, "mutex", "steady"), "pay:1", 90, 10 * NS_PER_MS);
    sample_waiter(sample_lock(report->locks, "rwlock", "bursty"), "lookup:2",
                  1 + 250 * (seconds - 1), NS_PER_MS);
    sample_waiter(sample_lock(report->idle, "condvar", "work_ready"), "next_job:3", 1, NS_PER_S);
    return report;
}

static int open_view(void **state)
{
    struct top_view *view = *state = g_new(struct top_view, 1);

    top_view_init(view, &(struct render_options){0});
    top_view_update(view, report_after(1));
    top_view_update(view, report_after(2));
    return 0;
}

static int close_view(void **state)
{
    top_view_deinit(*state);
    g_free(*state);
    return 0;
}

/* The screen after `keys`, in which a newline is Enter and a tilde Escape. */
static char *press(struct top_view *view, const char *keys)
{
    GString *screen = g_string_new(NULL);

    for (; *keys; keys++)
        assert_true(top_view_press(view, *keys == '\n'  ? TOP_ENTER
                                         : *keys == '~' ? TOP_BACK
                                                        : *keys));
    top_view_draw(view, screen, 80, 24);
    return g_string_free(screen, false);
}

UNIT_TEST(rates_cover_the_last_interval)
{
    g_autofree char *by_total = press(*state, "");
    g_autofree char *by_rate = press(*state, "s");

    assert_contains(by_total, "mutex    900 ms     0 ns        0");
    assert_contains(by_total, "rwlock   251 ms   250 ms      250");
    assert_contains(strstr(by_total, "steady"), "bursty");
    assert_contains(strstr(by_rate, "bursty"), "steady");
    assert_contains(by_rate, "*LOST/s");
}

UNIT_TEST(the_selection_follows_its_lock)
{
    g_autofree char *stacks = press(*state, "js\n");

    assert_contains(stacks, "rwlock bursty: 251 ms in 251 waits");
    assert_contains(stacks, "> lookup");
}

UNIT_TEST(the_filter_matches_functions_and_takes_q_as_text)
{
    g_autofree char *filtered = press(*state, "/LOOK\n");
    g_autofree char *empty = press(*state, "/q\n\n");
    g_autofree char *idle = press(*state, "~i");

    assert_contains(filtered, "bursty");
    assert_lacks(filtered, "steady");
    assert_contains(empty, "Nothing matches");
    assert_contains(idle, "work_ready");
    assert_false(top_view_press(*state, 'q'));
}

UNIT_TEST(a_deadlock_raises_the_banner_during_a_pause)
{
    g_autoptr(Report) hung = sample_report();

    g_free(press(*state, "p"));
    top_view_alert(*state, hung->findings->pdata[0]);

    g_autofree char *banner = press(*state, "");
    g_autofree char *findings = press(*state, "f");

    assert_contains(banner, "PAUSED");
    assert_contains(banner, "DEADLOCK in bank (pid 41)");
    assert_contains(findings, "waits for mutex journal_lock, held by 43");
}

UNIT_TEST(the_threads_page_asks_for_a_new_snapshot_each_time)
{
    struct top_view *view = *state;

    g_free(press(view, "t"));
    assert_true(view->page == PAGE_THREADS && !view->snapshot);
    view->snapshot = sample_empty_report();
    leads_add(view->snapshot->leads, LEAD_SPINNING, "thread 42 spins.");

    g_autofree char *screen = press(view, "");

    assert_contains(screen, "Lead: thread 42 spins.");
    g_free(press(view, "~t"));
    assert_null(view->snapshot);
}

static void assert_fits(const char *screen, size_t width)
{
    g_auto(GStrv) lines = g_strsplit(screen, "\n", -1);

    for (char **line = lines; *line; line++) {
        if (strlen(*line) > width)
            fail_msg("too wide: %s", *line);
    }
}

static struct report *report_of_rows(int rows)
{
    struct report *report = sample_report();

    report->duration_ns = rows * NS_PER_S;
    for (int i = 0; i < rows; i++) {
        struct report_lock *lock = sample_lock(report->locks, "mutex", NULL);

        sample_waiter(lock, "read_the_customers_row:9 work:30", 5, NS_PER_S);
        sample_holder(lock, "update_the_customers_row:22 work:31", 5, NS_PER_S);
    }
    sample_waiter(sample_lock(report->blocked, "disk", "fsync"), "commit:8", 1, NS_PER_S);
    report_sort(report);
    return report;
}

UNIT_TEST(a_growing_class_is_one_row_with_its_holder_in_80_columns)
{
    top_view_update(*state, report_of_rows(1));
    g_free(press(*state, "\n~"));
    top_view_update(*state, report_of_rows(3));

    g_autofree char *table = press(*state, "");
    g_autofree char *stacks = press(*state, "\n");
    g_autofree char *by_waits = press(*state, "~ss");
    g_autofree char *blocked = press(*state, "ii");

    assert_contains(table, "3 locks in read_the_customers_row mutex    15.0 s    5.0 s");
    assert_contains(table, "\n    holder 100%  update_the_customers_row (bank.c:22) < work\n");
    assert_lacks(table, "WAITS/s");
    assert_contains(by_waits, "*WAITS/s");
    assert_contains(stacks, "15.0 s in 15 waits");
    assert_contains(blocked, "waiter 100%  commit (bank.c:8)");
}

UNIT_TEST(a_lack_of_processors_takes_the_banners_line)
{
    struct report *report = report_after(3);
    struct report_lock *preempted = sample_lock(report->blocked, "cpu", NULL);

    sample_waiter(preempted, "", 9, NS_PER_S);
    preempted->run_queue_ns = preempted->wait_ns;
    top_view_update(*state, report);

    g_autofree char *screen = press(*state, "");
    g_auto(GStrv) lines = g_strsplit(screen, "\n", -1);

    assert_contains(lines[2], "LACK OF CPU");
    assert_contains(lines[3], "TOTAL");
}

UNIT_TEST(no_page_is_wider_than_80_columns)
{
    struct report *report = report_of_rows(3);
    g_autofree char *word = g_strnfill(200, 'x');
    g_autofree char *note = g_strdup_printf("A note on %s ends here.", word);

    report_add_note(report, note);
    top_view_update(*state, report);
    for (const char *key = "ssssss\n?f"; *key; key++) {
        g_autofree char *screen = press(*state, (char[]){*key, '\0'});

        assert_fits(screen, 80);
    }

    g_autofree char *end = press(*state, "G");

    assert_fits(end, 80);
    assert_contains(end, "x ends here.");
}

UNIT_TEST(every_page_fills_any_screen_exactly)
{
    for (const char *page = "~\nft?"; *page; page++) {
        g_free(press(*state, (char[]){*page, 'G', '\0'}));
        for (int size = 0; size < 30; size++) {
            g_autoptr(GString) screen = g_string_new(NULL);

            top_view_draw(*state, screen, size, size);

            g_auto(GStrv) lines = g_strsplit(screen->str, "\n", -1);

            assert_int_equal(g_strv_length(lines) - 1, MAX(size, 4));
        }
    }
}

#define VIEW_TEST(name) cmocka_unit_test_setup_teardown(name, open_view, close_view)

int main(void)
{
    const struct CMUnitTest tests[] = {
        VIEW_TEST(rates_cover_the_last_interval),
        VIEW_TEST(the_selection_follows_its_lock),
        VIEW_TEST(the_filter_matches_functions_and_takes_q_as_text),
        VIEW_TEST(a_deadlock_raises_the_banner_during_a_pause),
        VIEW_TEST(the_threads_page_asks_for_a_new_snapshot_each_time),
        VIEW_TEST(a_growing_class_is_one_row_with_its_holder_in_80_columns),
        VIEW_TEST(a_lack_of_processors_takes_the_banners_line),
        VIEW_TEST(no_page_is_wider_than_80_columns),
        VIEW_TEST(every_page_fills_any_screen_exactly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
