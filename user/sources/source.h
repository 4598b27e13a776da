/*
 * Where threads and their memory come from. A source embeds `struct source` as its first member,
 * and session/source.c opens it. A source of one moment sets `is_instant`, and needs no loop: see
 * session/core.c.
 */
#pragma once

#include "holds.h"
#include "process/stack_copy.h"
#include "socket_usage.h"
#include "sources/system.h"

/* The open file behind one descriptor. */
struct file_usage {
    uint64_t file;       /* equal for descriptors from the same open() */
    uint32_t references; /* by descriptors, mappings, calls under way and messages in sockets */
    /* For a pipe: its open files for each end, and whether a read or a write would block. */
    uint32_t pipe_readers;
    uint32_t pipe_writers;
    bool is_empty;
    bool is_full;
    bool is_nameless; /* its last name in the file system has been removed */
    /* The thread shares its descriptors, so a call that it makes on one takes a reference. */
    bool calls_take_references;
    uint64_t inode;
    struct socket_usage socket;
};

/* What has happened to a thread since the source was asked to watch it. */
struct thread_end {
    uint64_t signals; /* SIGNAL_BIT() of each that its process was sent */
    bool has_exited;
    bool called_exit; /* otherwise a signal or another thread ended it */
    int status;       /* as wait() gives it */
};

/* The kernel's counts for one thread, since it began. */
struct thread_usage {
    uint64_t age_ns;
    uint64_t cpu_ns;
    uint64_t sleeps;
    uint64_t bytes; /* read and written; 0 if that is withheld */
    char name[TASK_NAME_BYTES];
};

/* What an instant gives its sleepers as `asleep_ns`, so that every wait is looked into. */
#define INSTANT_AGE_NS NS_PER_S

struct source {
    const struct memory_reader *memory;
    struct system *system;
    bool is_instant;  /* all of it is from one moment, and no wait has a known age */
    bool misses_ages; /* some sleep that began before we came counts only from then */
    bool lacks_clock; /* the host is set up so that such sleeps cannot be dated */

    /* An array of struct thread_state with every thread of the target and its guests, or NULL. */
    GArray *(*read_threads)(struct source *source, GError **error);
    /* For checking what a look showed. A thread that is not found may still be alive. */
    bool (*read_thread)(struct source *source, int tid, struct thread_state *state);
    /* Whether looks include a process outside the target. */
    void (*set_guest)(struct source *source, int pid, bool included);
    /* If set, source_pause() passes its time in this, and not asleep. */
    void (*pause_until)(void *context, uint64_t end_ns);
    void *pause_context;

    /* Each of the rest is NULL in a source that cannot do it. */

    /* For a source that stands alone. The BPF source ends with its capture. */
    void (*destroy)(struct source *source);
    /* The registers and stack of a thread on a processor. False if it did not run. */
    bool (*catch_runner)(struct source *source, int tid, struct stack_copy *copy);
    /* False if the thread has gone. */
    bool (*read_usage)(struct source *source, int pid, int tid, struct thread_usage *usage);
    bool (*read_file_usage)(struct source *source, int tid, int fd, struct file_usage *usage);
    /* The part of that which takes no BPF. False if it cannot be read, or has another inode. */
    bool (*read_socket)(struct source *source, int pid, int fd, uint64_t inode,
                        struct socket_usage *usage);
    /* From now on, looks tell of waits that signals interrupt. This may cost the host. */
    void (*watch_signals)(struct source *source);
    void (*watch_end)(struct source *source, int pid, int tid);
    struct thread_end (*read_end)(struct source *source, int pid, int tid);
    /* Has a run of timeouts on these words, and the wait that ends it, measured as one wait. */
    void (*join_retries)(struct source *source, struct process_id process,
                         struct address_range words);

    /* Under --deep: a new array of struct held_locks, as of the last read_threads(). */
    GArray *(*read_held_locks)(struct source *source);
    /* Under --deep: whether the semaphore has been used as a lock and in no other way. */
    bool (*is_binary_semaphore)(struct source *source, struct process_id process, uint64_t address);
};

/* For a snapshot, between two readings of something that may move. */
static inline void source_pause(const struct source *source, uint64_t ns)
{
    if (source->pause_until)
        source->pause_until(source->pause_context, now_ns() + ns);
    else
        g_usleep(ns / NS_PER_US);
}
