#include "unit.h"

#include <sched.h>

#include "sources/procfs/sleep_clock.h"
#include "util/procfs.h"

#define PID 41
#define TID 42

/* The files of a made-up /proc. NULL is a file that the kernel does not have. */
static const char *our_sched;
static const char *sleepers_sched;

/* The linker's --wrap sends the product's calls of procfs_read() to this stand-in. */
typeof(procfs_read) __wrap_procfs_read;

char *__wrap_procfs_read(const char *format, ...)
{
    if (g_str_has_prefix(format, "/proc/thread-self/"))
        return g_strdup(our_sched);
    if (g_str_has_suffix(format, "/sched"))
        return g_strdup(sleepers_sched);

    GString *stat = g_string_new("42 (sleeper) S");

    for (int field = 4; field <= 52; field++)
        g_string_append_printf(stat, " %d", field == 39 ? sched_getcpu() : 0);
    return g_string_free(stat, false);
}

struct dated {
    bool is_from_now;
    bool is_from_two_seconds_ago;
    bool has_missed;
    bool has_failed;
};

static struct dated date_sleeper(const char *ours, const char *sleepers)
{
    struct sleep_clock *clock = sleep_clock_create();

    our_sched = ours;
    sleepers_sched = sleepers;

    uint64_t before_ns = now_ns();
    uint64_t since_ns = sleep_clock_since(clock, PID, TID);
    uint64_t after_ns = now_ns();
    uint64_t later_ns = since_ns + 2 * NS_PER_S;
    struct dated dated = {
        .is_from_now = since_ns >= before_ns && since_ns <= after_ns,
        .is_from_two_seconds_ago = later_ns >= before_ns && later_ns <= after_ns,
        .has_missed = sleep_clock_has_missed(clock),
        .has_failed = sleep_clock_has_failed(clock),
    };

    sleep_clock_destroy(clock);
    return dated;
}

#define SCHED(name, ms) name " (42, #threads: 2)\n-----\nse.exec_start      :   " ms "\n"

UNIT_TEST(a_sleep_is_dated_by_its_processors_clock)
{
    struct dated dated =
        date_sleeper(SCHED("lockbpf", "9000.000500"), SCHED("\nse.exec_start:1.0", "7000.000500"));

    assert_true(dated.is_from_two_seconds_ago);
    assert_false(dated.has_missed || dated.has_failed);
}

UNIT_TEST(a_time_that_the_kernel_cleared_is_missed_by_no_fault_of_the_host)
{
    struct dated dated = date_sleeper(SCHED("lockbpf", "9000.000500"), SCHED("moved", "0.000000"));

    assert_true(dated.is_from_now);
    assert_true(dated.has_missed);
    assert_false(dated.has_failed);
}

UNIT_TEST(a_kernel_without_the_file_dates_no_sleep)
{
    struct dated dated = date_sleeper(NULL, NULL);

    assert_true(dated.is_from_now);
    assert_true(dated.has_missed && dated.has_failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sleep_is_dated_by_its_processors_clock),
        cmocka_unit_test(a_time_that_the_kernel_cleared_is_missed_by_no_fault_of_the_host),
        cmocka_unit_test(a_kernel_without_the_file_dates_no_sleep),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
