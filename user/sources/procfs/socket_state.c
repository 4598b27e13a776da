/*
 * No file of /proc shows a socket's timeouts. Since Linux 5.6, whoever may read a process may copy
 * one of its descriptors. We hold the copy for a few calls that only ask, and do not ask for
 * SO_ERROR, which would clear it.
 */
#include "sources/procfs/socket_state.h"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sources/procfs/groups.h"
#include "util/remote.h"

static bool read_option(int socket, int level, int name, void *value, socklen_t bytes)
{
    return getsockopt(socket, level, name, value, &bytes) == 0;
}

static bool has_timeout(int socket, int name)
{
    struct timeval timeout;

    return !read_option(socket, SOL_SOCKET, name, &timeout, sizeof timeout) || timeout.tv_sec ||
           timeout.tv_usec;
}

static bool has_queued(int socket, unsigned long queue)
{
    int bytes;

    return ioctl(socket, queue, &bytes) != 0 || bytes > 0;
}

/* Adds nothing for a Unix socket. */
static void describe_tcp(int socket, const uint32_t *memory, struct socket_usage *usage)
{
    struct tcp_info info = {0};
    unsigned timeout;

    if (!read_option(socket, IPPROTO_TCP, TCP_INFO, &info, sizeof info))
        return;
    usage->send_used = memory[SK_MEMINFO_WMEM_QUEUED];
    if (!read_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout, sizeof timeout) || timeout)
        usage->flags |= SOCKET_USER_TIMEOUT;
    if (has_queued(socket, SIOCOUTQ))
        usage->flags |= SOCKET_HAS_UNDELIVERED;
    if (info.tcpi_snd_wnd)
        usage->flags |= SOCKET_MAY_DELIVER;
}

static bool describe(int socket, struct socket_usage *usage)
{
    struct pollfd broken = {.fd = socket, .events = POLLRDHUP};
    uint32_t memory[SK_MEMINFO_VARS];

    if (!read_option(socket, SOL_SOCKET, SO_MEMINFO, memory, sizeof memory))
        return false;
    *usage = (struct socket_usage){
        .send_used = memory[SK_MEMINFO_WMEM_ALLOC],
        .send_room = memory[SK_MEMINFO_SNDBUF],
    };
    if (poll(&broken, 1, 0) == 0)
        usage->flags |= SOCKET_IS_INTACT;
    if (has_timeout(socket, SO_RCVTIMEO))
        usage->flags |= SOCKET_READ_TIMEOUT;
    if (has_timeout(socket, SO_SNDTIMEO))
        usage->flags |= SOCKET_WRITE_TIMEOUT;
    if (has_queued(socket, SIOCINQ))
        usage->flags |= SOCKET_HAS_UNREAD;
    describe_tcp(socket, memory, usage);
    return true;
}

bool socket_state_read(struct source *source G_GNUC_UNUSED, int pid, int fd, uint64_t inode,
                       struct socket_usage *usage)
{
    /* The kernel gives a socket the traffic class of whoever last received it. */
    if (!groups_share_our_network_class(pid) || remote_stays_in_exec(pid))
        return false;

    auto_close int process = (int)syscall(SYS_pidfd_open, pid, 0);
    auto_close int socket = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    struct stat file;

    return fstat(socket, &file) == 0 && S_ISSOCK(file.st_mode) && file.st_ino == inode &&
           describe(socket, usage);
}
