/* What the processes that we may not read could be doing behind our back. */
#pragma once

#include "sources/system.h"

/* The members of struct system with the same names. */
bool hidden_may_have_file(struct system *system, int tid, int fd);
bool hidden_may_be_thread(struct system *system, uint32_t inner_tid);
