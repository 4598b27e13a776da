/* What the probes on waits need to know of the call that a thread is in. */
#pragma once

#include "arch.h"

/* An exception or a longjmp() ends a call without a return. The stack then no longer shows it. */
static __always_inline bool call_is_under_way(const struct open_call *call, __u64 stack_pointer)
{
    return call->slot > stack_pointer && return_address_is_intact(call->slot, call->return_address);
}
