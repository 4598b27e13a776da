/* Holds user/arch/ against the processor and the C library that the test runs on. */
#include "unit.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>

#include "arch/arch.h"
#include "arch/decoder.h"

static __attribute__((noinline)) uint64_t own_return_address(void)
{
    return arch_code_address((uint64_t)__builtin_return_address(0));
}

UNIT_TEST(a_jump_buffer_gives_back_the_place_of_its_setjmp)
{
    const uint64_t *guard = (const uint64_t *)arch_pointer_guard_address(pthread_self())
                                ?: dlsym(RTLD_DEFAULT, "__pointer_chk_guard");
    uint64_t frame = (uint64_t)__builtin_frame_address(0);
    struct registers registers;
    jmp_buf buffer;

    assert_int_equal(setjmp(buffer), 0);
    assert_true(arch.jump_buffer_words <= MAX_JUMP_BUFFER_WORDS);
    arch_decode_jump_buffer((const uint64_t *)buffer, *guard, &registers);
    assert_in_range(registers.value[REGISTER_SP], frame - PAGE_BYTES, frame);
    assert_in_range(own_return_address() - registers.value[REGISTER_PC], 1, PAGE_BYTES);
}

UNIT_TEST(a_call_is_found_before_its_return_address)
{
    struct decoder *decoder = decoder_create();
    uint64_t end = own_return_address();
    struct instruction call;
    bool found = false;

    for (const int *length = arch.direct_call_lengths; *length && !found; length++) {
        struct code_window code = {.address = end - *length, .count = *length};

        memcpy(code.bytes, (const void *)code.address, code.count);
        found = decoder_read(decoder, &code, &call) && call.flow == FLOW_CALL && call.next == end &&
                call.target == (uint64_t)own_return_address;
    }
    decoder_destroy(decoder);
    assert_true(found);
}

UNIT_TEST(nothing_is_decoded_from_no_bytes)
{
    struct decoder *decoder = decoder_create();
    const struct code_window empty = {.address = PAGE_BYTES};
    struct instruction instruction;

    assert_false(decoder_read(decoder, &empty, &instruction));
    assert_int_equal(decoder_stub_slot(decoder, &empty), 0);
    assert_false(decoder_is_signal_return(&empty));
    decoder_destroy(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jump_buffer_gives_back_the_place_of_its_setjmp),
        cmocka_unit_test(a_call_is_found_before_its_return_address),
        cmocka_unit_test(nothing_is_decoded_from_no_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
