/* Healthy: a thread keeps a mutex through an hour's sleep while another waits for it.
 * The owner is alive and will wake by itself, so this is slow but not a deadlock. */
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

pthread_mutex_t backup_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t backup_started;

__attribute__((noinline)) void run_backup(void)
{
    pthread_mutex_lock(&backup_lock);
    pthread_barrier_wait(&backup_started);
    sleep(3600);
    pthread_mutex_unlock(&backup_lock);
}

__attribute__((noinline)) void await_backup(void)
{
    pthread_barrier_wait(&backup_started);
    pthread_mutex_lock(&backup_lock);
    pthread_mutex_unlock(&backup_lock);
}

static void *backup_main(void *arg)
{
    pthread_setname_np(pthread_self(), "backup");
    run_backup();
    return arg;
}

int main(void)
{
    pthread_t backup;
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&backup_started, NULL, 2);
    pthread_create(&backup, NULL, backup_main, NULL);
    await_backup();
    pthread_join(backup, NULL);
    return 0;
}
