#include "unit.h"

#include <dirent.h>
#include <sys/syscall.h>

#include "analysis/profile.h"
#include "collectors/sleep_kinds.h"
#include "report/blocked.h"
#include "report/merge.h"
#include "sample_report.h"

static const struct render_options view_all = {.view = VIEW_ALL};

static void add_row(GPtrArray *list, const char *type, const char *name, uint64_t wait_ms,
                    uint64_t run_queue_ms)
{
    struct report_lock *row = sample_lock(list, type, name);

    sample_waiter(row, "flush:5 main", 1, wait_ms * NS_PER_MS);
    row->run_queue_ns = run_queue_ms * NS_PER_MS;
}

UNIT_TEST(sleeps_are_sorted_into_kinds)
{
    static const struct {
        int cause, file_type, syscall;
        const char *expected;
    } cases[] = {
        {SLEEP_INTERRUPTIBLE, DT_SOCK, SYS_read, "network read"},
        {SLEEP_INTERRUPTIBLE, DT_FIFO, SYS_sendfile, "pipe sendfile"},
        {SLEEP_INTERRUPTIBLE, DT_CHR, SYS_read, "device read"},
        {SLEEP_INTERRUPTIBLE, UINT8_MAX, SYS_accept4, "network accept4"},
        {SLEEP_INTERRUPTIBLE, 0, SYS_epoll_pwait, "poll epoll_pwait"},
        {SLEEP_INTERRUPTIBLE, 0, SYS_semtimedop, "other semtimedop"},
        {SLEEP_INTERRUPTIBLE, 0, INT16_MAX, "other "},
        {SLEEP_INTERRUPTIBLE, 0, SYS_flock, " flock"},
        {SLEEP_UNINTERRUPTIBLE, 0, SYS_fdatasync, "disk fdatasync"},
        {SLEEP_UNINTERRUPTIBLE, 0, NO_SYSCALL, "memory page fault"},
        {SLEEP_IO, 0, NO_SYSCALL, "disk page fault"},
        {SLEEP_IO, 0, SYS_io_uring_enter, "disk io_uring_enter"},
        {SLEEP_THROTTLED, 0, NO_SYSCALL, "throttled "},
        {SLEEP_INODE_LOCK, DT_DIR, NO_SYSCALL, "inode-lock directory spool"},
        {SLEEP_KERNEL_LOCK, DT_FIFO, SYS_write, "kernel-lock in write"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct sleep_key key = {{41, 1}, cases[i].cause, cases[i].file_type, cases[i].syscall, 0};
        const struct wait_type *kind = sleep_kind(&key);
        name_t name = sleep_name(&key, "spool");
        g_autofree char *found = g_strdup_printf("%s %s", kind ? kind->name : "", name ?: "");

        assert_string_equal(found, cases[i].expected);
        name_unref(name);
    }
}

UNIT_TEST(processors_are_the_trouble_only_when_they_cost_enough)
{
    static const struct {
        uint64_t lock_ms, lock_run_queue_ms, preempted_ms, throttled_ms;
        enum processor_trouble expected;
    } cases[] = {
        {0, 0, 1000, 0, PROCESSOR_ENOUGH},        {0, 0, 2000, 0, PROCESSOR_LACKING},
        {30000, 500, 2000, 0, PROCESSOR_ENOUGH},  {3000, 2000, 0, 0, PROCESSOR_LACKING},
        {30000, 0, 0, 1000, PROCESSOR_THROTTLED}, {0, 0, 0, 400, PROCESSOR_ENOUGH},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Report) report = sample_empty_report();

        add_row(report->locks, "mutex", "journal_lock", cases[i].lock_ms,
                cases[i].lock_run_queue_ms);
        add_row(report->blocked, "cpu", NULL, cases[i].preempted_ms, cases[i].preempted_ms);
        add_row(report->blocked, "throttled", NULL, cases[i].throttled_ms, cases[i].throttled_ms);
        assert_int_equal(blocked_judge_processors(report).trouble, cases[i].expected);
    }
}

