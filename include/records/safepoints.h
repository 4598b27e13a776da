/* What the safepoint probes send. */
#pragma once

#include "records/ring.h"

struct safepoint_record {
    struct record_header header;
    __u32 runtime;
    __u32 edge;
    __u64 requested_ns; /* by this thread; 0 if that was not seen */
    __u64 now_ns;
};

/*
 * One process. A late thread is sampled after half of `limit_ns`, and as the wait doubles.
 * The sample is a RECORD_SAFEPOINT_STACK with the role SAMPLE_HOLDER, whose wait is the safepoint.
 */
struct safepoint_watch {
    struct thread_table table;
    __u64 limit_ns;
    __u64 requested_ns; /* of the safepoint under way, or 0; the uprobes keep it */
};
