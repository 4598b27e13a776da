/* A process is killed while holding a process-shared mutex that is not robust.
 * The survivor waits on a shared futex whose recorded owner has been reaped. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) void read_segment(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
}

int main(void)
{
    pthread_mutexattr_t attr;
    pthread_setname_np(pthread_self(), "main");
    pthread_mutex_t *lock =
        mmap(NULL, sizeof *lock, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (lock == MAP_FAILED)
        return 2;
    pthread_mutexattr_init(&attr);
    pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(lock, &attr);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pthread_setname_np(pthread_self(), "child");
        pthread_mutex_lock(lock);
        raise(SIGKILL);
    }
    waitpid(child, NULL, 0);
    read_segment(lock);
    return 1;
}
