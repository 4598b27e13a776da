#pragma once

/* "read", or NULL for a call that is newer than the headers that lockbpf was built with. */
const char *syscall_name(int number);
