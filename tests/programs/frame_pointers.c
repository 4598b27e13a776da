/*
 * Threads that sleep in functions whose callers can be found only through the frame pointer, where
 * nothing inside has saved that register. Each first leaves frames of other calls on its stack.
 */
#include "scenario.h"

#include <alloca.h>

#define THREADS 6
/* The C library's syscall() has no frame. */
#define SLEEP()    syscall(SYS_ppoll, NULL, 0, NULL, NULL)
#define USE(bytes) __asm__ volatile("" : : "r"(bytes) : "memory")

static volatile size_t room = 3000;

static void litter(int depth);
static void (*volatile litter_indirectly)(int) = litter;

KEEP static void litter(int depth)
{
    if (depth > 0)
        litter_indirectly(depth - 1);
    STAY();
}

KEEP static void with_fixed_frame(void)
{
    char bytes[700];

    USE(bytes);
    SLEEP();
    STAY();
}

KEEP static void with_aligned_frame(void)
{
    _Alignas(32) char bytes[700];

    USE(bytes);
    SLEEP();
    STAY();
}

KEEP static void with_alloca(void)
{
    USE(alloca(room));
    SLEEP();
    STAY();
}

#define CALLER(name, callee)                                                                       \
    KEEP static void name(void)                                                                    \
    {                                                                                              \
        litter(200);                                                                               \
        meet(THREADS + 1);                                                                         \
        litter(200);                                                                               \
        callee();                                                                                  \
        STAY();                                                                                    \
    }

static void (*volatile fixed_pointer)(void) = with_fixed_frame;
static void (*volatile aligned_pointer)(void) = with_aligned_frame;
static void (*volatile alloca_pointer)(void) = with_alloca;

CALLER(fixed, with_fixed_frame)
CALLER(aligned, with_aligned_frame)
CALLER(grown, with_alloca)
CALLER(fixed_indirect, fixed_pointer)
CALLER(aligned_indirect, aligned_pointer)
CALLER(grown_indirect, alloca_pointer)

int main(void)
{
    syscall(SYS_getpid); /* so that the loader's frames do not replace the litter */
    spawn("fixed", fixed);
    spawn("aligned", aligned);
    spawn("grown", grown);
    spawn("fixed *", fixed_indirect);
    spawn("aligned *", aligned_indirect);
    spawn("grown *", grown_indirect);
    meet(THREADS + 1);
    rest();
}
