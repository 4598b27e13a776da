/* Hangs across processes, and healthy programs that look like them. Files go in $SCRATCH. */
#include "scenario.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static char plenty[1 << 20];

static int open_file(const char *name)
{
    char path[4096];

    snprintf(path, sizeof path, "%s/%s", getenv("SCRATCH"), name);
    return open(path, O_RDWR | O_CREAT, 0600);
}

static int fork_named(const char *name)
{
    int child = fork();

    if (child == 0)
        prctl(PR_SET_NAME, name);
    return child;
}

static void open_pipe(int ends[2])
{
    if (pipe(ends) != 0)
        exit(2);
}

KEEP void lock_bytes(int file, int command, int start)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = 10};

    if (fcntl(file, command, &range) != 0)
        exit(2);
}

/* The kernel looks for cycles among classic fcntl locks, but not among these. */
static void open_file_locks(void)
{
    int file = open_file("table");

    lock_bytes(file, F_OFD_SETLKW, 0);
    if (fork_named("bystander") == 0) {
        close(file);
        lock_bytes(open_file("table"), F_OFD_SETLKW, 100);
        rest();
    }

    int child = fork_named("child");

    if (child == 0) {
        close(file);
        file = open_file("table");
        lock_bytes(file, F_OFD_SETLKW, 10);
        lock_bytes(file, F_OFD_SETLKW, 5);
    }
    await_syscall(child, SYS_fcntl);
    lock_bytes(file, F_OFD_SETLKW, 15);
}

static void fcntl_against_waitpid(void)
{
    int file = open_file("table");

    lock_bytes(file, F_SETLKW, 0);

    int child = fork_named("child");

    if (child == 0)
        lock_bytes(file, F_SETLKW, 0);
    waitpid(child, NULL, 0);
}

static void flock_twice(void)
{
    flock(open_file("index"), LOCK_SH);
    flock(open_file("index"), LOCK_EX);
}

static void ignore_signal(int number)
{
    (void)number;
}

/* Healthy: the alarm will end the wait. */
static void flock_with_alarm(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    alarm(1000);
    flock_twice();
}

/* Healthy: the child shares the first descriptor, and can unlock it. */
static void flock_shared_with_child(void)
{
    flock(open_file("index"), LOCK_EX);
    if (fork_named("child") == 0)
        rest();
    flock(open_file("index"), LOCK_EX);
}

static void flock_on_demand(void)
{
    int file = open_file("index");

    flock(file, LOCK_EX);

    int child = fork_named("child");

    if (child == 0) {
        close(file);
        flock(open_file("index"), LOCK_EX);
        _exit(0);
    }
    await_go();
    flock(file, LOCK_UN);
    waitpid(child, NULL, 0);
}

KEEP void produce(int end)
{
    _exit(write(end, plenty, sizeof plenty) < 0);
}

KEEP void consume(int end)
{
    _exit(read(end, plenty, sizeof plenty) < 0);
}

static void full_pipe(void)
{
    int ends[2];

    open_pipe(ends);

    int child = fork_named("child");

    if (child == 0) {
        close(ends[0]);
        produce(ends[1]);
    }
    close(ends[1]);
    dprintf(STDOUT_FILENO, "CHILD %d\n", child);
    wait(NULL);
}

static void unclosed_pipe(void)
{
    int ends[2];

    open_pipe(ends);

    int child = fork_named("child");

    if (child == 0) {
        close(ends[1]);
        consume(ends[0]);
    }
    waitpid(child, NULL, 0);
}

/* Healthy: a third process has the read end too, and is merely slow. */
static void pipe_with_slow_reader(void)
{
    int ends[2];

    open_pipe(ends);
    if (fork_named("reader") == 0)
        rest();

    int child = fork_named("child");

    if (child == 0)
        produce(ends[1]);
    waitpid(child, NULL, 0);
}

/* Healthy: a signal handler could write to it. */
static void self_pipe(void)
{
    int ends[2];

    open_pipe(ends);
    signal(SIGUSR1, ignore_signal);
    consume(ends[0]);
}

static int rest_in_child(void *unused)
{
    prctl(PR_SET_NAME, "child");
    rest();
    return unused != NULL;
}

/* The one uninterruptible sleep that needs no special file system. */
static void uninterruptible(void)
{
    clone(rest_in_child, plenty + sizeof plenty, CLONE_VFORK | SIGCHLD, NULL);
}

static int mixed_pipe[2];

static void drain_under_lock(void)
{
    meet(2);
    pthread_mutex_lock(&cache_lock);
    consume(mixed_pipe[0]);
}

/* A mutex, waitpid and a pipe in one cycle. */
static void mixed(void)
{
    open_pipe(mixed_pipe);

    int child = fork_named("child");

    if (child == 0) {
        close(mixed_pipe[0]);
        produce(mixed_pipe[1]);
    }
    pthread_mutex_lock(&cache_lock);
    spawn("drainer", drain_under_lock);
    meet(2);
    waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(open_file_locks),
        SCENARIO(fcntl_against_waitpid),
        SCENARIO(flock_twice),
        SCENARIO(flock_with_alarm),
        SCENARIO(flock_shared_with_child),
        SCENARIO(flock_on_demand),
        SCENARIO(full_pipe),
        SCENARIO(unclosed_pipe),
        SCENARIO(pipe_with_slow_reader),
        SCENARIO(self_pipe),
        SCENARIO(uninterruptible),
        SCENARIO(mixed),
        {0},
    };

    return run_scenario(scenarios, argc, argv);
}
