/* The locks that only their frames tell, and the rows of frames/table.c that a trace matches. */
#pragma once

#include "frames/table.h"
#include "look/family.h"

/* A kind of lock, or of idle wait, that only its frames tell. */
struct ruled_kind {
    struct wait_kind kind;
    /*
     * The futex word serves nothing else, so the kernel's exact totals for it are this lock's.
     * Otherwise a thread sleeps on one word for many things, and samples measure each.
     */
    bool owns_word;
    bool wraps_lock;     /* its rules also hold for a sleep that is known to be on a lock */
    bool needs_no_futex; /* and for a sleep in any other system call */
    /* What the program calls the lock at this address, or NULL. The caller owns it. May be NULL. */
    name_t (*name_at)(struct process *process, uint64_t address);
};

extern const struct ruled_kind ruled_kinds[]; /* by enum ruled_lock */

/* The first row for a lock that a frame matches, or NULL. */
const struct frame_rule *frame_rule_at(const struct process *process, const struct trace *trace,
                                       size_t index);
/* Whether the site's function calls, anywhere, one whose name matches. It reads all its code. */
bool frame_mentions_function(const struct process *process, const struct site *site,
                             const char *pattern);
/* Whether a thread that keeps running in such a frame is only waiting. `rule` may be NULL. */
bool frame_rule_spins(const struct frame_rule *rule);
/* Whether the process has a ruled lock that sleeps outside a futex. */
bool frame_rules_go_beyond_futexes(struct process *process);
