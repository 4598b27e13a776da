/* The forking thread holds a mutex, so the child's first thread holds it too and can release it,
 * although the owner field names a thread of the parent. A long wait, not an abandoned lock. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) void read_state(void)
{
    pthread_mutex_lock(&state_lock);
    pthread_mutex_unlock(&state_lock);
}

static void *reader_main(void *arg)
{
    pthread_setname_np(pthread_self(), "reader");
    read_state();
    return arg;
}

int main(void)
{
    pthread_t reader;
    pthread_setname_np(pthread_self(), "main");
    pthread_mutex_lock(&state_lock);
    if (fork()) {
        pthread_mutex_unlock(&state_lock);
        return wait(NULL) < 0;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pthread_setname_np(pthread_self(), "child");
    pthread_create(&reader, NULL, reader_main, NULL);
    sleep(60);
    pthread_mutex_unlock(&state_lock);
    return pthread_join(reader, NULL);
}
