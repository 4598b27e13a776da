/*
 * The tracker of every runtime's tasks. A task waits in its runtime's own queues, so to the kernel
 * its thread looks idle. A runtime lists its blocked tasks and their waits. The tracker decides
 * when to ask, dates the waits, checks suspects again, and adds the tasks to looks and snapshots.
 *
 * So a runtime writes only a `struct task_reader`. tests/unit/test_waits_tasks.c has a stand-in.
 */
#pragma once

#include "look/family.h"

/* One reading of one process's blocked tasks. */
struct task_list;

struct task {
    struct actor actor; /* first, so that one converts to the other */
    const struct task_reader *reader;
    struct process *process;
    uint64_t since_ns; /* when its wait began, at the latest. A reader that knows may set it */

    /* The reader sets these two, and the actor's wait, name and part if it knows them. */
    const void *record;  /* for its later calls: points into its reading, never to a thread */
    uint64_t mark;       /* once this differs, the task has woken, though its wait seems the same */
    bool needs_watching; /* its mark may come back, so a snapshot asks `still_waits` for a while */

    /* The reader sets these if the task waits for a descriptor. A chain goes on through that. */
    int fd;
    short fd_events; /* POLLIN or POLLOUT */
};

struct task_reader {
    const char *runtime;    /* as reports call it */
    guint snapshot_limit;   /* how many tasks' stacks it can afford to read for a snapshot */
    bool marks_every_sleep; /* no two sleeps of a task share a `mark`, so snapshots can give ages */

    /* Asked at every look, so it must be cheap. */
    bool (*runs_in)(struct process *process);
    /*
     * Calls tasks_add() for each blocked task, and begins the wait of each whose holder it knows.
     * Returns its reading, which is kept as long as the tasks are, or NULL if it could not read.
     */
    void *(*list)(struct look *look, const GPtrArray *threads, struct task_list *list);
    void (*destroy_reading)(void *reading);
    /*
     * Reads again whether the task has the wait and the holders that it was listed with, since a
     * reading of running tasks can show a cycle that never existed.
     */
    bool (*still_waits)(const struct task *task);
    /* NULL if it cannot be read. The caller owns it. */
    const struct stack *(*read_stack)(struct look *look, const struct task *task);
    /* Begins the wait of a task that was listed without one, from its stack. May be NULL. */
    void (*explain_stack)(const struct stack *stack, struct wait *wait);
    /* For the leads that only the runtime can give. `shown` have their stacks. May be NULL. */
    void (*add_leads)(const void *reading, const GPtrArray *shown, struct report *report);
};

/* `thread` is the one that the task is on, or else began on. Each address may be added once. */
struct task *tasks_add(struct task_list *list, const struct thread *thread, uint64_t address);
/* The task as the latest reading of its process had it, or NULL if that did not list it. */
const struct task *tasks_find(const struct look *look, struct actor_id id);

extern const struct wait_family task_family;
