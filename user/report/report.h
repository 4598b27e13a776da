/*
 * Everything that a run found, as plain data. Each output renders this and nothing else, so it
 * works the same from a live target and from a saved file. A report owns all that it points to.
 */
#pragma once

#include "histogram.h"
#include "model/arguments.h"
#include "model/episode.h"
#include "model/snapshot.h"
#include "report/bottleneck.h"
#include "report/team.h"

#define REPORT_SCHEMA 1

struct report_process {
    name_t host; /* NULL unless the report merges several hosts; likewise below */
    int pid;
    name_t command;
    GPtrArray *arguments; /* see model/arguments.h; may be NULL */
    name_t cgroup;        /* these three may be NULL */
    name_t container;
    name_t pod;
    name_t rank;           /* the digits that a job launcher gave it, or NULL */
    name_t unread_runtime; /* such as "Perl", if it runs one that we do not read */
    int parent;            /* its pid; 0 unless a snapshot was taken */
    foreign_t foreign;
};

/* The same entry, with references of its own. */
struct report_process report_process_copy(struct report_process process);
void report_process_clear(struct report_process *process);

/* A stack, and the waiting time attributed to it. */
struct blame {
    const struct stack *stack; /* never NULL; of depth 0 for time whose stack was not seen */
    uint64_t wait_ns;
    uint64_t waits;
    uint64_t sampled_ns; /* the weight of its samples, which wait_ns is scaled from */
    uint64_t samples;    /* how many those are; 0 if they were not counted */
    bool estimated;      /* none was sampled for this lock; the stack is one of its class's */
    foreign_t foreign;
};

struct report_lock {
    name_t host;
    int pid;
    name_t command;
    name_t type;
    name_t name; /* its symbol, or NULL */
    uint64_t address;
    /* These two are set only where it stands for a class, or for what was folded of one. */
    name_t taken_in; /* the function that waited most */
    uint32_t locks;  /* the addresses in the class */
    uint64_t waits;
    uint64_t wait_ns;
    uint64_t estimated_ns; /* the part of `wait_ns` that samples or looks stand for */
    uint64_t untimed_ns;   /* the part of that whose waits have no known number or length */
    uint64_t max_wait_ns;
    uint64_t histogram[HISTOGRAM_BUCKETS];  /* waits per bucket, not cumulative */
    uint32_t waiting;                       /* threads waiting when the report was made */
    uint32_t unfinished[HISTOGRAM_BUCKETS]; /* their part of `histogram`; not saved or merged */
    uint64_t run_queue_ns; /* the part of `wait_ns` in which waiters lacked only a processor */
    /* In these two, a thread that is woken, loses the lock and sleeps again has one wait. */
    uint64_t max_whole_wait_ns;
    uint64_t whole_histogram[HISTOGRAM_BUCKETS];
    /* Two lists of struct blame, largest first. Each adds up to `waits` and `wait_ns` exactly,
     * except that `holders` is empty for an idle wait. */
    GArray *waiters;
    GArray *holders;
    foreign_t foreign;
};

/* For a zeroed lock that is not in a report's list. */
void report_lock_init(struct report_lock *lock);
void report_lock_clear(struct report_lock *lock);
/* Puts its stacks in order. */
void report_lock_sort(struct report_lock *lock);
/* For g_ptr_array_sort(). */
int report_lock_longest_first(const void *left, const void *right);

/* How long a lock was held from one call site. Only with --deep. */
struct report_hold {
    name_t host;
    int pid;
    name_t type;
    name_t name;
    uint64_t address;
    const struct stack *stack; /* where it was taken; never NULL */
    uint64_t holds;
    uint64_t hold_ns;
    uint64_t max_hold_ns;
    foreign_t foreign;
};

void report_hold_clear(struct report_hold *hold);

struct report_call {
    name_t host;
    int pid;
    name_t function;
    uint64_t count;
    uint64_t time_ns;
    foreign_t foreign;
};

