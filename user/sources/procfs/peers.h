/*
 * Which processes on the host share an object with the target. Finding out means reading all of
 * /proc, so answers are kept for a while: the longer the reading took, the longer.
 */
#pragma once

#include "util/base.h"

struct peers;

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

struct peers *peers_create(void);
void peers_destroy(struct peers *peers);
/* The next answers will be fresh. */
void peers_forget(struct peers *peers);
/* False inside a PID namespace, or if /proc withheld something. */
bool peers_sees_everything(const struct peers *peers);
/* Whether any socket in sight holds descriptors that have been sent and not received. */
bool peers_has_descriptors_in_flight(struct peers *peers);

/* Each returns an array that the caller owns: of struct pipe_end, struct file_lock, and pids. */
GArray *peers_of_pipe(struct peers *peers, uint64_t inode);
GArray *peers_locking(struct peers *peers, uint64_t device, uint64_t inode);
GArray *peers_mapping(struct peers *peers, uint64_t device, uint64_t inode);
