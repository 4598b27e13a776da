/*
 * Hangs on sockets and FIFOs, and for each rule a healthy program that only that rule tells from a
 * hang. The second argument is "unix", "tcp", "tcp6", or "tcp46" for an IPv4 client of an IPv6
 * listener. FIFOs go in $SCRATCH.
 */
#include "scenario.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

static const char *transport = "unix";
static int ends[2]; /* the parent's and the child's */
static char plenty[1 << 25];
static const struct timeval long_time = {.tv_sec = 1000};

static int must(int result)
{
    if (result < 0) {
        perror("sockets");
        exit(2);
    }
    return result;
}

/* Returns a listener that has yet to accept the connection. */
static int connect_by_tcp(int *client)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6};
    bool client_has_six = strcmp(transport, "tcp6") == 0;
    struct sockaddr *server = strchr(transport, '6') ? (void *)&six : (void *)&four;
    struct sockaddr *called = client_has_six ? (void *)&six : (void *)&four;
    socklen_t bytes = server == (void *)&six ? sizeof six : sizeof four;
    int listener = must(socket(server->sa_family, SOCK_STREAM, 0));

    inet_pton(AF_INET6, client_has_six ? "::1" : "::ffff:127.0.0.1", &six.sin6_addr);
    must(bind(listener, server, bytes));
    must(listen(listener, 1));
    must(getsockname(listener, server, &bytes));
    if (called != server)
        four.sin_port = six.sin6_port;
    *client = must(socket(called->sa_family, SOCK_STREAM, 0));
    must(connect(*client, called, client_has_six ? sizeof six : sizeof four));
    return listener;
}

static void connect_ends(void)
{
    if (strcmp(transport, "unix") != 0)
        ends[0] = must(accept(connect_by_tcp(&ends[1]), NULL, NULL));
    else
        must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
}

KEEP void receive(int end)
{
    _exit(read(end, plenty, 1) < 0);
}

KEEP void flood(int end)
{
    _exit(write(end, plenty, sizeof plenty) < 0);
}

/* Each process keeps only its own end. */
static void start_child(void (*run)(int end))
{
    if (must(fork()) == 0) {
        prctl(PR_SET_NAME, "child");
        close(ends[0]);
        run(ends[1]);
    }
    close(ends[1]);
}

static void run_on_both_ends(void (*run)(int end))
{
    start_child(run);
    run(ends[0]);
}

static void both_read(void)
{
    connect_ends();
    run_on_both_ends(receive);
}

static void both_write(void)
{
    connect_ends();
    run_on_both_ends(flood);
}

static void write_against_waitpid(void)
{
    connect_ends();
    start_child(flood);
    wait(NULL);
}

static void receive_in_parent(void)
{
    receive(ends[0]);
}

/* In a process with threads, a call under way is itself a reference to the socket. */
static void read_in_joined_thread(void)
{
    connect_ends();
    start_child(receive);
    run_in_thread("reader", receive_in_parent);
}

static void own_network(void)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};

    must(unshare(CLONE_NEWNET));
    must(ioctl(must(socket(AF_INET, SOCK_DGRAM, 0)), SIOCSIFFLAGS, &loopback));
    both_read();
}

/* A timeout for the other direction ends nothing. */
static void read_with_send_timeout(void)
{
    connect_ends();
    must(setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &long_time, sizeof long_time));
    run_on_both_ends(receive);
}

static void read_timeout(void)
{
    connect_ends();
    must(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &long_time, sizeof long_time));
    run_on_both_ends(receive);
}

static void write_timeout(void)
{
    connect_ends();
    must(setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &long_time, sizeof long_time));
    run_on_both_ends(flood);
}

static void user_timeout(void)
{
    connect_ends();
    must(setsockopt(ends[0], IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){1000000}, sizeof(int)));
    run_on_both_ends(flood);
}

/* The parent's end drops every packet, so the child's message stays on its way. */
static void data_in_flight(void)
{
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    struct sock_fprog filter = {1, &drop};

    connect_ends();
    must(setsockopt(ends[0], SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter));
    must((int)write(ends[1], "!", 1));
    run_on_both_ends(receive);
}

