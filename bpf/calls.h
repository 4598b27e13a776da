/* What the futex probes need to know of the call that a thread is in. */
#pragma once

#include "shared.h"

static __always_inline __u64 return_address_at(__u64 slot)
{
    __u64 address;

    bpf_probe_read_user(&address, sizeof address, (void *)slot);
    return address;
}

/* An exception or a longjmp() leaves a call unseen, and whatever is called next erases it. */
static __always_inline bool call_is_under_way(const struct open_call *call, __u64 stack_pointer)
{
    return call->slot > stack_pointer && return_address_at(call->slot) == call->return_address;
}
