/* Sorts the kernel's causes of sleep into the kinds of blocked time that a report has. */
#pragma once

#include "model/wait.h"
#include "sleep_key.h"

/* A kernel lock's type is of class WAIT_LOCK. NULL for a file lock, which the looks rank as one. */
const struct wait_type *sleep_kind(const struct sleep_key *key);
/* The sleep's system call or lock, which the caller owns, or NULL. `file` names a locked inode. */
name_t sleep_name(const struct sleep_key *key, const char *file);
