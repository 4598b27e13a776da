/*
 * A helper is a fork that calls no exec, so a job has the same address on both sides. Errands and
 * answers lie on a desk in shared memory. A socket tells whose turn it is, carries descriptors,
 * and ends the helper when lockbpf has gone.
 */
#include "util/helper.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/procfs.h"

#define SYSCALL_CLOSE_RANGE 436 /* on every processor; glibc has had a wrapper only since 2.34 */
#define EXIT_WAIT_MS        500
#define KEEP_FILE_MS        10 /* an open file makes umount fail */

struct desk {
    struct errand errand;
    int tid;
    bool has_begun;
    ssize_t result;
    int error;
    _Alignas(max_align_t) char question[ERRAND_BYTES];
    _Alignas(max_align_t) char answer[ERRAND_BYTES];
};

/* Each side has its own. */
struct helper {
    struct desk *desk;
    int socket;
    int pid;
    clockid_t clock;
    bool is_busy;
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(ERRAND_FILES * sizeof(int))];
};

static void close_all_but(const int *kept, size_t count)
{
    unsigned first = 0;
    bool are_closed = true;

    for (size_t i = 0; i <= count; i++) {
        unsigned end = i < count ? (unsigned)kept[i] : INT_MAX;

        if (first < end)
            are_closed &= syscall(SYSCALL_CLOSE_RANGE, first, end - 1, 0) == 0;
        first = end + 1;
    }
    if (are_closed)
        return;

    /* Before Linux 5.9. The list is in rising order too. */
    g_autoptr(GArray) fds = procfs_list("/proc/self/fd");

    each_element (int, fd, fds) {
        if (count == 0 || *fd != *kept) {
            close(*fd);
        } else {
            kept++;
            count--;
        }
    }
}

static sigset_t block_signals(void)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

int helper_fork(const int *kept, size_t count)
{
    sigset_t before = block_signals();
    int pid = fork();

    if (pid == 0) {
        prctl(PR_SET_NAME, "lockbpf helper");
        close_all_but(kept, count);
    } else {
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    return pid;
}

static bool pass_turn(int socket, const int *files, unsigned count)
{
    union control control = {0};
    struct iovec byte = {"", 1};
    struct msghdr message = {.msg_iov = &byte, .msg_iovlen = 1};

    if (count > 0) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
        control.header = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), files, count * sizeof(int));
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

