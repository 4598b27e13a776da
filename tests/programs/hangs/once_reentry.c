/* A pthread_once() routine calls a helper that runs the same pthread_once() again.
 * The once word says "in progress" but not which thread is running it. */
#define _GNU_SOURCE
#include <pthread.h>

pthread_once_t runtime_once = PTHREAD_ONCE_INIT;
volatile int runtime_ready, messages, jobs;
void init_runtime(void);

__attribute__((noinline)) void trace_message(void)
{
    pthread_once(&runtime_once, init_runtime);
    messages++;
}

__attribute__((noinline)) void init_runtime(void)
{
    trace_message();
    runtime_ready = 1;
}

__attribute__((noinline)) void submit_job(void)
{
    pthread_once(&runtime_once, init_runtime);
    jobs++;
}

int main(void)
{
    pthread_setname_np(pthread_self(), "main");
    submit_job();
    return 1;
}
