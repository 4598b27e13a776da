/* Small facts from /proc. A process that has gone simply has none. */
#pragma once

#include "util/base.h"

/* A whole file, or NULL. The caller frees it. */
char *procfs_read(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The numbers that name a folder's entries, as an array of int that the caller owns. */
GArray *procfs_list(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* A field of /proc/TID/status, such as "Tgid", or NULL. The caller frees it. */
char *procfs_status(int tid, const char *field);
/* The same from that file's text, which may be NULL. */
char *procfs_field(const char *lines, const char *field);

/* Whether the thread exists, and is no zombie. */
bool procfs_is_alive(int tid);
/* Any thread of the process that is alive, or 0. */
int procfs_living_thread(int pid);
/* The thread's id in its own PID namespace, or 0. */
uint32_t procfs_inner_tid(int tid);
/* The living thread of the process that has this id in its own PID namespace, or 0. */
int procfs_find_thread(int pid, uint32_t inner_tid);
/* An array of int, which the caller owns. */
GArray *procfs_children(int tid);

bool procfs_shares_our_pids(int tid);
/* The inode of the namespace at a path such as /proc/PID/ns/net, or 0. */
uint64_t procfs_namespace_at(const char *path);
/* Whether we are in the first PID namespace, which has every process. */
bool procfs_is_host(void);

struct procfs_file {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    bool is_fifo;
};

/* Uses cached attributes, so a hung network file system cannot block it. */
bool procfs_open_file(int tid, int fd, struct procfs_file *file);
/* NULL if the descriptor is not open. The caller frees it. */
char *procfs_path_of(int tid, int fd);
/* How the descriptor was opened. False if it is not open. */
bool procfs_access_of(int tid, int fd, bool *reads, bool *writes);
uint64_t procfs_position(int tid, int fd);
/* Whether two descriptors come from the same open(). */
bool procfs_same_open_file(int pid, int fd, int other_pid, int other_fd);
