/* Keeps costly readings of the system for a while: the more they have cost, the longer. */
#pragma once

#include "util/base.h"

struct memo;

struct memo *memo_create(void);
void memo_destroy(struct memo *memo);

/*
 * What `read` answered to this question, now or a little while ago. The answer may be NULL. It is
 * the memo's, and lasts until the next call of any of these functions.
 */
void *memo_get(struct memo *memo, const char *question, void *(*read)(void *context), void *context,
               GDestroyNotify destroy);
void memo_forget(struct memo *memo);
