/*
 * usage: rows COUNT [HOLD_US]
 * Two threads meet once on each of COUNT heap locks, through the program's own wrappers. After
 * every hundredth they meet on a global, which is held ten times as long.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))

static pthread_mutex_t settings_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t *row_locks;
static pthread_barrier_t held, done;
static int count;
static int hold_us = 1000;

NAMED static void db_mutex_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
}

NAMED static void db_mutex_unlock(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
}

NAMED static void read_row(int row)
{
    pthread_barrier_wait(&held);
    db_mutex_lock(&row_locks[row]);
    db_mutex_unlock(&row_locks[row]);
    pthread_barrier_wait(&done);
}

NAMED static void update_row(int row)
{
    db_mutex_lock(&row_locks[row]);
    pthread_barrier_wait(&held);
    usleep(hold_us);
    db_mutex_unlock(&row_locks[row]);
    pthread_barrier_wait(&done);
}

NAMED static void read_setting(void)
{
    pthread_barrier_wait(&held);
    db_mutex_lock(&settings_lock);
    db_mutex_unlock(&settings_lock);
    pthread_barrier_wait(&done);
}

NAMED static void update_setting(void)
{
    db_mutex_lock(&settings_lock);
    pthread_barrier_wait(&held);
    usleep(10 * hold_us);
    db_mutex_unlock(&settings_lock);
    pthread_barrier_wait(&done);
}

static void *work(void *is_reader)
{
    for (int row = 0; row < count; row++) {
        (is_reader ? read_row : update_row)(row);
        if (row % 100 == 0)
            (is_reader ? read_setting : update_setting)();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t reader;

    count = atoi(argv[1]);
    if (argc > 2)
        hold_us = atoi(argv[2]);
    row_locks = calloc(count, sizeof *row_locks);
    pthread_barrier_init(&held, NULL, 2);
    pthread_barrier_init(&done, NULL, 2);
    pthread_create(&reader, NULL, work, &count);
    work(NULL);
    return pthread_join(reader, NULL);
}
