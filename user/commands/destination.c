#include "commands/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/invoker.h"

#define MAX_LINKS 40

struct destination {
    char *path;
    int inherited; /* the descriptor that `path` stands for, or -1 */
    int stream;
    int directory; /* held open, so that the path cannot be redirected while we trace */
    char *base;
    char *temporary_name; /* of the new file in `directory`, until it replaces `base` */
    int temporary;
    int failure; /* the errno of the first part that was not written, or 0 */
    bool sudo;
    bool as_invoker; /* the invoker's own rights suffice, so no more are used */
    struct invoker invoker;
};

static void take_rights(const struct destination *self)
{
    if (self->as_invoker) {
        setfsgid(self->invoker.gid);
        setfsuid(self->invoker.uid);
    }
}

static void restore_rights(const struct destination *self)
{
    if (self->as_invoker) {
        setfsuid(geteuid());
        setfsgid(getegid());
    }
}

static int inherited_descriptor(const char *path)
{
    static const char *const prefixes[] = {"/dev/fd/", "/proc/self/fd/"};
    guint64 fd;

    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(path, prefixes[i]) &&
            g_ascii_string_to_unsigned(path + strlen(prefixes[i]), 10, 0, INT_MAX, &fd, NULL))
            return (int)fd;
    }
    return -1;
}

/* The functions from here to destination_open() return false or -1 with errno set. */

static bool refuse(int reason)
{
    errno = reason;
    return false;
}

