#include "util/syscall_names.h"

#include <sys/syscall.h>

#include "util/base.h"

#define NAME(call) [SYS_##call] = #call,

const char *syscall_name(int number)
{
    static const char *const names[] = {SYSCALL_NAMES}; /* from tools/syscalls.mk */

    return (size_t)number < G_N_ELEMENTS(names) ? names[number] : NULL;
}
