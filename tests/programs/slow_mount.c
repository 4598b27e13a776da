/*
 * usage: slow_mount FOLDER FILE [UID]
 *
 * Serves FILE as FOLDER/file from a FUSE stand-in, in a mount namespace of its own, and then obeys
 * lines of input. The server ends after a deadline, which frees whoever waits for it. Link this
 * statically: while it is stuck, nobody on the host can put a uprobe on a file that it maps.
 *
 *   deadlock   two threads take two mutexes in opposite orders
 *   lock       a fault on the file holds the address space's lock, and a writer queues behind it
 *   page       a thread waits for a mutex at the start of the file, whose page is then dropped
 *   run ARG    a child runs the file as a program
 *   exec       a child stays inside exec(), which has to close the file
 *   awaited    the same, while two children of that child wait for its file lock and its socket
 *   reads      the server stops at the next read of the file
 *   all        it stops at the next request of any kind
 *   free       it goes on
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEADLINE_S    40
#define REQUEST_BYTES (1 << 20)
#define ANY_REQUEST   (-1)
#define NAMED         __attribute__((noinline))

static volatile struct {
    int stops_at; /* an opcode, or 0 */
    int has_stopped;
    int waiters;
} * server;

static char path[256];
static int *page;
static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;
static volatile int last_tid;

static void check(int is_fine, const char *what)
{
    if (!is_fine) {
        perror(what);
        exit(1);
    }
}

static void reply(int fuse, uint64_t unique, int error, const void *body, size_t bytes)
{
    static char message[REQUEST_BYTES];
    struct fuse_out_header header = {sizeof header + bytes, -error, unique};

    memcpy(message, &header, sizeof header);
    memcpy(message + sizeof header, body, bytes);
    check(write(fuse, message, header.len) > 0 || errno == ENOENT, "reply");
}

static void answer(int fuse, int file, const struct fuse_in_header *request)
{
    static char data[REQUEST_BYTES / 2];
    const struct fuse_read_in *wanted = (const void *)(request + 1);
    struct fuse_attr regular = {2, lseek(file, 0, SEEK_END), .mode = S_IFREG | 0755, .nlink = 1};
    struct fuse_attr folder = {1, .mode = S_IFDIR | 0755, .nlink = 1};

#define REPLY(type, ...) reply(fuse, request->unique, 0, &(type){__VA_ARGS__}, sizeof(type))
    if (request->opcode == FUSE_INIT)
        REPLY(struct fuse_init_out, 7, 23, .max_write = 4096);
    else if (request->opcode == FUSE_LOOKUP && strcmp((const char *)(request + 1), "file") == 0)
        REPLY(struct fuse_entry_out, 2, .attr = regular);
    else if (request->opcode == FUSE_LOOKUP)
        reply(fuse, request->unique, ENOENT, "", 0);
    else if (request->opcode == FUSE_GETATTR)
        REPLY(struct fuse_attr_out, .attr = request->nodeid == 1 ? folder : regular);
    else if (request->opcode == FUSE_OPEN)
        REPLY(struct fuse_open_out, 0);
    else if (request->opcode == FUSE_READ)
        reply(fuse, request->unique, 0, data, pread(file, data, wanted->size, wanted->offset));
    else if (request->opcode == FUSE_FLUSH || request->opcode == FUSE_RELEASE)
        reply(fuse, request->unique, 0, "", 0);
    else if (request->opcode != FUSE_FORGET && request->opcode != FUSE_BATCH_FORGET &&
             request->opcode != FUSE_INTERRUPT)
        reply(fuse, request->unique, ENOSYS, "", 0);
}

static void serve(int fuse, int file)
{
    static union {
        struct fuse_in_header header;
        char bytes[REQUEST_BYTES];
    } request;

    alarm(DEADLINE_S);
    while (read(fuse, &request, sizeof request) > 0) {
        while (server->stops_at == ANY_REQUEST || server->stops_at == (int)request.header.opcode) {
            server->has_stopped = 1;
            usleep(5000);
        }
        server->has_stopped = 0;
        answer(fuse, file, &request.header);
    }
    _exit(0);
}

/* The server is orphaned, so that it is no part of the target and outlives a signal to that. */
static void mount_stand_in(const char *folder, const char *file)
{
    int fuse = open("/dev/fuse", O_RDWR);
    char options[96];

    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
             fuse);
    snprintf(path, sizeof path, "%s/file", folder);
    server = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
              mount("slow", folder, "fuse", 0, options) == 0,
          "mount");
    if (fork() == 0) {
        if (fork() == 0)
            serve(fuse, open(file, O_RDONLY));
        _exit(0);
    }
    close(fuse);
    wait(NULL);
}

static void await_state(int tid, char state)
{
    char name[64];
    char line[256] = "";

    snprintf(name, sizeof name, "/proc/self/task/%d/status", tid);
    for (char *at = NULL; !at || at[strlen("State:\t")] != state; at = strstr(line, "State:")) {
        int status = open(name, O_RDONLY);

        usleep(2000);
        check(read(status, line, sizeof line - 1) > 0, name);
        close(status);
    }
}

