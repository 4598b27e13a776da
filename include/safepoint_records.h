/* What the safepoint probes send. */
#pragma once

#include "records.h"

/* A probe's cookie is its runtime's index times SAFEPOINT_EDGES, plus its edge. */
enum safepoint_edge {
    SAFEPOINT_REQUESTED, /* several threads may ask at once, and only one goes on to the next */
    SAFEPOINT_REACHED,
    SAFEPOINT_CALLED_OFF, /* reached too, if the runtime went past the previous edge; optional */
    SAFEPOINT_EDGES
};

struct safepoint_record {
    struct record_header header;
    __u32 runtime;
    __u32 edge;
    __u64 requested_ns; /* by this thread; 0 if that was not seen */
    __u64 now_ns;
};
