#include "process/root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct root {
    int fd;
    uint64_t mount;
    uint64_t inode;
    char *path; /* as we see it; may be NULL */
};

static struct root *open_root(const char *path, struct root *known)
{
    auto_close int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statx status;

    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) != 0)
        return NULL;
    if (known && known->mount == status.stx_mnt_id && known->inode == status.stx_ino)
        return root_ref(known);

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    struct root *root = g_rc_box_new(struct root);

    *root = (struct root){g_steal_fd(&fd), status.stx_mnt_id, status.stx_ino,
                          g_file_read_link(link, NULL)};
    return root;
}

struct root *root_of_thread(int tid, struct root *known)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", tid);

    return open_root(path, known);
}

struct root *root_of_host(void)
{
    return open_root("/", NULL);
}

struct root *root_ref(struct root *root)
{
    return root ? g_rc_box_acquire(root) : NULL;
}

static void close_root(void *root)
{
    close_fd(&((struct root *)root)->fd);
    g_free(((struct root *)root)->path);
}

void root_unref(struct root *root)
{
    if (root)
        g_rc_box_release_full(root, close_root);
}

const char *root_inner_path(const struct root *root, const char *path)
{
    if (!root || !root->path || !g_str_has_prefix(path, root->path))
        return path;
    return path[strlen(root->path)] == '/' ? path + strlen(root->path) : path;
}

/* Takes an O_PATH descriptor, through which nothing has been opened yet. */
static int reopen_if_regular(int handle)
{
    auto_close int owned = handle;
    struct stat status;
    char link[32];

    /* The files of /proc and /sys look regular but may block; they all claim to be empty. */
    if (owned < 0 || fstat(owned, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return -1;
    snprintf(link, sizeof link, "/proc/self/fd/%d", owned);
    return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int root_open(const struct root *root, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };

    return root ? reopen_if_regular(syscall(SYS_openat2, root->fd, path, &how, sizeof how)) : -1;
}

int open_regular_file(const char *path)
{
    return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}
