#include "collectors/sleep_kinds.h"

#include <dirent.h>

#include "util/syscall_names.h"

static const struct wait_type disk = {"disk", WAIT_IDLE};
static const struct wait_type network = {"network", WAIT_IDLE};
static const struct wait_type pipes = {"pipe", WAIT_IDLE};
static const struct wait_type device = {"device", WAIT_IDLE};
static const struct wait_type polling = {"poll", WAIT_IDLE};
static const struct wait_type sleeping = {"sleep", WAIT_IDLE};
static const struct wait_type child = {"child", WAIT_IDLE};
static const struct wait_type memory = {"memory", WAIT_IDLE};
static const struct wait_type other = {"other", WAIT_IDLE};

/* The causes that say it all. */
static const struct wait_type by_cause[SLEEP_CAUSES] = {
    [SLEEP_STOPPED] = {"stopped", WAIT_IDLE},     [SLEEP_PREEMPTED] = {"cpu", WAIT_IDLE},
    [SLEEP_THROTTLED] = {"throttled", WAIT_IDLE}, [SLEEP_INODE_LOCK] = {"inode-lock", WAIT_LOCK},
    [SLEEP_MMAP_LOCK] = {"mmap-lock", WAIT_LOCK}, [SLEEP_KERNEL_LOCK] = {"kernel-lock", WAIT_LOCK},
};

static const struct wait_type *const by_file_type[] = {
    [DT_REG] = &disk,   [DT_DIR] = &disk,     [DT_BLK] = &disk,
    [DT_FIFO] = &pipes, [DT_SOCK] = &network, [DT_CHR] = &device,
};

/* By name, since processors differ in which calls they have. The first match counts. */
static const struct {
    const struct wait_type *kind;
    const char *patterns;
} by_call[] = {
    {NULL, "flock fcntl"},
    {&network, "accept* connect recv* send* shutdown"},
    {&polling, "epoll_* *poll *select* io_uring_enter"},
    {&sleeping, "*nanosleep restart_syscall pause rt_sigsuspend rt_sigtimedwait"},
    {&child, "wait4 waitid vfork clone*"},
    {&disk, "*sync* pread* pwrite* io_*events io_submit open* *stat *statat statx getdents* "
            "unlink* rename* mkdir* rmdir *truncate fallocate copy_file_range readahead"},
    {&memory, "mmap munmap mremap mprotect madvise mlock* brk"},
};

static bool matches_any(const char *patterns, const char *call)
{
    g_auto(GStrv) each = g_strsplit(patterns, " ", -1);

    for (char **pattern = each; *pattern; pattern++) {
        if (pattern_matches(*pattern, call))
            return true;
    }
    return false;
}

const struct wait_type *sleep_kind(const struct sleep_key *key)
{
    const char *call = syscall_name(key->syscall);

    if (by_cause[key->cause].name)
        return &by_cause[key->cause];
    if (key->file_type < G_N_ELEMENTS(by_file_type) && by_file_type[key->file_type])
        return by_file_type[key->file_type];
    if (key->cause == SLEEP_IO)
        return &disk;
    if (key->syscall == NO_SYSCALL && key->cause == SLEEP_UNINTERRUPTIBLE)
        return &memory;
    for (size_t i = 0; call && i < G_N_ELEMENTS(by_call); i++) {
        if (matches_any(by_call[i].patterns, call))
            return by_call[i].kind;
    }
    return &other;
}

name_t sleep_name(const struct sleep_key *key, const char *file)
{
    const char *call = syscall_name(key->syscall);

    if (key->cause == SLEEP_MMAP_LOCK)
        return name_new("address space");
    if (key->cause == SLEEP_INODE_LOCK)
        return name_printf("%s %s", key->file_type == DT_DIR ? "directory" : "file",
                           *file ? file : "with no name");
    if (key->cause == SLEEP_KERNEL_LOCK)
        return name_printf("in %s", call ?: "the kernel");
    if (key->syscall == NO_SYSCALL &&
        (key->cause == SLEEP_IO || key->cause == SLEEP_UNINTERRUPTIBLE))
        return name_new("page fault");
    return name_new(call);
}
