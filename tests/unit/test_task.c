#include "unit.h"

#include "sources/procfs/task.h"

UNIT_TEST(a_name_cannot_pose_as_a_field_of_status)
{
    struct task_status status;

    assert_true(task_parse_status("Name:\t\\\\\\nState:\tR\nState:\tD (disk sleep)\n"
                                  "NStgid:\t41\t1\nNSpid:\t42\t2\nVmSize:\t8 kB\n"
                                  "SigPnd:\t0002\nShdPnd:\t0000\nSigBlk:\t0002\n"
                                  "voluntary_ctxt_switches:\t7\nnonvoluntary_ctxt_switches:\t2\n",
                                  &status));
    assert_string_equal(status.name, "\\\nState:\tR");
    assert_int_equal(status.run, RUN_STATE_ASLEEP);
    assert_true(status.is_uninterruptible);
    assert_false(status.has_signal_pending);
    assert_int_equal(status.inner_pid, 1);
    assert_int_equal(status.inner_tid, 2);
    assert_int_equal(status.sleeps, 7);
    assert_int_equal(status.switches, 9);
}

UNIT_TEST(a_thread_without_memory_has_exited)
{
    struct task_status status;

    assert_true(task_parse_status("Name:\tworker\nState:\tS (sleeping)\n", &status));
    assert_int_equal(status.run, RUN_STATE_EXITED);
    assert_false(task_parse_status(NULL, &status));
}

UNIT_TEST(a_name_cannot_shift_the_fields_of_stat)
{
    g_autoptr(GString) text = g_string_new("42 (a) S 1 (b) S");
    struct task_stat stat;

    assert_false(task_parse_stat(text->str, &stat));
    for (int field = 4; field <= 52; field++)
        g_string_append_printf(text, " %d", field == 9 ? 0x40 : field);
    assert_true(task_parse_stat(text->str, &stat));
    assert_int_equal(stat.parent, 4);
    assert_true(stat.is_forked && !stat.is_kernel);
    assert_int_equal(stat.cpu_ticks, 14 + 15);
    assert_int_equal(stat.started, 22);
    assert_int_equal(stat.processor, 39);
    assert_int_equal(stat.exit_status, 52);
}

UNIT_TEST(reads_each_form_of_a_call)
{
    struct thread_state thread = {.run = RUN_STATE_ASLEEP};

    assert_true(task_parse_call("202 0xa0 0xa1 0xa2 0xa3 0xa4 0xa5 0x7ff0 0x4010\n", &thread));
    assert_int_equal(thread.syscall, 202);
    assert_int_equal(thread.registers.value[syscall_argument_register(5)], 0xa5);
    assert_int_equal(thread.registers.value[REGISTER_PC], 0x4010);
    assert_true(thread.registers.value[REGISTER_FP] == UNKNOWN_FRAME_POINTER);

    assert_true(task_parse_call("-1 0x7fe0 0x4020\n", &thread));
    assert_int_equal(thread.syscall, NO_SYSCALL);
    assert_int_equal(thread.registers.value[REGISTER_SP], 0x7fe0);

    assert_true(task_parse_call("running\n", &thread));
    assert_int_equal(thread.run, RUN_STATE_RUNNING);
    assert_false(task_parse_call(NULL, &thread));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_cannot_pose_as_a_field_of_status),
        cmocka_unit_test(a_thread_without_memory_has_exited),
        cmocka_unit_test(a_name_cannot_shift_the_fields_of_stat),
        cmocka_unit_test(reads_each_form_of_a_call),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