/* Threads are made beforehand, since that takes the lock. Each waits for its turn. */
static volatile int turn;

static void await_turn(int mine)
{
    while (turn != mine)
        usleep(2000);
    last_tid = gettid();
}

static int give_turn(int next)
{
    last_tid = 0;
    turn = next;
    while (!last_tid)
        usleep(2000);
    return last_tid;
}

NAMED static void *fault_under_lock(void *unused)
{
    await_turn(1);
    syscall(SYS_futex, &(int){0}, FUTEX_WAKE_OP_PRIVATE, 0, 0, page, 0);
    return unused;
}

NAMED static void *map_more(void *unused)
{
    await_turn(2);
    if (mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        _exit(1);
    return unused;
}

NAMED static void *wait_on_file(void *unused)
{
    await_turn(3);
    pthread_mutex_lock((pthread_mutex_t *)page);
    return unused;
}

NAMED static void *wait_for_work(void *unused)
{
    static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

    pthread_mutex_lock(&queue);
    pthread_cond_wait(&work, &queue);
    return unused;
}

NAMED static void *take_both(void *mine)
{
    pthread_mutex_lock(mine);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(mine == &first ? &second : &first);
    return NULL;
}

static void spawn(void *(*function)(void *), void *argument)
{
    pthread_t thread;

    pthread_create(&thread, NULL, function, argument);
}

static void await_server_stopped(void)
{
    while (!server->has_stopped)
        usleep(2000);
}

static void stick_lock(void)
{
    spawn(fault_under_lock, NULL);
    spawn(map_more, NULL);
    server->stops_at = FUSE_READ;
    give_turn(1);
    await_server_stopped();
    await_state(give_turn(2), 'D');
}

static void stick_page(int file)
{
    spawn(wait_on_file, NULL);

    int waiter = give_turn(3);
    char name[64];
    char call[8] = "";

    snprintf(name, sizeof name, "/proc/self/task/%d/syscall", waiter);
    while (atoi(call) != SYS_futex) {
        int fd = open(name, O_RDONLY);

        check(read(fd, call, sizeof call - 1) > 0 && close(fd) == 0, name);
    }
    madvise(page, 4096, MADV_DONTNEED);
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    server->stops_at = FUSE_READ;
}

static void run_child(const char *program, const char *argument)
{
    int child = fork();

    if (child == 0) {
        execl(program, program, argument, NULL);
        _exit(1);
    }
    printf("CHILD %d\n", child);
}

/* Each waiter has none of the files that the new program keeps, nor the one that it must close. */
static void start_waiter(int file, const int kept[2], int socket, const char *locked)
{
    int waiter = fork();

    if (waiter == 0) {
        close(file);
        close(kept[0]);
        close(kept[1]);
        server->waiters++;
        _exit(locked ? flock(open(locked, O_RDONLY), LOCK_EX) : (int)read(socket, &(char){0}, 1));
    }
    printf("WAITER %d\n", waiter);
}

static void exec_while_awaited(int file)
{
    int lock = memfd_create("lock", 0);
    int ends[2];
    char locked[64];

    snprintf(locked, sizeof locked, "/proc/self/fd/%d", lock);

    int held = open(locked, O_RDONLY);

    check(flock(held, LOCK_EX) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "awaited");
    for (int i = 0; i < 2; i++) {
        start_waiter(file, (int[]){held, ends[0]}, ends[1], i ? locked : NULL);
        while (server->waiters == i)
            usleep(2000);
    }
    close(ends[1]);
    server->stops_at = FUSE_FLUSH;
    execl("/proc/self/exe", "exe", NULL);
    _exit(1);
}

int main(int argc, char **argv)
{
    char line[64];

    if (argc < 3)
        return 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    mount_stand_in(argv[1], argv[2]);
    if (argc > 3)
        check(setgid(atoi(argv[3])) == 0 && setuid(atoi(argv[3])) == 0 &&
                  prctl(PR_SET_DUMPABLE, 1) == 0,
              "setuid");
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

    int file = open(path, O_RDONLY | O_CLOEXEC);

    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    pthread_barrier_init(&both_hold, NULL, 2);
    spawn(wait_for_work, NULL);
    puts("LOADED");
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        if (strcmp(line, "deadlock") == 0) {
            spawn(take_both, &first);
            spawn(take_both, &second);
        } else if (strcmp(line, "lock") == 0) {
            stick_lock();
        } else if (strcmp(line, "page") == 0) {
            stick_page(file);
        } else if (strncmp(line, "run ", 4) == 0) {
            run_child(path, line + 4);
        } else if (strcmp(line, "exec") == 0) {
            server->stops_at = FUSE_FLUSH;
            run_child("/proc/self/exe", NULL);
            await_server_stopped();
        } else if (strcmp(line, "awaited") == 0) {
            if (fork() == 0)
                exec_while_awaited(file);
            await_server_stopped();
        } else if (strcmp(line, "reads") == 0) {
            server->stops_at = FUSE_READ;
        } else {
            server->stops_at = strcmp(line, "all") == 0 ? ANY_REQUEST : 0;
        }
        printf("DONE %s\n", line);
    }
    return 0;
}
