/* The allocator faults while it holds its arena lock, and the crash handler allocates.
 * The arena lock is a glibc low-level lock: it records no owner. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCK = 8192
}; /* too big for the lock-free caches, too small for mmap */
void *volatile block, *volatile fence, *volatile report;

__attribute__((noinline)) void write_crash_report(int signo)
{
    report = malloc(BLOCK); /* NOLINT(bugprone-signal-handler): the fault under test */
    _exit(128 + signo);
}

__attribute__((noinline)) void grow_buffer(void)
{
    block = malloc(BLOCK);
    fence = malloc(BLOCK);
    free(block);
    /* Deliberate write after free: the free list's back link now points at nothing. */
    ((volatile uintptr_t *)block)[1] = 16;
    block = malloc(BLOCK);
}

static void *allocator_main(void *arg)
{
    pthread_setname_np(pthread_self(), "allocator");
    grow_buffer();
    return arg;
}

int main(void)
{
    pthread_t allocator; /* malloc takes no lock until a second thread exists */
    pthread_setname_np(pthread_self(), "main");
    signal(SIGSEGV, write_crash_report);
    pthread_create(&allocator, NULL, allocator_main, NULL);
    pthread_join(allocator, NULL);
    return 1;
}
