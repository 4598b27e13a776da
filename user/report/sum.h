/* Adds locks up, for merged reports and for classes. */
#pragma once

#include "report/report.h"

/* Remembers where each stack is in the locks that are added to. Do not sort them while it lasts. */
GHashTable *sum_index_create(void);

/* Stops at the largest number that a report can hold. */
void sum_count(uint64_t *total, uint64_t amount);
/* What is summed over different processes has no pid, and over different hosts no host. */
void sum_process(name_t *host, int *pid, name_t other_host, int other_pid);

/* Gives an empty lock the identity of `lock`, on `host`. */
void sum_begin(struct report_lock *sum, const struct report_lock *lock, name_t host);
/* Adds all but `waiting`, and takes from the identity whatever the two do not share. */
void sum_lock(GHashTable *index, struct report_lock *sum, const struct report_lock *lock,
              name_t host);
