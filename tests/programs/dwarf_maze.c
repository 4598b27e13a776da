/*
 * Deadlocks, with debug information in which each entry's first child is also its sibling. A walk
 * that follows both takes 2^60 steps. Build it with -g0.
 */
#include <pthread.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

int main(void)
{
    pthread_mutex_lock(&gate);
    pthread_mutex_lock(&gate);
    return 0;
}

__asm__(".pushsection .debug_abbrev\n"
        ".byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x07, 0, 0\n" /* a unit: low_pc, high_pc */
        ".byte 2, 0x39, 1, 0x01, 0x13, 0, 0, 0\n"          /* a namespace: sibling */
        ".popsection\n"
        ".pushsection .debug_info\n"
        "1: .long 2f - 1b - 4\n .short 4\n .long 0\n .byte 8\n"
        ".byte 1\n .quad main, 4096\n"
        ".rept 60\n .byte 2\n .long . + 4 - 1b\n .endr\n"
        ".zero 61\n"
        "2: .popsection\n");
