/* Why the kernel refuses BPF programs. Each error is the cause, a semicolon, and the remedy. */
#pragma once

#include "util/base.h"

#define OLDEST_KERNEL "6.1"

/* These two need no privileges. An older kernel may still work, by backports. */
bool refusal_check_kernel(GError **error);
bool refusal_check_lockdown(GError **error);

/* After a load has failed with the errno `cause`. Returns false. */
bool refusal_explain(int cause, GError **error);
