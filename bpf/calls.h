/* What the futex probes need to know of the call that a thread is in. */
#pragma once

#include "shared.h"

/* An exception or a longjmp() leaves a call unseen, and whatever is called next erases it. */
static __always_inline bool call_is_under_way(const struct open_call *call, __u64 stack_pointer)
{
    return call->slot > stack_pointer && read_user_u64(call->slot) == call->return_address;
}
