/* What the stand-in libraries share. Each one's start() gives a test a runtime in its first state.
 */
#pragma once

#include <linux/futex.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A member of a structure of which only the offsets are known. */
#define FIELD(type, object, offset) (*(type *)((char *)(object) + (offset)))
#define POINTER(object, offset)     FIELD(void *, object, offset)

/* Zeroed, and never freed, since the threads of earlier tests still sleep on it. */
static inline void *allocate(size_t bytes)
{
    static _Alignas(16) char arena[1 << 20];
    static size_t used;
    void *block = arena + used;

    used += (bytes + 15) & ~15UL;
    if (used > sizeof arena)
        abort();
    return block;
}

static inline void sleep_on_word(uint32_t *word)
{
    for (;;)
        syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, *word, NULL, NULL, 0);
}

static inline void sleep_for_good(void)
{
    uint32_t word = 0;

    sleep_on_word(&word);
}

static inline void sleep_on_condition(pthread_cond_t *condition)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(condition, &mutex);
}
