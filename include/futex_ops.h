/* What a futex operation does. Shared by the BPF programs and user space. */
#pragma once

#include <linux/futex.h>
#include <linux/types.h>

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

static inline int futex_op_is_among(__u32 op, __u32 commands)
{
    return commands >> (op & FUTEX_CMD_MASK & 31) & 1;
}

/* Whether the operation takes a priority-inheritance lock, whose word holds the owner's tid. */
static inline int futex_op_locks(__u32 op)
{
    return futex_op_is_among(op, 1 << FUTEX_LOCK_PI | 1 << FUTEX_LOCK_PI2);
}

static inline int futex_op_waits(__u32 op)
{
    return futex_op_is_among(op, 1 << FUTEX_WAIT | 1 << FUTEX_WAIT_BITSET | 1 << FUTEX_LOCK_PI |
                                     1 << FUTEX_LOCK_PI2 | 1 << FUTEX_WAIT_REQUEUE_PI);
}

static inline int futex_op_wakes(__u32 op)
{
    return futex_op_is_among(op, 1 << FUTEX_WAKE | 1 << FUTEX_WAKE_BITSET | 1 << FUTEX_WAKE_OP |
                                     1 << FUTEX_REQUEUE | 1 << FUTEX_CMP_REQUEUE |
                                     1 << FUTEX_UNLOCK_PI);
}
