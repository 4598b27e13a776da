/* The person behind sudo, who owns COMMAND and the output files. */
#pragma once

#include <sys/types.h>

#include "util/base.h"

struct invoker {
    uid_t uid;
    gid_t gid;
};

/* False unless lockbpf is root and was started through sudo by somebody who is not. */
bool invoker_find(struct invoker *invoker);
/* For a child that is about to exec: drops privileges to the invoker, if there is one. */
bool invoker_become(void);
