/* What the kernel says of a process's relatives and files, and of who shares them. */
#pragma once

#include "util/base.h"

struct thread_status {
    bool is_alive; /* if not, the rest is 0 */
    int parent;
    uint32_t inner_tid;   /* in its own PID namespace */
    bool shares_our_pids; /* that namespace is ours */
    bool handles_signals; /* it has a handler for some signal that comes from outside */
};

struct file_identity {
    uint64_t device;
    uint64_t inode;
};

struct open_file {
    struct file_identity identity;
    uint64_t size;
    uint64_t position;
};

struct pipe_end {
    int pid;
    int tid; /* a living one */
    int fd;
    bool reads;
    bool writes;
};

enum file_lock_family {
    FILE_LOCK_FLOCK,
    FILE_LOCK_POSIX,
    FILE_LOCK_OPEN_FILE, /* F_OFD_SETLK */
};

/* A lock that a process holds through one of its descriptors. */
struct file_lock {
    int pid;
    int tid; /* a living one */
    int fd;
    int taker; /* the pid that took it. Processes that inherited the descriptor show the same */
    enum file_lock_family family;
    bool exclusive;
    uint64_t first; /* bytes, inclusive */
    uint64_t last;
};

/* The caller owns each array and string. What has gone is simply absent. */
struct system {
    struct thread_status (*status_of)(struct system *system, int tid);
    /* The living thread of the process that has this id in its own PID namespace, or 0. */
    int (*find_thread)(struct system *system, int pid, uint32_t inner_tid);
    /* Arrays of int. A thread's children are in the order of their birth. */
    GArray *(*threads_of)(struct system *system, int pid);
    GArray *(*children_of)(struct system *system, int tid);

    /* As /proc spells it, such as "pipe:[1234]", or NULL. */
    char *(*path_of)(struct system *system, int tid, int fd);
    bool (*open_file)(struct system *system, int tid, int fd, struct open_file *file);
    /* Whether two descriptors come from the same open(). */
    bool (*is_same_open_file)(struct system *system, int pid, int fd, int other_pid, int other_fd);
    /* False unless the address is in memory that is shared. */
    bool (*shared_memory_at)(struct system *system, int tid, uint64_t address,
                             struct file_identity *memory);

    /*
     * These search the whole host, so their answers may be a little old. The arrays are of
     * struct pipe_end, struct file_lock and pids.
     */
    GArray *(*ends_of_pipe)(struct system *system, uint64_t inode);
    GArray *(*locks_on)(struct system *system, struct file_identity file);
    GArray *(*sharers_of)(struct system *system, struct file_identity memory);
    /* Whether any socket holds descriptors that have been sent and not received. */
    bool (*has_descriptors_in_flight)(struct system *system);
    /* False inside a PID namespace, or if some process was withheld from the search. */
    bool (*sees_everything)(struct system *system);
    /* The next answers will be fresh. */
    void (*forget)(struct system *system);
};