UNIT_TEST(the_text_has_a_line_of_kinds_or_all_of_them)
{
    g_autoptr(Report) report = sample_empty_report();

    add_row(report->locks, "mutex", "journal_lock", 3000, 2000);
    add_row(report->blocked, "disk", "fsync", 4500, 0);
    add_row(report->blocked, "disk", "write", 1500, 0);
    add_row(report->blocked, "net\033work", "read", 1000, 0);

    g_autofree char *brief = sample_render(render_text, report, NULL);
    g_autofree char *whole = sample_render(render_text, report, &view_all);

    assert_contains(brief, "LACK OF CPU: threads waited 2.0 s for a processor, 2.0 s of it within");
    assert_contains(brief, "Other blocked time: disk 6.0 s, net");
    assert_lacks(brief, "fsync");
    assert_contains(whole, "All blocked time, summed over threads: 10.0 s\n");
    assert_contains(whole, " 75%  fsync: flush (bank.c:5) < main\n     25%  write: flush");
    assert_lacks(brief, "\033");
    assert_lacks(whole, "\033");
}

UNIT_TEST(a_merge_with_the_futex_source_says_what_that_missed)
{
    g_autoptr(Report) older = sample_empty_report();
    g_autoptr(Report) newer = sample_empty_report();

    older->source = name_new("futex");
    newer->source = name_new("sched");

    g_autoptr(Report) both = report_merge((const struct report *[]){older, newer}, 2);
    g_autofree char *of_both = sample_render(render_text, both, &view_all);
    g_autofree char *of_newer = sample_render(render_text, newer, &view_all);

    assert_contains(of_both, "The futex source sees only futex waits");
    assert_lacks(of_newer, "The futex source");
}

/* The kernel's totals after so many sleeps of 1 ms, each of which lost the lock. */
static struct report *report_after(struct profile *profile, uint32_t sleeps)
{
    static const struct wait_type mutex = {"mutex", WAIT_LOCK};
    struct entry *entry = profile_entry(profile, &(struct profile_key){{1, 1}, .address = 8});
    struct wait_totals totals = {sleeps * NS_PER_MS, NS_PER_MS, .run_queue_ns = sleeps * NS_PER_US,
                                 .max_retried_ns = sleeps * NS_PER_MS};
    struct report *report = report_create();

    totals.histogram[histogram_bucket(NS_PER_MS)] = sleeps;
    totals.corrections[histogram_bucket(NS_PER_MS)] = -sleeps;
    totals.corrections[histogram_bucket(sleeps * NS_PER_MS)] = 1;
    entry_identify(entry, &(struct lock_identity){&mutex, 8, .certainty = CERTAINTY_FROM_STACK});
    entry_read_totals(entry, &totals, 0);
    report->duration_ns = NS_PER_S;
    profile_report(profile, 0, true, report);
    return report;
}

UNIT_TEST(a_whole_wait_grows_from_window_to_window)
{
    struct profile *profile = profile_create();

    for (uint32_t sleeps = 100; sleeps <= 200; sleeps += 100) {
        g_autoptr(Report) report = report_after(profile, sleeps);
        const struct report_lock *lock = report->locks->pdata[0];
        uint64_t whole_waits = 0;

        for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
            whole_waits += lock->whole_histogram[i];
        assert_int_equal(whole_waits, 1);
        assert_int_equal(lock->waits, 100);
        assert_int_equal(lock->run_queue_ns, 100 * NS_PER_US);
        assert_int_equal(lock->max_wait_ns, NS_PER_MS);
        assert_int_equal(lock->max_whole_wait_ns, sleeps * NS_PER_MS);
    }
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sleeps_are_sorted_into_kinds),
        cmocka_unit_test(processors_are_the_trouble_only_when_they_cost_enough),
        cmocka_unit_test(the_text_has_a_line_of_kinds_or_all_of_them),
        cmocka_unit_test(a_merge_with_the_futex_source_says_what_that_missed),
        cmocka_unit_test(a_whole_wait_grows_from_window_to_window),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
