/*
 * Calls a stand-in for an export of libcuda 595, which has the real one's shape: the probe
 * for its usual return is on the `jne`, and must count only when that falls through.
 */
#include <unistd.h>

int cuStreamSynchronize(long status);

__attribute__((used)) static int synchronize(long status)
{
    usleep(1000);
    return (int)status;
}

__attribute__((used)) static void log_failure(void)
{
    usleep(50000);
}

__asm__(".text; .globl cuStreamSynchronize; .type cuStreamSynchronize,@function;"
#ifdef __aarch64__
        "cuStreamSynchronize: stp x29, x30, [sp, -16]!; mov x29, sp; bl synchronize;"
        "cbnz w0, 1f; ldp x29, x30, [sp], 16; ret;"
        "1: bl log_failure; ldp x29, x30, [sp], 16; ret;"
#else
        "cuStreamSynchronize: push %rbp; mov %rsp,%rbp; sub $16,%rsp; call synchronize;"
        "test %eax,%eax; jne 1f; leave; ret;"
        "1: call log_failure; leave; ret;"
#endif
        ".size cuStreamSynchronize,.-cuStreamSynchronize");

int main(void)
{
    for (int i = 0; i < 20; i++)
        cuStreamSynchronize(i % 5 == 0);
    return 0;
}
