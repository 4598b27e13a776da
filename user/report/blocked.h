/* All of a report's blocked time by kind, and whether its threads lacked processors. */
#pragma once

#include "report/report.h"

struct blocked_kind {
    const char *name; /* "locks", "idle", or a type of the report's `blocked` */
    bool is_other;    /* the last of these */
    uint64_t wait_ns;
    uint64_t run_queue_ns; /* a part of that */
    GPtrArray *rows;       /* of struct report_lock, which the report owns */
};

/* Returns a list of struct blocked_kind, largest first. */
GArray *blocked_kinds(const struct report *report);
/* Whether all of this row of `blocked` is time that a thread could have run in. */
bool blocked_lacks_processor(const struct report_lock *row);
/* Whether this row, of `locks` or of `blocked`, is a lock of the kernel's. */
bool blocked_is_kernel_lock(const struct report_lock *row);

enum processor_trouble {
    PROCESSOR_ENOUGH,
    PROCESSOR_LACKING,
    PROCESSOR_THROTTLED,
};

struct processor_verdict {
    enum processor_trouble trouble;
    uint64_t run_queue_ns;  /* all the time that threads were ready to run, and did not */
    uint64_t throttled_ns;  /* the part of it that their cgroup's limit caused */
    uint64_t lock_waits_ns; /* the part of it that is also in the waits of `locks` */
};

struct processor_verdict blocked_judge_processors(const struct report *report);
