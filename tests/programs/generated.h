/* Machine code as a JIT would make it: a function with a frame pointer and no unwind information.
 */
#pragma once

#include <string.h>

#ifdef __aarch64__
/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #16; ret */
static const unsigned call_second[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#else
/* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
static const unsigned char call_second[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#endif

/* Writes that code to `place`, and has it call function(argument). */
static inline __attribute__((always_inline)) int call_generated(void *place, void *function,
                                                                void *argument)
{
    memcpy(place, call_second, sizeof call_second);
    __builtin___clear_cache((char *)place, (char *)place + sizeof call_second);
    return ((int (*)(void *, void *))place)(argument, function);
}
