/* Threads and their memory from /proc alone, which needs neither privileges nor BPF. */
#pragma once

#include "sources/source.h"

/* At most one member is set. With none, the target is every process that may be read. */
struct procfs_target {
    const GArray *pids; /* of int; with their descendants */
    int command; /* a child of ours, with its descendants, even those that it leaves behind */
    const char *cgroup; /* a folder */
};

/* Fails if the target may not be read. The path of a cgroup must outlive the source. */
struct source *procfs_source_create(const struct procfs_target *target, GError **error);