/* One sampled wait, safepoint or call, for the timeline. */
struct report_event {
    name_t host;
    uint64_t start_ns; /* since the report's start */
    uint64_t duration_ns;
    int pid;
    int tid;
    int released_by; /* a tid, or 0 */
    name_t thread;   /* the thread's name */
    name_t type;     /* a lock's type, "safepoint" or "cuda" */
    name_t name;     /* the lock's or function's name, or NULL */
    uint64_t address;
    foreign_t foreign;
};

/* The same event, with references of its own. */
struct report_event report_event_copy(struct report_event event);
void report_event_clear(struct report_event *event);
/* For g_array_sort(). */
int report_event_longest_first(const void *left, const void *right);

enum loss {
    LOSS_SAMPLES,
    LOSS_LOCKS,
    LOSS_TRUNCATED_STACKS,
    LOSS_THREADS,
    LOSS_PROCESS_EVENTS,
    LOSS_STACKS,
    LOSS_EVENTS,
    LOSS_FINDINGS,
    LOSS_HELD_LOCKS,
    LOSS_LOCK_ORDERS,
    LOSS_SKIPPED_PROBES,
    LOSS_DAMAGED_RECORDS,
    LOSS_KINDS
};

struct loss_kind {
    const char *key;     /* in the report's `lost` */
    const char *meaning; /* follows the count in a sentence */
};

extern const struct loss_kind loss_kinds[LOSS_KINDS];

struct report {
    name_t host;
    uint64_t started_unix_ns;
    uint64_t duration_ns;
    bool profiled;    /* false after --once, which measures no waiting */
    bool is_classed;  /* `locks` are sums of classes, and stay as they are; not saved */
    name_t source;    /* what measured it: "sched", "futex" or "procfs"; or NULL */
    bool estimated;   /* its waiting was sampled by looks, for want of BPF */
    uint32_t one_in;  /* beyond a budget, as few as one short sleep in so many was measured; or 0 */
    uint32_t threads; /* threads at the last look that saw any */
    uint64_t cpu_ns;  /* lockbpf's own processor time */
    GArray *processes;   /* of struct report_process */
    GArray *outsiders;   /* likewise: those outside the target that a snapshot's waits lead to */
    GPtrArray *findings; /* of struct finding, gravest first */
    GArray *episodes;    /* of struct episode, earliest first; only the agent's reports have any */
    GPtrArray *snapshot; /* of struct snapshot_group, most telling first; empty if none was taken */
    GPtrArray *leads;    /* of struct lead, best first */
    GPtrArray *unread;   /* of name_t: sentences on kinds of waiting that we do not read */
    GPtrArray *locks;    /* of struct report_lock, by wait_ns */
    GPtrArray *idle;     /* of struct report_lock, by wait_ns */
    GPtrArray *blocked;  /* likewise: time off a processor that is in neither of those */
    GArray *holds;       /* of struct report_hold, by hold_ns */
    GArray *calls;       /* of struct report_call, by time_ns */
    GArray *events;      /* of struct report_event, by start_ns */
    GPtrArray *teams;    /* of struct team; empty unless BPF measured the waiting */
    /* bottlenecks_conclude() works these four out from `teams`. */
    enum workload workload;
    uint64_t working_ns;    /* threads' time, less their waits for work */
    uint64_t running_ns;    /* the part of that on a processor or ready for one, less spinning */
    GPtrArray *bottlenecks; /* of struct bottleneck, the costliest first */
    GPtrArray *notes;       /* of name_t: sentences on what lockbpf could not see */
    uint64_t lost[LOSS_KINDS];
    foreign_t foreign_losses;
    foreign_t foreign;
};

struct report *report_create(void);
void report_destroy(struct report *report);
typedef struct report Report;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_destroy)

/* Appends an empty lock to a report's `locks`, `idle` or `blocked`. */
struct report_lock *report_add_lock(GPtrArray *list);
/* Adds a note, unless the report has it already. */
void report_add_note(struct report *report, const char *note);
/* Puts every list in the order stated above. */
void report_sort(struct report *report);
bool report_is_fatal(const struct report *report);

/* What `fraction` of the lock's whole waits do not exceed, interpolated within its bucket. */
uint64_t report_lock_percentile(const struct report_lock *lock, double fraction);
