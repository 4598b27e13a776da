/* Two live threads take two mutexes in opposite orders, and only a sleep keeps them apart. */
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER, groups_lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) void add_user_to_group(void)
{
    pthread_mutex_lock(&users_lock);
    pthread_mutex_lock(&groups_lock);
    pthread_mutex_unlock(&groups_lock);
    pthread_mutex_unlock(&users_lock);
}

__attribute__((noinline)) void delete_group(void)
{
    pthread_mutex_lock(&groups_lock);
    pthread_mutex_lock(&users_lock);
    pthread_mutex_unlock(&users_lock);
    pthread_mutex_unlock(&groups_lock);
}

static void *janitor_main(void *arg)
{
    pthread_setname_np(pthread_self(), "janitor");
    usleep(400000);
    delete_group();
    pause();
    return arg;
}

int main(void)
{
    pthread_t janitor;
    pthread_setname_np(pthread_self(), "main");
    pthread_create(&janitor, NULL, janitor_main, NULL);
    add_user_to_group();
    pause();
}
