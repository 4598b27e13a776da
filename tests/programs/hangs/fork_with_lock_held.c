/* fork() runs while another thread holds a mutex; the child's copy stays locked for ever.
 * The recorded owner is a live thread of the PARENT, which has long since unlocked its copy. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;

__attribute__((noinline)) void log_from_child(void)
{
    pthread_mutex_lock(&log_lock);
    pthread_mutex_unlock(&log_lock);
}

static void *logger_main(void *arg)
{
    pthread_setname_np(pthread_self(), "logger");
    pthread_mutex_lock(&log_lock);
    pthread_barrier_wait(&step); /* locked */
    pthread_barrier_wait(&step); /* forked */
    pthread_mutex_unlock(&log_lock);
    pause();
    return arg;
}

int main(void)
{
    pthread_t logger;
    pid_t parent = getpid();
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&step, NULL, 2);
    pthread_create(&logger, NULL, logger_main, NULL);
    pthread_barrier_wait(&step);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(2);
        pthread_setname_np(pthread_self(), "child");
        log_from_child();
        _exit(0);
    }
    pthread_barrier_wait(&step);
    waitpid(child, NULL, 0);
    return 1;
}
