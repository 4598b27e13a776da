#include "util/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHUNK_BYTES (16 << 10)
#define PATH_BYTES  64

struct order {
    int tid;
    unsigned count;
    struct iovec pieces[IOV_MAX];
};

static struct subject lock_of(int tid)
{
    return (struct subject){SUBJECT_ADDRESS_SPACE, tid, 0};
}

static struct subject exec_of(int tid)
{
    return (struct subject){SUBJECT_EXEC, tid, 0};
}

static struct subject page_of(int tid, uint64_t address)
{
    return (struct subject){SUBJECT_PAGE, tid, address & -REMOTE_PAGE_BYTES};
}

static ssize_t read_pieces(const struct errand *errand)
{
    const struct order *order = errand->question;
    struct iovec here = {errand->answer, errand->answer_bytes};

    return process_vm_readv(order->tid, &here, 1, order->pieces, order->count, 0);
}

static ssize_t ask_for_pieces(struct subject subject, const struct iovec *pieces, size_t count,
                              void *buffer)
{
    struct order order;
    size_t bytes = 0;

    order.tid = (int)subject.id;
    for (order.count = 0;
         order.count < MIN(count, IOV_MAX) && pieces[order.count].iov_len <= ERRAND_BYTES - bytes;
         order.count++) {
        order.pieces[order.count] = pieces[order.count];
        bytes += pieces[order.count].iov_len;
    }
    return errand_run(&(struct errand){
        subject, read_pieces, &order, offsetof(struct order, pieces) + order.count * sizeof *pieces,
        buffer, .answer_bytes = bytes});
}

/* Nothing is mapped at 0, and the kernel takes the lock to find that out. */
bool remote_answers(int tid)
{
    char byte;

    return ask_for_pieces(lock_of(tid), &(struct iovec){NULL, 1}, 1, &byte) >= 0 ||
           errno != ETIMEDOUT;
}

void remote_await_lock(int tid)
{
    char byte;

    process_vm_readv(tid, &(struct iovec){&byte, 1}, 1, &(struct iovec){NULL, 1}, 1, 0);
}

/* We read ourselves, and not through the helper, which Yama would keep from reading its parent. */
bool remote_reads_are_allowed(void)
{
    char byte = 0;
    struct iovec piece = {&byte, 1};

    return process_vm_readv(getpid(), &piece, 1, &piece, 1, 0) == 1;
}

bool remote_is_held_up(int tid)
{
    return errand_is_held_up(lock_of(tid));
}

/* If only a page is held up, the rest of the process can still be read. */
size_t remote_read_pieces(int tid, const struct iovec *pieces, size_t count, void *buffer)
{
    ssize_t got = ask_for_pieces(page_of(tid, (uint64_t)pieces->iov_base), pieces, count, buffer);
    size_t whole = 0;

    if (got < 0 && errno == ETIMEDOUT) {
        remote_answers(tid);
        errno = ETIMEDOUT;
    }
    for (; got >= 0 && whole < count && pieces[whole].iov_len <= (size_t)got; whole++)
        got -= (ssize_t)pieces[whole].iov_len;
    return whole;
}

bool remote_read(int tid, uint64_t address, void *buffer, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += ERRAND_BYTES) {
        struct iovec part = {(void *)(address + done), MIN(bytes - done, ERRAND_BYTES)};

        if (remote_read_pieces(tid, &part, 1, (char *)buffer + done) == 0)
            return false;
    }
    return true;
}

size_t remote_read_pages(int tid, const uint64_t *addresses, size_t count, void *buffer)
{
    struct iovec pieces[MAX_REMOTE_PAGES];

    for (size_t i = 0; i < count; i++)
        pieces[i] = (struct iovec){(void *)addresses[i], REMOTE_PAGE_BYTES};
    return count > 0 ? remote_read_pieces(tid, pieces, count, buffer) : 0;
}

struct copy_order {
    char path[PATH_BYTES];
    size_t max_bytes;
};

static ssize_t copy_file(const struct errand *errand)
{
    const struct copy_order *order = errand->question;
    auto_close int original = open(order->path, O_RDONLY | O_CLOEXEC);
    auto_close int copy = original < 0 ? -1 : memfd_create("copy", MFD_CLOEXEC);
    char chunk[CHUNK_BYTES];
    ssize_t got;

    for (size_t at = 0; (got = read(original, chunk, MIN(sizeof chunk, order->max_bytes - at))) > 0;
         at += got) {
        if (pwrite(copy, chunk, got, (off_t)at) != got)
            return -1;
    }
    return g_steal_fd(&copy);
}

