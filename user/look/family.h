/*
 * A family of waits, such as glibc's locks. Given a thread: what does it wait for, and who holds
 * that?
 *
 * A lock that has no owner to read needs no family, only a row in frames/table.c, a value of
 * `enum ruled_lock`, and its type in waits/libraries/frame_rules.c. For any other kind of wait:
 *
 * 1. Write a `struct wait_family`, and list it in waits/families.c.
 * 2. Give the wait a `struct wait_type`, whose class decides whether it can be a stall or in a
 *    deadlock. Name only holders that you can validate, and set `timed` if anything will end the
 *    wait.
 * 3. Add it to docs/waits.md.
 */
#pragma once

#include "frame_chain.h"
#include "look/look.h"
#include "report/report.h"
#include "runtime_locks.h"

/* Holders that are costly to find are sought only for a wait that has lasted this long. */
#define SETTLED_WAIT_NS (200 * NS_PER_MS)

struct futex_call {
    uint64_t word;
    uint32_t op;
    uint32_t value;
    uint64_t stack_pointer; /* 0 if unknown */
    uint64_t runtime_lock;  /* what the kernel counted the wait under, if not the word; else 0 */
};

struct wait_kind {
    struct wait_type type;
    /*
     * Completes the thread's wait from the live process; may be NULL. It reads memory at a later
     * moment than the look's, and must name no holder that it cannot validate.
     */
    void (*find_holders)(struct look *look, struct thread *waiter);
};

/* What the kernel copied of a thread, which has run on since. */
struct sampled_thread {
    struct process *process;
    struct stack_copy stack;
    const struct frame_chain *chain; /* NULL unless its runtime has given a recipe */
};

/*
 * A wait whose futex word does not stand for one lock: the word is the thread's own, or is soon
 * used again for something else. Samples measure such waits, in place of the word's totals.
 */
struct sampled_wait {
    const struct wait_kind *kind;
    uint64_t address;
    name_t name;            /* may be NULL. The caller owns it */
    const char *sampled_as; /* the name of the one row that idle waits of its kind share */
};

/* Any member may be NULL. The first family to return true has the wait. */
struct wait_family {
    /* From the stack and the arguments alone, since a sample's process may be gone. */
    bool (*identify_futex)(struct process *process, const struct futex_call *call,
                           const struct trace *trace, struct wait_object *object);
    /* For a call with a `runtime_lock`. The address is 0 if the lock cannot be read now. */
    struct wait_object (*identify_runtime_lock)(struct process *process, uint64_t key,
                                                const struct trace *trace);
    /*
     * The last family's answer for any other call. In these two, `process` and `trace` may be NULL.
     */
    struct wait_object (*guess_futex)(struct process *process, const struct futex_call *call,
                                      const struct trace *trace);
    /* Asked of a sample before `identify_futex` is. */
    bool (*identify_sample)(struct sampled_thread *thread, const struct futex_call *call,
                            const struct trace *trace, struct sampled_wait *wait);
    /* For a thread asleep in any other system call: begins and completes its wait. */
    bool (*explain_syscall)(struct look *look, struct thread *waiter);
    /*
     * After the threads of a process (struct thread) have been explained one by one: may replace
     * the wait and the `progress` of any of them, asleep or not, from what a runtime's tables say.
     */
    void (*survey)(struct look *look, const GPtrArray *threads);

    /* Changes what a futex wait was identified as, if its word has another meaning for good. */
    void (*revise_futex)(const struct look *look, struct process *process,
                         const struct trace *trace, struct wait_object *object);
    /*
     * Returns whether samples must measure a sleep. If `is_sampled`, `identify_sample` has said so
     * and filled in `wait`. `call` is NULL for a sleep outside a futex.
     */
    bool (*revise_sample)(const struct look *look, struct sampled_thread *thread,
                          const struct futex_call *call, const struct trace *trace, bool is_sampled,
                          struct sampled_wait *wait);
    /* Begins or replaces the wait of a thread that has been explained and surveyed. */
    void (*revise_wait)(struct look *look, struct thread *thread);
    /* Called last in each look, when the waits of all processes are known. */
    void (*follow_look)(struct look *look);

    /* Names the frames that an interpreter runs, in a trace that the thread has just had. */
    void (*annotate)(const struct thread *thread, struct trace *trace);
    void (*annotate_sample)(struct sampled_thread *thread, struct trace *trace);
    /* What the program calls the thread, if that is too costly to read at every look; or NULL. */
    name_t (*name_thread)(const struct thread *thread);
    /* The next three say how to measure a process. They are asked before and after each look. */
    bool (*find_chain_recipe)(struct process *process, struct chain_recipe *recipe);
    bool (*find_lock_recipe)(struct process *process, union lock_recipe *recipe);
    /* The words on which a run of timeouts, and the sleep that ends it, are one wait. */
    bool (*find_retried_words)(struct process *process, struct address_range *words);
    /* The library call that a finding should name for a thread with this stack, which owns it. */
    name_t (*name_call)(const struct stack *stack);
    /* For a snapshot: sets the `part` of those of a process's threads that have one. */
    void (*assign_parts)(struct look *look, const GPtrArray *threads);
    /* Adds a process's actors that are no threads to a snapshot. */
    void (*add_to_snapshot)(struct look *look, const GPtrArray *threads, struct report *report);
    /* After that, while each actor has a group of its own: says more of their waits there. */
    void (*revise_snapshot)(struct look *look, const GPtrArray *threads, struct report *report);
};

/* The next two always have an answer. The first leaves out `revise_futex`. `trace` may be NULL. */
struct wait_object families_identify_sleep(const struct look *look, struct process *process,
                                           const struct futex_call *call,
                                           const struct trace *trace);
struct wait_object families_identify_futex(const struct look *look, struct process *process,
                                           const struct futex_call *call,
                                           const struct trace *trace);
/* Whether samples must measure this sleep. `call` is NULL for one outside a futex. */
bool families_identify_sample(const struct look *look, struct sampled_thread *thread,
                              const struct futex_call *call, const struct trace *trace,
                              struct sampled_wait *wait);
bool families_explain_syscall(struct look *look, struct thread *waiter);
void families_survey(struct look *look, const GPtrArray *threads);
void families_revise_wait(struct look *look, struct thread *thread);
void families_follow_look(struct look *look);
void families_annotate(const struct look *look, const struct thread *thread, struct trace *trace);
/*
 * What the thread is doing now, with any interpreter's frames, or NULL. The caller owns it. Those
 * frames are in memory, so they are there even if `trace` is NULL.
 */
const struct stack *families_read_stack(const struct look *look, const struct thread *thread,
                                        struct trace *trace);
/* May be NULL, as may `stack`. The caller owns it. */
name_t families_name_call(const struct look *look, const struct stack *stack);
/* Gives the thread its runtime's name for it, until the next look. */
void families_name_thread(const struct look *look, struct thread *thread);

static inline bool identify_as(struct wait_object *object, const struct wait_kind *kind,
                               uint64_t address)
{
    *object = (struct wait_object){kind, address, NULL};
    return true;
}

/* Sets the wait's text: "rwlock table_lock (write), held by 43". `detail` may be NULL. */
void wait_write_text(struct wait *wait, int waiter_tid, const char *detail);
void wait_set_reason(struct wait *wait, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The lock's name, or "the mutex". It lives to the end of the statement. */
struct wait_noun {
    char text[128];
} wait_noun(const struct wait *wait);

/* Adds every thread of a process to a group, and has the look include the process. False,
 * with the wait left without holders, once the look has listed as many as it can afford. */
bool wait_add_process(struct look *look, struct wait *wait, int pid, int group);
