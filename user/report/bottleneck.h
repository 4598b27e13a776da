/*
 * What makes a program slow: a wait inside its threads' work, its cause, and what a fix could gain.
 */
#pragma once

#include "model/stack.h"

/* The verdict on a report's working time. */
enum workload {
    WORKLOAD_UNKNOWN, /* the measurements bear no verdict */
    WORKLOAD_IDLE,
    WORKLOAD_LIGHT,   /* its threads have some work, and wait little inside it */
    WORKLOAD_BUSY,    /* its threads compute, and wait little inside their work */
    WORKLOAD_WAITING, /* the report has a bottleneck */
    WORKLOADS
};

/* What the threads that cause a wait are to those that have it. */
enum cause_kind {
    CAUSE_UNKNOWN,
    CAUSE_HOLDER,    /* they have what the waiters want */
    CAUSE_SLOW_PEER, /* one process comes late to where the others meet */
    CAUSE_STAGE,     /* they feed or drain the waiters, and never wait themselves */
    CAUSE_OTHERS,    /* they run the waiters' loop; nothing shows that they hold anything */
    CAUSE_KINDS
};

extern const char *const workload_names[WORKLOADS];
extern const char *const cause_kind_names[CAUSE_KINDS];

struct cause {
    enum cause_kind kind;
    const struct stack *stack; /* NULL or of depth 0 if it is not known */
    name_t type;               /* of its spans: "running", "sleep", "disk" and so on */
    double share;              /* of the time held, or else of those threads' other working time */
    name_t host;
    int pid;
    name_t command;
    name_t thread; /* the name of its team */
};

struct bottleneck {
    name_t host; /* these two only if all its threads share them */
    int pid;
    name_t command;
    uint32_t processes;
    uint32_t threads;
    name_t type;    /* as of a lock or of blocked time, or "spin" */
    name_t name;    /* of the lock or the system call, or NULL */
    name_t library; /* that the program's own frame has called, or NULL */
    uint64_t wait_ns;
    uint64_t working_ns; /* of those threads, with the wait */
    double share;
    double gain_at_most; /* 0 where the measurements bear no bound */
    const struct stack *waiter;
    struct cause cause;
    foreign_t foreign;
};

GPtrArray *bottlenecks_create(void);
struct bottleneck *bottlenecks_add(GPtrArray *bottlenecks);

/* Whether the frame is of the program itself, and of no library, however well that is named. */
bool frame_is_programs(const struct frame *frame);
/* The innermost such frame that is no lock's wrapper, or else stack_site(). `stack` may be NULL. */
const struct frame *stack_work_site(const struct stack *stack);
