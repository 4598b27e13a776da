/* Reads of another process that wait for the lock of its address space. Each is an errand. */
#pragma once

#include <sys/uio.h>

#include "util/errand.h"

#define REMOTE_PAGE_BYTES 4096
#define MAX_REMOTE_PAGES  (ERRAND_BYTES / REMOTE_PAGE_BYTES)

/* Reads all the bytes, or fails with errno set: to ETIMEDOUT if the read is held up. */
bool remote_read(int tid, uint64_t address, void *buffer, size_t bytes);
/* The pages at these addresses, in one errand. Returns how many of the first it has read. */
size_t remote_read_pages(int tid, const uint64_t *addresses, size_t count, void *buffer);
/* As many of the first pieces as one errand can take, end to end. Returns how many it has read. */
size_t remote_read_pieces(int tid, const struct iovec *pieces, size_t count, void *buffer);
/* Tries the lock alone. */
bool remote_answers(int tid);
/* Whether a seccomp filter, if there is one, lets lockbpf read memory at all. */
bool remote_reads_are_allowed(void);
/* Whether an earlier read still waits for the lock. */
bool remote_is_held_up(int tid);
/* Returns once the lock is free, however long that takes. For a process that can afford to. */
void remote_await_lock(int tid);

/* A descriptor of a copy of the first `max_bytes` of a file such as "maps" or "environ", or -1. */
int remote_copy_file(int tid, const char *name, size_t max_bytes);
/* The whole of such a file with a NUL after it, or NULL. The caller frees it. */
char *remote_read_file(int tid, const char *name, size_t *bytes);
/* Where a link in the thread's map_files leads, or NULL. The caller frees it. */
char *remote_read_link(int tid, const char *link);
/* The inode that it leads to, or 0. */
uint64_t remote_inode_of_link(int tid, const char *link);
/* A small file of a thread, such as "stat", or NULL if its process stays inside exec(). */
char *remote_read_task_file(int tid, const char *name);
/* Ask before kcmp(), pidfd_getfd(), get_robust_list() or perf_event_open(), which would wait. */
bool remote_stays_in_exec(int tid);
