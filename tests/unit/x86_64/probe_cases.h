/* The part of test_probe_points.c that is x86-64's. */
#pragma once

/* The shape of libcuda's exports. */
FUNCTION(stub, "cmpl $1,(%rdi); je 2f; push %rbp; mov %rsp,%rbp; sub $16,%rsp; call *%rsi;"
               "test %eax,%eax; jne 1f; leave; ret;"
               "1: call *%rdx; leave; ret;"
               "2: mov $4,%eax; ret");
FUNCTION(results, "push %rbx; call *%rsi; test %eax,%eax; js 1f; call *%rsi; jmp 2f;"
                  "1: xor %eax,%eax; pop %rbx; ret;"
                  "2: mov %edx,%eax; pop %rbx; ret");
FUNCTION(loads_result, "push %rbx; call *%rsi; jmp 1f; 1: mov (%rbx),%eax; pop %rbx; ret");
FUNCTION(changes_a_byte, "push %rbx; call *%rsi; jmp 1f; 1: sete %al; pop %rbx; ret");
FUNCTION(spins, "push %rbx; 1: cmpl $0,(%rdi); je 1b; pop %rbx; ret");
FUNCTION(sleeps, "push %rbx; jmp 1f; 1: syscall; pop %rbx; ret");
FUNCTION(switches, "push %rbx; test %edi,%edi; je 1f; jmp *%rax; 1: pop %rbx; ret");
FUNCTION(late_push,
         "sub $24,%rsp; pxor %xmm0,%xmm0; mov %rdi,8(%rsp); sete %al; push $1; push %rbx; ud2");
FUNCTION(retries,
         "mov (%rdi),%eax; 1: test %eax,%eax; je 2f; lock cmpxchg %edx,(%rdi); jne 1b; 2: ret");
FUNCTION(walks, "mov (%rdi),%eax; 1: test %eax,%eax; je 2f; mov (%rdi),%rdi; jmp 1b; 2: ret");
FUNCTION(stores_first, "movl $1,(%rdi); push %rbx; ud2");

UNIT_TEST(a_return_is_probed_at_the_jump_before_it)
{
    assert_returns("stub", false, "14 fp+8; ret; ret; ");
    assert_returns("results", true, "18 sp+8 =0; 0 sp+8 r1; ");
    assert_returns("loads_result", false, "0 sp+8; ");
}

UNIT_TEST(a_jump_that_would_mislead_is_passed_over)
{
    assert_returns("loads_result", true, "ret; ");
    assert_returns("changes_a_byte", true, "ret; ");
    assert_returns("spins", false, "ret; ");
    assert_returns("sleeps", false, "ret; ");
    assert_returns("switches", false, "ret; ");
}

UNIT_TEST(an_entry_moves_past_whatever_spares_its_arguments)
{
    uint32_t pushed;

    assert_true(entry_is_emulated("late_push", 1, &pushed));
    assert_int_equal(pushed, 32);
    assert_true(entry_is_emulated("stores_first", 0, &pushed));
    assert_false(entry_is_emulated("stores_first", 1, &pushed));
}

UNIT_TEST(a_try_is_probed_in_its_loop_if_that_spares_the_argument)
{
    struct symbol retries = function_named("retries");
    struct symbol walks = function_named("walks");
    uint32_t pushed;

    assert_false(entry_is_emulated("retries", 1, &pushed));
    assert_true(is_emulated(probe_point_of_each_try(image, &retries, 1, &pushed)));
    assert_int_equal(probe_point_of_each_try(image, &walks, 1, &pushed), walks.start);
}

#define assert_as_processor(code, suffix, flags)                                                   \
    do {                                                                                           \
        bool holds;                                                                                \
                                                                                                   \
        __asm__("lea -128(%%rsp),%%rsp; push %1; popf; set" suffix " %0; lea 128(%%rsp),%%rsp"     \
                : "=r"(holds)                                                                      \
                : "r"(flags)                                                                       \
                : "cc");                                                                           \
        assert_int_equal(condition_holds(CONDITION_GIVEN | (code), flags), holds);                 \
        assert_int_equal(condition_holds(CONDITION_GIVEN | CONDITION_NEGATED | (code), flags),     \
                         !holds);                                                                  \
    } while (0)

UNIT_TEST(conditions_are_judged_as_the_processor_does)
{
    const uint64_t status_flags = 0x8c5;

    for (uint64_t any = 0; any <= status_flags; any++) {
        uint64_t flags = any & status_flags;

        assert_true(condition_holds(0, flags));
        assert_as_processor(0x0, "o", flags);
        assert_as_processor(0x2, "b", flags);
        assert_as_processor(0x4, "e", flags);
        assert_as_processor(0x6, "be", flags);
        assert_as_processor(0x8, "s", flags);
        assert_as_processor(0xa, "p", flags);
        assert_as_processor(0xc, "l", flags);
        assert_as_processor(0xe, "le", flags);
    }
}

static const struct CMUnitTest tests[] = {
    cmocka_unit_test(a_return_is_probed_at_the_jump_before_it),
    cmocka_unit_test(a_jump_that_would_mislead_is_passed_over),
    cmocka_unit_test(an_entry_moves_past_whatever_spares_its_arguments),
    cmocka_unit_test(a_try_is_probed_in_its_loop_if_that_spares_the_argument),
    cmocka_unit_test(conditions_are_judged_as_the_processor_does),
};