/* As recv(). `files` is -1 where none came. */
static ssize_t take_turn(int socket, int files[ERRAND_FILES])
{
    union control control;
    char byte;
    struct iovec part = {&byte, 1};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

    memset(files, -1, ERRAND_FILES * sizeof(int));
    if (got > 0 && message.msg_controllen >= CMSG_LEN(0))
        memcpy(files, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    return got;
}

static void do_errand(const struct helper *self, struct errand *errand)
{
    struct desk *desk = self->desk;

    __atomic_store_n(&desk->has_begun, true, __ATOMIC_RELEASE);
    desk->result = errand->job(errand);
    desk->error = errno;

    auto_close int given = errand->gives_file ? (int)desk->result : -1;

    for (size_t i = 0; i < ERRAND_FILES; i++)
        close_fd(&errand->files[i]);
    pass_turn(self->socket, &given, given >= 0);
}

static void release(struct helper *helper)
{
    close_fd(&helper->socket);
    munmap(helper->desk, sizeof *helper->desk);
    g_free(helper);
}

static void *serve(void *data)
{
    struct helper *self = data;
    struct pollfd next = {.fd = self->socket, .events = POLLIN};
    struct subject last = {0};
    int files[ERRAND_FILES];
    int kept = -1;

    self->desk->tid = (int)syscall(SYS_gettid);
    while (take_turn(self->socket, files) > 0) {
        struct errand errand = self->desk->errand;

        if (errand.subject.kind != last.kind || errand.subject.id != last.id)
            close_fd(&kept);
        last = errand.subject;
        errand.question = self->desk->question;
        errand.answer = self->desk->answer;
        errand.kept_file = &kept;
        memcpy(errand.files, files, sizeof files);
        do_errand(self, &errand);
        if (kept >= 0 && poll(&next, 1, KEEP_FILE_MS) == 0)
            close_fd(&kept);
    }
    close_fd(&kept);
    release(self);
    return NULL;
}

/* Each of these two takes `theirs`. */
static bool start_process(struct helper *helper, struct helper *theirs)
{
    helper->pid = helper_fork(&theirs->socket, 1);
    if (helper->pid == 0) {
        serve(theirs);
        _exit(0);
    }
    close_fd(&theirs->socket);
    g_free(theirs);
    return helper->pid > 0 && clock_getcpuclockid(helper->pid, &helper->clock) == 0;
}

/* The thread may outlast our side, so it has a second mapping of the desk. */
static bool start_thread(struct helper *theirs)
{
    sigset_t before = block_signals();
    GThread *thread = NULL;

    theirs->desk = mremap(theirs->desk, 0, sizeof *theirs->desk, MREMAP_MAYMOVE);
    if (theirs->desk != MAP_FAILED)
        thread = g_thread_try_new("lockbpf helper", serve, theirs, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (thread)
        g_thread_unref(thread);
    else
        release(theirs);
    return thread != NULL;
}

struct helper *helper_create(enum helper_form form)
{
    struct timeval slice = {.tv_usec = HELPER_SLICE_NS / NS_PER_US};
    struct desk *desk =
        mmap(NULL, sizeof *desk, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int sockets[2];

    if (desk == MAP_FAILED)
        return NULL;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0) {
        munmap(desk, sizeof *desk);
        return NULL;
    }
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &slice, sizeof slice);

    struct helper *helper = g_new(struct helper, 1);
    struct helper *theirs = g_new(struct helper, 1);

    *helper = (struct helper){desk, .socket = sockets[0]};
    *theirs = (struct helper){desk, .socket = sockets[1]};
    if (form == HELPER_THREAD ? start_thread(theirs) : start_process(helper, theirs))
        return helper;
    helper_destroy(helper);
    return NULL;
}

static bool is_asleep(const struct helper *helper)
{
    g_autofree char *state = procfs_status(helper->desk->tid, "State");

    return state && (state[0] == 'S' || state[0] == 'D');
}

/*
 * The helper's socket closes as it exits. A helper that stays blocked is left for init to collect.
 */
static void end_process(const struct helper *helper)
{
    struct pollfd closed = {.fd = helper->socket};
    bool is_blocked = helper->is_busy && !helper_is_done(helper);

    kill(helper->pid, SIGKILL);
    if (poll(&closed, 1, is_blocked ? 0 : EXIT_WAIT_MS) > 0)
        waitpid(helper->pid, NULL, 0);
}

void helper_destroy(struct helper *helper)
{
    if (helper->pid > 0)
        end_process(helper);
    release(helper);
}

bool helper_send(struct helper *helper, const struct errand *errand)
{
    g_assert(errand->question_bytes <= ERRAND_BYTES && errand->answer_bytes <= ERRAND_BYTES);
    helper->desk->errand = *errand;
    helper->desk->has_begun = false;
    if (errand->question)
        memcpy(helper->desk->question, errand->question, errand->question_bytes);
    helper->is_busy = pass_turn(helper->socket, errand->files, errand->file_count);
    return helper->is_busy;
}

enum helper_reply helper_await(struct helper *helper, const struct errand *errand, ssize_t *result)
{
    const struct desk *desk = helper->desk;
    int files[ERRAND_FILES];
    ssize_t got = take_turn(helper->socket, files);

    /* The helper also sleeps once it has answered, so the socket is asked last. */
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return is_asleep(helper) && !helper_is_done(helper) ? HELPER_BLOCKED : HELPER_WORKING;
    helper->is_busy = false;
    if (got <= 0)
        return HELPER_GONE;
    *result = errand->gives_file ? files[0] : desk->result;
    if (errand->answer && *result > 0)
        memcpy(errand->answer, desk->answer, MIN((size_t)*result, errand->answer_bytes));
    errno = desk->error;
    return HELPER_ANSWERED;
}

bool helper_has_begun(const struct helper *helper)
{
    return __atomic_load_n(&helper->desk->has_begun, __ATOMIC_ACQUIRE);
}

bool helper_is_done(const struct helper *helper)
{
    return poll(&(struct pollfd){.fd = helper->socket, .events = POLLIN}, 1, 0) > 0;
}

int helper_pid(const struct helper *helper)
{
    return helper->pid;
}

uint64_t helper_cpu_ns(const struct helper *helper)
{
    struct timespec used;

    if (!helper->pid || clock_gettime(helper->clock, &used) != 0)
        return 0;
    return used.tv_sec * NS_PER_S + used.tv_nsec;
}
