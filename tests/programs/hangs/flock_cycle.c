/* Two processes flock() two files in opposite orders; the kernel does not check flock cycles.
 * Each process opens the files itself, since a shared descriptor would share the lock. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int reopen(FILE *file)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    return open(path, O_RDWR);
}

static void meet(int peer)
{
    char byte = 0;
    if (write(peer, &byte, 1) != 1 || read(peer, &byte, 1) != 1)
        _exit(2);
}

__attribute__((noinline)) void install_package(int index, int store, int peer)
{
    flock(index, LOCK_EX);
    meet(peer);
    flock(store, LOCK_EX);
    close(store);
}

__attribute__((noinline)) void collect_garbage(int index, int store, int peer)
{
    flock(store, LOCK_EX);
    meet(peer);
    flock(index, LOCK_EX);
    close(index);
}

int main(void)
{
    int peers[2];
    pid_t parent = getpid();
    FILE *index = tmpfile(), *store = tmpfile(); /* already unlinked */
    pthread_setname_np(pthread_self(), "main");
    if (!index || !store || socketpair(AF_UNIX, SOCK_STREAM, 0, peers) != 0)
        return 2;
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(2);
        pthread_setname_np(pthread_self(), "child");
        collect_garbage(reopen(index), reopen(store), peers[1]);
        _exit(1);
    }
    install_package(reopen(index), reopen(store), peers[0]);
    return 1;
}
