/* What this host allows. Each error is one line with the remedy. */
#pragma once

#include "util/base.h"

bool host_grants(int capability);
bool host_check_privileges(GError **error);
bool host_check_btf(GError **error);

/* A descriptor of tracefs's root. If none is mounted, it is one that no path leads to. */
int host_open_tracefs(GError **error);
/* A perf event for a tracepoint such as "syscalls/sys_enter_futex". */
int host_open_tracepoint(int tracefs, const char *name, GError **error);
