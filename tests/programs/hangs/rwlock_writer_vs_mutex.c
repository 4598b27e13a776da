/* Opposite orders across two kinds of lock: a write-held rwlock and a mutex.
 * Unlike a reader, the writer is recorded in the rwlock. */
#define _GNU_SOURCE
#include <pthread.h>

pthread_rwlock_t schema_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

__attribute__((noinline)) void alter_schema(void)
{
    pthread_rwlock_wrlock(&schema_lock);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&session_lock);
    pthread_mutex_unlock(&session_lock);
    pthread_rwlock_unlock(&schema_lock);
}

__attribute__((noinline)) void run_query(void)
{
    pthread_mutex_lock(&session_lock);
    pthread_barrier_wait(&both_hold_one);
    pthread_rwlock_rdlock(&schema_lock);
    pthread_rwlock_unlock(&schema_lock);
    pthread_mutex_unlock(&session_lock);
}

static void *migrator_main(void *arg)
{
    pthread_setname_np(pthread_self(), "migrator");
    alter_schema();
    return arg;
}

static void *query_main(void *arg)
{
    pthread_setname_np(pthread_self(), "query");
    run_query();
    return arg;
}

int main(void)
{
    pthread_t migrator, query;
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&migrator, NULL, migrator_main, NULL);
    pthread_create(&query, NULL, query_main, NULL);
    pthread_join(migrator, NULL);
    return 1;
}