static bool open_inherited(struct destination *self)
{
    /* A close-on-exec descriptor cannot have been inherited: lockbpf opened it itself. */
    if (fcntl(self->inherited, F_GETFD) != 0)
        return refuse(EBADF);
    self->stream = fcntl(self->inherited, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (self->stream < 0)
        return false;
    return (fcntl(self->stream, F_GETFL) & O_ACCMODE) != O_RDONLY || refuse(EBADF);
}

static bool may_follow_links(const struct destination *self)
{
    return !self->sudo || self->as_invoker;
}

/* Opens the directory of `path`, relative to the one that is open. */
static bool enter_directory(struct destination *self, const char *path)
{
    g_autofree char *name = g_path_get_dirname(path);
    auto_close int previous = self->directory;
    int from = previous < 0 ? AT_FDCWD : previous;
    struct open_how how = {
        .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
        .resolve = may_follow_links(self) ? 0 : RESOLVE_NO_SYMLINKS,
    };

    g_free(self->base);
    self->base = g_str_has_suffix(path, "/") ? g_strdup(".") : g_path_get_basename(path);
    if (how.resolve)
        self->directory = (int)syscall(SYS_openat2, from, name, &how, sizeof how);
    else
        self->directory = openat(from, name, (int)how.flags);
    return self->directory >= 0;
}

/* Finds the directory entry that the path leads to. Its st_mode is 0 if it does not exist yet. */
static bool resolve(struct destination *self, struct stat *status)
{
    char path[PATH_MAX];

    close_fd(&self->directory);
    if (g_strlcpy(path, self->path, sizeof path) >= sizeof path)
        return refuse(ENAMETOOLONG);
    for (int links = 0; links < MAX_LINKS; links++) {
        *status = (struct stat){0};
        if (!enter_directory(self, path))
            return false;
        if (fstatat(self->directory, self->base, status, AT_SYMLINK_NOFOLLOW) < 0)
            return errno == ENOENT;
        if (!S_ISLNK(status->st_mode))
            return true;

        uid_t owner = status->st_uid;
        uid_t user = self->sudo ? self->invoker.uid : geteuid();
        bool trusted = owner == 0 || owner == user;

        if (!trusted || !may_follow_links(self))
            break;

        ssize_t length = readlinkat(self->directory, self->base, path, sizeof path - 1);

        if (length < 0)
            return false;
        path[length] = '\0';
    }
    return refuse(ELOOP);
}

static char *temporary_name(void)
{
    return g_strdup_printf(".lockbpf-%08x%08x", g_random_int(), g_random_int());
}

static int create_file(const struct destination *self, const char *name)
{
    return openat(self->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool check_path(struct destination *self)
{
    struct stat status;

    if (!resolve(self, &status))
        return false;
    if (status.st_mode && !S_ISREG(status.st_mode)) {
        self->stream =
            openat(self->directory, self->base, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
        return self->stream >= 0;
    }
    if (status.st_mode && faccessat(self->directory, self->base, W_OK, AT_EACCESS) < 0)
        return false;
    if (status.st_mode && self->as_invoker && status.st_uid != self->invoker.uid)
        return refuse(EACCES);

    g_autofree char *name = temporary_name();
    auto_close int test_file = create_file(self, name);

    return test_file >= 0 && unlinkat(self->directory, name, 0) == 0;
}

static bool open_path(struct destination *self)
{
    self->as_invoker = self->sudo = invoker_find(&self->invoker);
    take_rights(self);

    bool usable = check_path(self);

    restore_rights(self);
    if (usable || !self->sudo || errno != EACCES)
        return usable;
    self->as_invoker = false;
    return check_path(self);
}

struct destination *destination_open(const char *path, GError **error)
{
    g_autoptr(Destination) self = g_new(struct destination, 1);

    *self = (struct destination){
        .path = g_strdup(path),
        .inherited = inherited_descriptor(path),
        .stream = -1,
        .directory = -1,
        .temporary = -1,
    };
    if (self->inherited >= 0 ? open_inherited(self) : open_path(self))
        return g_steal_pointer(&self);
    if (errno == ELOOP)
        fail(error,
             "cannot write %s: it leads through a symbolic link that is not safe to follow; "
             "give the real path",
             path);
    else
        fail(error, "cannot write %s: %s; choose another path", path, strerror(errno));
    return NULL;
}

void destination_close(struct destination *destination)
{
    if (!destination)
        return;
    close_fd(&destination->stream);
    close_fd(&destination->directory);
    g_free(destination->path);
    g_free(destination->base);
    g_free(destination);
}

/* A file that is replaced keeps its owner and mode. Not every file system has them to set. */
static void set_ownership(const struct destination *self, int fd)
{
    struct stat old;
    G_GNUC_UNUSED int ignored;

    if (fstatat(self->directory, self->base, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(old.st_mode)) {
        ignored = fchown(fd, old.st_uid, old.st_gid);
        fchmod(fd, old.st_mode & ACCESSPERMS);
    } else if (self->sudo) {
        ignored = fchown(fd, self->invoker.uid, self->invoker.gid);
    }
}

static bool open_temporary(struct destination *self)
{
    g_autofree char *name = temporary_name();

    self->temporary = create_file(self, name);
    if (self->temporary < 0)
        return false;
    self->temporary_name = g_steal_pointer(&name);
    set_ownership(self, self->temporary);
    return true;
}

static bool write_part(struct destination *self, const GString *part)
{
    if (self->stream >= 0)
        return write_all(self->stream, part) || errno == EPIPE;
    take_rights(self);

    bool written =
        (self->temporary >= 0 || open_temporary(self)) && write_all(self->temporary, part);

    restore_rights(self);
    return written;
}

void destination_write_part(struct destination *destination, const GString *part)
{
    if (!destination->failure && !write_part(destination, part))
        destination->failure = errno;
}

/* Renames the temporary file over the destination, or removes it if a write failed. */
static void finish_temporary(struct destination *self)
{
    take_rights(self);
    if (!self->failure &&
        (fsync(self->temporary) < 0 ||
         renameat(self->directory, self->temporary_name, self->directory, self->base) < 0))
        self->failure = errno;
    if (self->failure)
        unlinkat(self->directory, self->temporary_name, 0);
    restore_rights(self);
    close_fd(&self->temporary);
    g_clear_pointer(&self->temporary_name, g_free);
}

bool destination_write(struct destination *destination, const GString *data, GError **error)
{
    destination_write_part(destination, data);
    if (destination->temporary >= 0)
        finish_temporary(destination);
    if (!destination->failure)
        return true;
    errno = destination->failure;
    destination->failure = 0;
    return fail_errno(error, "cannot write %s",
                      destination_is_stdout(destination) ? "standard output" : destination->path);
}

int destination_stream(const struct destination *destination)
{
    return destination->stream;
}

bool destination_is_stdout(const struct destination *destination)
{
    return destination->inherited == STDOUT_FILENO;
}

bool destination_collides(const struct destination *a, const struct destination *b)
{
    struct stat first;
    struct stat second;

    if (a->stream >= 0 || b->stream >= 0)
        return a->inherited >= 0 && a->inherited == b->inherited;
    return strcmp(a->base, b->base) == 0 && fstat(a->directory, &first) == 0 &&
           fstat(b->directory, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
