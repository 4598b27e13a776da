#include <stdbool.h>

#include "glibc_layout.h"
#include "unit.h"

#define GLIBC_WAIT     (FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME)
#define MONOTONIC_WAIT FUTEX_WAIT_BITSET_PRIVATE

UNIT_TEST(condition_variables_look_idle)
{
    assert_true(futex_wait_looks_idle(FUTEX_WAIT_PRIVATE, 0, false));
    assert_true(futex_wait_looks_idle(GLIBC_WAIT, 0, false));
    assert_true(futex_wait_looks_idle(GLIBC_WAIT, 1, false));
    assert_true(futex_wait_looks_idle(GLIBC_WAIT, 1000, false));
    assert_true(futex_wait_looks_idle(MONOTONIC_WAIT, 1000, true));
}

UNIT_TEST(no_lock_looks_idle)
{
    const __u32 one_reader_and_a_queue = 1 << 3 | RWLOCK_WRITE_LOCKED | RWLOCK_READERS_QUEUED;
    const __u32 tid = 1000;
    const __u32 rust_once_running = 5;

    assert_false(futex_wait_looks_idle(FUTEX_WAIT_PRIVATE, MUTEX_CONTENDED, false));
    assert_false(futex_wait_looks_idle(GLIBC_WAIT, MUTEX_CONTENDED, true));
    assert_false(futex_wait_looks_idle(FUTEX_LOCK_PI_PRIVATE, 0, false));
    assert_false(futex_wait_looks_idle(FUTEX_WAIT_PRIVATE, ONCE_RUNNING, false));
    assert_false(futex_wait_looks_idle(GLIBC_WAIT, RWLOCK_AWAITS_WRITER, false));
    assert_false(futex_wait_looks_idle(GLIBC_WAIT, one_reader_and_a_queue, false));
    assert_false(futex_wait_looks_idle(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, tid, false));
    assert_false(futex_wait_looks_idle(MONOTONIC_WAIT, rust_once_running, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(condition_variables_look_idle),
        cmocka_unit_test(no_lock_looks_idle),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
