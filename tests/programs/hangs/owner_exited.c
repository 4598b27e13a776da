/* A thread returns early from an error path without unlocking, and then ends.
 * Two later threads wait for a mutex whose recorded owner no longer exists. */
#define _GNU_SOURCE
#include <pthread.h>

pthread_mutex_t config_lock = PTHREAD_MUTEX_INITIALIZER;
volatile int config_is_invalid = 1;

__attribute__((noinline)) void load_config(void)
{
    pthread_mutex_lock(&config_lock);
    if (config_is_invalid)
        return;
    pthread_mutex_unlock(&config_lock);
}

__attribute__((noinline)) void read_config(void)
{
    pthread_mutex_lock(&config_lock);
    pthread_mutex_unlock(&config_lock);
}

static void *loader_main(void *arg)
{
    pthread_setname_np(pthread_self(), "loader");
    load_config();
    return arg;
}

static void *client_main(void *name)
{
    pthread_setname_np(pthread_self(), name);
    read_config();
    return NULL;
}

int main(void)
{
    pthread_t loader, first, second;
    pthread_setname_np(pthread_self(), "main");
    pthread_create(&loader, NULL, loader_main, NULL);
    pthread_join(loader, NULL);
    pthread_create(&first, NULL, client_main, "client-1");
    pthread_create(&second, NULL, client_main, "client-2");
    pthread_join(first, NULL);
    return 1;
}
