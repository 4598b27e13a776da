/* One thread does blocking I/O under a mutex and three others queue behind it.
 * The I/O is a read from a timer that fires once an hour: slow, but there is no cycle. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <sys/timerfd.h>
#include <unistd.h>

pthread_mutex_t wal_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t flush_started;
int pending;

__attribute__((noinline)) void flush_to_device(int device)
{
    uint64_t done;
    pthread_mutex_lock(&wal_lock);
    pthread_barrier_wait(&flush_started);
    if (read(device, &done, sizeof done) > 0)
        pending = 0;
    pthread_mutex_unlock(&wal_lock);
}

__attribute__((noinline)) void append_record(void)
{
    pthread_mutex_lock(&wal_lock);
    pending++;
    pthread_mutex_unlock(&wal_lock);
}

static void *flusher_main(void *arg)
{
    struct itimerspec an_hour = {.it_value.tv_sec = 3600};
    int device = timerfd_create(CLOCK_MONOTONIC, 0);
    pthread_setname_np(pthread_self(), "flusher");
    timerfd_settime(device, 0, &an_hour, NULL);
    flush_to_device(device);
    return arg;
}

static void *appender_main(void *name)
{
    pthread_setname_np(pthread_self(), name);
    pthread_barrier_wait(&flush_started);
    append_record();
    return NULL;
}

int main(void)
{
    char *names[] = {"appender-1", "appender-2", "appender-3"};
    pthread_t flusher, appender;
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&flush_started, NULL, 4);
    pthread_create(&flusher, NULL, flusher_main, NULL);
    for (int i = 0; i < 3; i++)
        pthread_create(&appender, NULL, appender_main, names[i]);
    pthread_join(flusher, NULL);
    return 1;
}
