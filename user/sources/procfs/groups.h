/* What the cgroup file systems tell, where they are mounted in the usual places. */
#pragma once

#include "util/base.h"

struct group_facts {
    uint64_t id; /* changes when the process moves. Under version 2, it is the kernel's */
    bool is_frozen;
};

struct group_facts groups_of(int tid);
/*
 * Appends the processes of the cgroup with this folder, and of those below it, to an array of int.
 */
void groups_list_members(const char *folder, GArray *pids);
/* Whether version 1's network controllers treat the process as they do us. */
bool groups_share_our_network_class(int pid);
