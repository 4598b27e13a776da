#include "elf/files/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "elf/files/file_access.h"
#include "util/errand.h"

struct root {
    int fd; /* -1 unless its mount is permanent */
    struct statx status;
    char *path;    /* as we see it; may be NULL */
    int first_tid; /* often a shell or a supervisor, which outlives the others */
    int latest_tid;
};

static ssize_t open_handle(const struct errand *errand)
{
    return open(errand->question, O_PATH | O_CLOEXEC);
}

static int ask_for_handle(struct subject subject, const char *path)
{
    size_t bytes = strlen(path) + 1;

    if (bytes > PATH_MAX)
        return -1;
    return (int)errand_run(
        &(struct errand){subject, open_handle, path, bytes, .gives_file = true, .path = path});
}

/* `root` is NULL for our own. */
static struct subject folder_of(const struct root *root, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    uint64_t mount = root ? root->status.stx_mnt_id : 0;

    return (struct subject){SUBJECT_FOLDER, mount << 32 | g_str_hash(folder), 0};
}

static bool describe(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_MNT_ID,
                 status) == 0;
}

static int open_folder(const char *path, struct statx *status)
{
    auto_close int fd = ask_for_handle(folder_of(NULL, path), path);

    if (fd < 0 || !describe(fd, status))
        return -1;
    errno = ENOTDIR;
    return S_ISDIR(status->stx_mode) ? g_steal_fd(&fd) : -1;
}

static int open_folder_of_thread(int tid, struct statx *status)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", tid);

    return open_folder(path, status);
}

static bool is_same_folder(const struct statx *one, const struct statx *other)
{
    return one->stx_ino == other->stx_ino && one->stx_dev_major == other->stx_dev_major &&
           one->stx_dev_minor == other->stx_dev_minor;
}

/* Two mount namespaces may have the same folder as their root, and other mounts below it. */
static bool is_root(const struct root *root, const struct statx *status)
{
    return root && root->status.stx_mnt_id == status->stx_mnt_id &&
           is_same_folder(&root->status, status);
}

/*
 * /proc shows the root of another mount namespace as "/". A namespace that merely began as a copy
 * of ours may yet call pivot_root() and unmount its first root.
 */
static bool mount_is_permanent(const struct root *root, const struct root *host)
{
    return root->status.stx_mnt_id == host->status.stx_mnt_id ||
           (g_strcmp0(root->path, "/") == 0 && !is_same_folder(&root->status, &host->status));
}

struct root *root_of_thread(int tid, struct root *known, struct root *host)
{
    struct statx status;
    auto_close int fd = open_folder_of_thread(tid, &status);

    if (fd < 0)
        return NULL;
    if (is_root(known, &status))
        return root_ref(known);
    if (is_root(host, &status))
        return root_ref(host);

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    struct root *root = g_rc_box_new(struct root);

    *root = (struct root){-1, status, g_file_read_link(link, NULL), tid, tid};
    if (mount_is_permanent(root, host))
        root->fd = g_steal_fd(&fd);
    return root;
}

struct root *root_of_host(void)
{
    struct root *root = g_rc_box_new0(struct root);

    root->fd = open_folder("/", &root->status);
    root->path = g_strdup("/");
    return root;
}

struct root *root_of_folder(const char *path)
{
    struct root root = {0};

    root.fd = open_folder(path, &root.status);
    return root.fd >= 0 ? g_rc_box_dup(sizeof root, &root) : NULL;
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

void root_seen_in(struct root *root, int tid)
{
    if (root)
        root->latest_tid = tid;
}

bool root_makes_last(const struct root *root, int fd)
{
    struct statx status;

    return root && root->fd >= 0 && describe(fd, &status) &&
           status.stx_mnt_id == root->status.stx_mnt_id;
}

const char *root_inner_path(const struct root *root, const char *path)
{
    if (!root || !root->path || !g_str_has_prefix(path, root->path))
        return path;
    return path[strlen(root->path)] == '/' ? path + strlen(root->path) : path;
}

static int find_again(const struct root *root)
{
    const int tids[] = {root->latest_tid, root->first_tid};
    struct statx status;

    for (size_t i = 0; i < G_N_ELEMENTS(tids); i++) {
        auto_close int fd = open_folder_of_thread(tids[i], &status);

        if (fd >= 0 && is_root(root, &status))
            return g_steal_fd(&fd);
    }

    /* The root's processes have gone, but we may see the same folder. */
    auto_close int fd = root->path ? open_folder(root->path, &status) : -1;

    return fd >= 0 && is_same_folder(&root->status, &status) ? g_steal_fd(&fd) : -1;
}

struct way {
    uint64_t restrictions;
    char path[PATH_MAX];
};

/* For kernels before 5.6. A link could lead out of another root, so there none is followed. */
static int walk_inside(int folder, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", 0);
    struct statx root;
    struct stat own;
    bool is_own = describe(folder, &root) && stat("/", &own) == 0 && own.st_ino == root.stx_ino &&
                  own.st_dev == makedev(root.stx_dev_major, root.stx_dev_minor);
    int fd = fcntl(folder, F_DUPFD_CLOEXEC, 0);

    for (char **name = names; *name && fd >= 0; name++) {
        auto_close int parent = fd;

        if (!is_own && strcmp(*name, "..") == 0)
            return -1;
        fd = openat(parent, **name ? *name : ".", O_PATH | O_CLOEXEC | (is_own ? 0 : O_NOFOLLOW));
    }
    return fd;
}

static ssize_t follow_way(const struct errand *errand)
{
    const struct way *way = errand->question;
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | way->restrictions,
    };
    int handle = syscall(SYS_openat2, errand->files[0], way->path, &how, sizeof how);

    /* An old container runtime answers EPERM to a call that it does not know. */
    if (handle < 0 && (errno == ENOSYS || errno == EPERM) && !way->restrictions)
        handle = walk_inside(errand->files[0], way->path);
    return handle;
}

static int open_inside(const struct root *root, const char *path, uint64_t restrictions)
{
    struct way way = {.restrictions = restrictions};

    if (!root || g_strlcpy(way.path, path, sizeof way.path) >= sizeof way.path)
        return -1;

    auto_close int found = root->fd < 0 ? find_again(root) : -1;
    int folder = root->fd < 0 ? found : root->fd;

    if (folder < 0)
        return -1;
    return file_open_if_regular((int)errand_run(
        &(struct errand){folder_of(root, path), follow_way, &way, sizeof way, .files = {folder},
                         .file_count = 1, .gives_file = true, .path = path}));
}

int root_open(const struct root *root, const char *path)
{
    return open_inside(root, path, 0);
}

int root_open_on_its_mount(const struct root *root, const char *path)
{
    return open_inside(root, path, RESOLVE_NO_XDEV);
}

int open_regular_file(const char *path)
{
    return file_open_if_regular(ask_for_handle(folder_of(NULL, path), path));
}

char *mapped_file_link(int tid, uint64_t start, uint64_t end)
{
    return g_strdup_printf("/proc/%d/map_files/%lx-%lx", tid, start, end);
}

int open_mapped_file(int tid, uint64_t start, uint64_t end)
{
    g_autofree char *link = mapped_file_link(tid, start, end);

    return file_open_if_regular(
        ask_for_handle((struct subject){SUBJECT_ADDRESS_SPACE, tid, 0}, link));
}
