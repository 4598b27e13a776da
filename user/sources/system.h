/* What the kernel says of a process's relatives and files, and of who shares them. */
#pragma once

#include "model/channel.h"

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

struct thread_status {
    bool is_alive; /* if not, the rest is 0 */
    int parent;
    uint32_t inner_tid;   /* in its own PID namespace */
    bool shares_our_pids; /* that namespace is ours */
    bool handles_signals; /* it has a handler for some signal that comes from outside */
    bool leads_group;     /* its process is the first of its process group */
    bool handles_alarm;
    bool handles_termination;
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

enum socket_protocol {
    SOCKET_UNIX,
    SOCKET_TCP,
    SOCKET_UDP,
};

#define QUEUE_MARK_WORDS 8

struct socket_facts {
    enum socket_protocol protocol;
    bool is_open_stream; /* connected to one other socket, and shut down in neither direction */
    uint64_t peer;       /* the other end's inode. 0 if it is elsewhere, or not yet accepted */
    bool has_unread;     /* only of a Unix socket */
    uint64_t queued_at;  /* the inode of the listener that has yet to accept the other end, or 0 */
    bool is_listener;
    guint unaccepted; /* these two as in struct channel */
    uint64_t oldest_ns;
    /* A bit for each connection in a listener's queue. One that is cleared later has left it. */
    uint64_t queue_marks[QUEUE_MARK_WORDS];
    bool is_unanswered; /* of TCP: what it received last came after all that it has sent */
    struct connection_facts connection;
    char local[112]; /* "127.0.0.1:8080" or a path. Either may be empty */
    char remote[112];
};

typedef void socket_visitor(uint64_t inode, const struct socket_facts *facts, void *context);

struct mount_facts {
    char point[256];
    char type[64]; /* "nfs4" */
    char source[256];
    uint32_t minor; /* of its device */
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

    /*
     * Each of the rest is NULL in a system that cannot tell. Those that give strings may give NULL.
     */

    char *(*name_of)(struct system *system, int tid);
    /* The kernel function that the thread sleeps in. */
    char *(*wait_channel)(struct system *system, int tid);
    /*
     * The value of the first of `names`, which ends with NULL, that the process was started with.
     */
    char *(*environment_value)(struct system *system, int tid, const char *const *names);
    /* A process's open descriptors, as an array of int. */
    GArray *(*descriptors_of)(struct system *system, int tid);
    /*
     * The mount that a descriptor is on or, if `path` is not NULL, that openat(fd, path) would
     * reach if it met no symbolic link.
     */
    bool (*find_mount)(struct system *system, int tid, int fd, const char *path,
                       struct mount_facts *mount);
    /* As ends_of_pipe(): who has a FUSE mount's /dev/fuse open. Older kernels do not tell. */
    GArray *(*servers_of)(struct system *system, const struct mount_facts *mount);
    /*
     * The descriptors that an epoll descriptor watches, as an array of int. It may be a little old.
     */
    GArray *(*watched_by)(struct system *system, int pid, int tid, int fd);
    /* A socket in the thread's network namespace. The answer may be a little old. */
    bool (*find_socket)(struct system *system, int tid, uint64_t inode, struct socket_facts *facts);
    /* A number for the thread's network namespace, or 0; and every socket in that, read afresh. */
    uint64_t (*network_of)(struct system *system, int tid);
    void (*visit_sockets)(struct system *system, int tid, socket_visitor *visit, void *context);
    /* As ends_of_pipe(). */
    GArray *(*owners_of_socket)(struct system *system, uint64_t inode);
    /* The same for the named pipe behind a descriptor. NULL if that is anything else. */
    GArray *(*ends_of_fifo)(struct system *system, int tid, int fd);
    /* Whether the process has made any POSIX timer, armed or not. */
    bool (*has_timers)(struct system *system, int pid);

    /* Whether a process that is withheld from us could share a descriptor's open file. */
    bool (*hidden_may_have_file)(struct system *system, int tid, int fd);
    /* Whether one of their threads could have this id in another PID namespace. */
    bool (*hidden_may_be_thread)(struct system *system, uint32_t inner_tid);
};
