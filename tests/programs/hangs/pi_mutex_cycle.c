/* Opposite orders on two priority-inheritance mutexes. The kernel refuses the wait that closes
 * the cycle (EDEADLK), and glibc then parks that thread for ever on an unrelated futex word. */
#define _GNU_SOURCE
#include <pthread.h>

pthread_mutex_t mixer_lock, stream_lock;
static pthread_barrier_t both_hold_one;

__attribute__((noinline)) void mix_period(void)
{
    pthread_mutex_lock(&mixer_lock);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&stream_lock);
    pthread_mutex_unlock(&stream_lock);
    pthread_mutex_unlock(&mixer_lock);
}

__attribute__((noinline)) void close_stream(void)
{
    pthread_mutex_lock(&stream_lock);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&mixer_lock);
    pthread_mutex_unlock(&mixer_lock);
    pthread_mutex_unlock(&stream_lock);
}

static void *audio_main(void *arg)
{
    pthread_setname_np(pthread_self(), "audio");
    mix_period();
    return arg;
}

static void *control_main(void *arg)
{
    pthread_setname_np(pthread_self(), "control");
    close_stream();
    return arg;
}

int main(void)
{
    pthread_t audio, control;
    pthread_mutexattr_t attr;
    pthread_setname_np(pthread_self(), "main");
    pthread_mutexattr_init(&attr);
    pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&mixer_lock, &attr);
    pthread_mutex_init(&stream_lock, &attr);
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&audio, NULL, audio_main, NULL);
    pthread_create(&control, NULL, control_main, NULL);
    pthread_join(audio, NULL);
    return 1;
}