int remote_copy_file(int tid, const char *name, size_t max_bytes)
{
    struct copy_order order = {.max_bytes = max_bytes};

    snprintf(order.path, sizeof order.path, "/proc/%d/%s", tid, name);
    return (int)errand_run(
        &(struct errand){lock_of(tid), copy_file, &order, sizeof order, .gives_file = true});
}

static char *read_through_copy(int tid, const char *name, size_t *bytes)
{
    auto_close int copy = remote_copy_file(tid, name, SIZE_MAX);
    struct stat status;

    *bytes = 0;
    if (copy < 0 || fstat(copy, &status) != 0)
        return NULL;

    char *text = g_malloc0(status.st_size + 1);
    ssize_t got = read(copy, text, status.st_size);

    *bytes = MAX(got, 0);
    return text;
}

static ssize_t ask_about_path(struct subject subject, errand_job *job, const char *path,
                              void *answer, size_t bytes)
{
    return errand_run(
        &(struct errand){subject, job, path, strlen(path) + 1, answer, .answer_bytes = bytes});
}

/* As much of the file as the answer has room for. /proc may give it in parts. */
static ssize_t read_small_file(const struct errand *errand)
{
    auto_close int file = open(errand->question, O_RDONLY | O_CLOEXEC);
    size_t done = 0;
    ssize_t got;

    if (file < 0)
        return -1;
    while ((got = read(file, (char *)errand->answer + done, errand->answer_bytes - done)) > 0)
        done += got;
    return got < 0 && done == 0 ? -1 : (ssize_t)done;
}

/* Most such files fit an errand's answer, which costs far less than a copy with a descriptor. */
char *remote_read_file(int tid, const char *name, size_t *bytes)
{
    char path[PATH_BYTES];
    char text[CHUNK_BYTES];

    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);

    ssize_t got = ask_about_path(lock_of(tid), read_small_file, path, text, sizeof text);

    if (got == sizeof text)
        return read_through_copy(tid, name, bytes);
    *bytes = MAX(got, 0);
    return got < 0 ? NULL : memcpy(g_malloc0(got + 1), text, got);
}

static char *ask_for_text(struct subject subject, errand_job *job, const char *path)
{
    char text[PATH_MAX];
    ssize_t got = ask_about_path(subject, job, path, text, sizeof text);

    return got < 0 ? NULL : g_strndup(text, got);
}

static ssize_t read_link(const struct errand *errand)
{
    return readlink(errand->question, errand->answer, errand->answer_bytes);
}

char *remote_read_link(int tid, const char *link)
{
    return ask_for_text(lock_of(tid), read_link, link);
}

static ssize_t find_inode(const struct errand *errand)
{
    struct statx status;

    if (statx(AT_FDCWD, errand->question, AT_STATX_DONT_SYNC, STATX_INO, &status) != 0)
        return -1;
    *(uint64_t *)errand->answer = status.stx_ino;
    return sizeof(uint64_t);
}

uint64_t remote_inode_of_link(int tid, const char *link)
{
    uint64_t inode = 0;

    ask_about_path(lock_of(tid), find_inode, link, &inode, sizeof inode);
    return inode;
}

/* Kernels differ in which files wait for an exec. These two calls do wherever they are allowed. */
static ssize_t await_exec(const struct errand *errand)
{
    int tid = (int)errand->subject.id;
    char path[PATH_BYTES];

    if (syscall(SYS_kcmp, tid, tid, KCMP_VM, 0, 0) != 0) {
        snprintf(path, sizeof path, "/proc/%d/auxv", tid);
        close_fd(&(int){open(path, O_RDONLY | O_CLOEXEC)});
    }
    return 0;
}

static ssize_t read_after_exec(const struct errand *errand)
{
    await_exec(errand);
    return read_small_file(errand);
}

char *remote_read_task_file(int tid, const char *name)
{
    char path[PATH_BYTES];

    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);
    return ask_for_text(exec_of(tid), read_after_exec, path);
}

bool remote_stays_in_exec(int tid)
{
    errand_run(&(struct errand){exec_of(tid), .job = await_exec});
    return errand_is_held_up(exec_of(tid));
}
