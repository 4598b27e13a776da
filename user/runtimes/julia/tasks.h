/*
 * Julia's tasks wait in the runtime's own queues, and to the kernel their threads look idle. Two
 * kinds of wait have a holder: for a ReentrantLock, and for another task to finish.
 */
#pragma once

#include "runtimes/julia/julia.h"

/* Addresses are the objects' own. The collector never moves one. */
struct julia_task {
    uint64_t address;
    uint64_t queue;        /* that it sleeps in; of no use unless `holder` is set */
    uint64_t lock;         /* the ReentrantLock that it waits for, or 0 */
    uint64_t holder;       /* the task that holds the lock, or whose end it waits for; or 0 */
    struct thread *thread; /* the one that it is on, or else began on */
    bool is_current;       /* that thread is on its stack */
    bool is_abandoned;     /* the holder of its lock has finished */
};

struct julia_tasks {
    struct julia julia;
    GArray *all;         /* of struct julia_task */
    GHashTable *indexes; /* by address, plus one */
    uint64_t main;       /* the task that runs the program's top level */
    guint searches;      /* how many stacks had to be searched */
};

/* False if these threads run no Julia that can be read. The result is good for this look only. */
bool julia_tasks_read(struct julia_tasks *tasks, struct look *look, const GPtrArray *threads);
void julia_tasks_clear(struct julia_tasks *tasks);

/* NULL if no task has this address. */
struct julia_task *julia_task_at(const struct julia_tasks *tasks, uint64_t address);
/* Reads again whether the task waits for the same holder. */
bool julia_task_still_waits(const struct julia *julia, const struct julia_task *task);
bool julia_task_has_failed(const struct julia *julia, uint64_t address);
/*
 * Offers `test` each word that the task's innermost frames of Julia have, until it accepts one.
 * Returns that word, or 0.
 */
uint64_t julia_task_search(const struct julia *julia, const struct julia_task *task,
                           bool (*test)(uint64_t word, void *context), void *context);
/* NULL if the task is running. `registers` is as for trace_unwind(). The caller owns the trace. */
struct trace *julia_task_trace(const struct julia *julia, const struct julia_task *task,
                               GArray *registers);

/* task_waits.c. For a task that has a holder. */
void julia_describe_wait(const struct julia_tasks *tasks, const struct julia_task *task,
                         struct wait *wait);
/* snapshot.c */
void julia_add_to_snapshot(struct look *look, const GPtrArray *threads, struct report *report);
