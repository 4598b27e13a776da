# The names of the system calls come from the compiler's headers, as "NAME(read) NAME(write) ...".

SYSCALL_NAMES = $(shell $(CC) -dM -E -include sys/syscall.h - </dev/null | \
    sed -n 's/^.define SYS_\([a-z0-9_]*\) .*/NAME(\1)/p' | sort)

%/syscall_names.o tidy/%/syscall_names.c: USER_FLAGS += -D'SYSCALL_NAMES=$(SYSCALL_NAMES)'