static void with_alarm(void)
{
    connect_ends();
    start_child(receive);
    alarm(1000);
    receive(ends[0]);
}

static void idle_reader_beside_worker(void)
{
    connect_ends();
    start_child(receive);
    spawn("worker", rest);
    receive(ends[0]);
}

static void await_parent(int end)
{
    char path[4096];

    (void)end;
    snprintf(path, sizeof path, "%s/lock", getenv("SCRATCH"));
    must(lockf(must(open(path, O_RDWR)), F_LOCK, 0));
}

/* The child waits for the parent's lock, and a third process may shut the parent's end down. */
static void own_end_shared(void)
{
    char path[4096];

    snprintf(path, sizeof path, "%s/lock", getenv("SCRATCH"));
    must(lockf(must(open(path, O_RDWR | O_CREAT, 0600)), F_LOCK, 0));
    connect_ends();
    start_child(await_parent);
    if (must(fork()) == 0) {
        prctl(PR_SET_NAME, "keeper");
        rest();
    }
    receive(ends[0]);
}

/* The child's end is also in a message that a third process has yet to receive. */
static void end_in_flight(void)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec byte = {plenty, 1};
    struct msghdr message = {.msg_iov = &byte,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    int carrier[2];

    must(socketpair(AF_UNIX, SOCK_STREAM, 0, carrier));
    if (must(fork()) == 0) {
        prctl(PR_SET_NAME, "heir");
        rest();
    }
    connect_ends();
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &ends[1], sizeof(int));
    must((int)sendmsg(carrier[0], &message, 0));
    run_on_both_ends(receive);
}

static void not_accepted(void)
{
    ends[0] = connect_by_tcp(&ends[1]);
    start_child(receive);
    wait(NULL);
}

static void datagrams(void)
{
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    run_on_both_ends(receive);
}

static void wake_up(int number)
{
    (void)number;
    send(ends[1], "!", 1, 0);
}

static void self_wakeup(void)
{
    connect_ends();
    signal(SIGUSR1, wake_up);
    receive(ends[0]);
}

/* The parent keeps the write end, and waits for the child that reads. */
static void start_fifo_reader(char *path, size_t bytes)
{
    snprintf(path, bytes, "%s/commands", getenv("SCRATCH"));
    must(mkfifo(path, 0600));
    ends[0] = must(open(path, O_RDWR));
    ends[1] = must(open(path, O_RDONLY));
    start_child(receive);
}

static void named_fifo(void)
{
    char path[4096];

    start_fifo_reader(path, sizeof path);
    wait(NULL);
}

static void removed_fifo(void)
{
    char path[4096];

    start_fifo_reader(path, sizeof path);
    must(unlink(path));
    wait(NULL);
}

static void complain(int end)
{
    must(dup2(end, STDERR_FILENO));
    flood(STDERR_FILENO);
}

static void full_stderr(void)
{
    int output[2];

    must(pipe(output));
    must(pipe(ends));
    start_child(complain);
    close(output[1]);
    receive(output[0]);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(both_read),
        SCENARIO(both_write),
        SCENARIO(write_against_waitpid),
        SCENARIO(read_in_joined_thread),
        SCENARIO(own_network),
        SCENARIO(read_with_send_timeout),
        SCENARIO(read_timeout),
        SCENARIO(write_timeout),
        SCENARIO(user_timeout),
        SCENARIO(data_in_flight),
        SCENARIO(with_alarm),
        SCENARIO(idle_reader_beside_worker),
        SCENARIO(own_end_shared),
        SCENARIO(end_in_flight),
        SCENARIO(not_accepted),
        SCENARIO(datagrams),
        SCENARIO(self_wakeup),
        SCENARIO(named_fifo),
        SCENARIO(removed_fifo),
        SCENARIO(full_stderr),
        {0},
    };

    if (argc > 2)
        transport = argv[2];
    return run_scenario(scenarios, argc, argv);
}
