/*
 * A stand-in for a kernel that is short of memory. Preloaded into lockbpf, it fails the passes of
 * BPF iterators while the file that FAIL_WHILE names exists, from pass number FAIL_FROM to FAIL_TO.
 * Each failure adds a byte to that file.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_iterator(int fd)
{
    char link[64];
    char target[64] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, target, sizeof target - 1) > 0 && strstr(target, "bpf_iter");
}

static const char *setting(const char *name)
{
    return getenv(name) ?: "";
}

static bool should_fail(void)
{
    static long pass;

    pass++;
    if (pass < atol(setting("FAIL_FROM")) || pass > atol(setting("FAIL_TO")))
        return false;

    int tally = open(setting("FAIL_WHILE"), O_WRONLY | O_APPEND);

    if (tally < 0)
        return false;
    dprintf(tally, "x");
    close(tally);
    return true;
}

/* It is the last read of a pass that fails, so that lockbpf has records to throw away. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t read(int fd, void *buffer, size_t bytes)
{
    ssize_t got = syscall(SYS_read, fd, buffer, bytes);

    if (got != 0 || !is_iterator(fd) || !should_fail())
        return got;
    errno = ENOMEM;
    return -1;
}
