/*
 * The queue of a futex word: how many threads wait now, and the integral of that number over time.
 *
 * Both fit one integer, so that one atomic addition keeps them consistent. The low 16 bits count
 * the waiters. The rest is the sum of all end times less all start times, in ticks. Ticks that are
 * fine enough for a lock wrap after 104 waiter-days, so a second integer counts in coarse ones,
 * which last as long as a signed count of nanoseconds does.
 */
#pragma once

#include <linux/types.h>

#define QUEUE_WAITER_BITS  16
#define QUEUE_FINE_SHIFT   6
#define QUEUE_COARSE_SHIFT 16
#define QUEUE_FINE_SPAN_NS (1ULL << 50) /* 13 waiter-days: well before the fine count wraps */

/* BPF cannot pass a struct to a function that is not inlined. */
#define QUEUE_INLINE static inline __attribute__((always_inline))

struct word_queue {
    __u64 fine;
    __u64 coarse;
};

/* Subtract this from the queue when a wait starts, and add it when one ends. */
QUEUE_INLINE struct word_queue queue_step(__u64 now_ns)
{
    return (struct word_queue){(now_ns >> QUEUE_FINE_SHIFT << QUEUE_WAITER_BITS) - 1,
                               (now_ns >> QUEUE_COARSE_SHIFT << QUEUE_WAITER_BITS) - 1};
}

QUEUE_INLINE __u64 queue_waiters(struct word_queue queue)
{
    return (__u16)queue.fine;
}

/* The integral up to now. It wraps: compare with queue_between(). */
QUEUE_INLINE struct word_queue queue_waited(struct word_queue queue, __u64 now_ns)
{
    struct word_queue step = queue_step(now_ns);

    /* Each has its own count of waiters, as a wait may begin between the two reads. */
    return (struct word_queue){queue.fine + (__u16)queue.fine * step.fine,
                               queue.coarse + (__u16)queue.coarse * step.coarse};
}

/* The nanoseconds of waiting between two values of queue_waited(); 0 if they are out of order. */
QUEUE_INLINE __u64 queue_between(struct word_queue earlier, struct word_queue later)
{
    __s64 coarse_ns =
        (__s64)(later.coarse - earlier.coarse) >> (QUEUE_WAITER_BITS - QUEUE_COARSE_SHIFT);
    __s64 fine_ns = (__s64)(later.fine - earlier.fine) >> (QUEUE_WAITER_BITS - QUEUE_FINE_SHIFT);

    if (coarse_ns > (__s64)QUEUE_FINE_SPAN_NS)
        return coarse_ns;
    return fine_ns > 0 ? fine_ns : 0;
}
