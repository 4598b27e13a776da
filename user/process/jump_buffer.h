/* The registers that glibc's setjmp() saves, which is where a runtime keeps a suspended task's. */
#pragma once

#include "process/process.h"
#include "registers.h"

/* `pthread` is that of any thread of the process. False if they lead to no known code. */
bool jump_buffer_read(const struct process *process, uint64_t address, uint64_t pthread,
                      struct registers *registers);
