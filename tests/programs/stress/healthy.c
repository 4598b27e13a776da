/*
 * Heavy load that never deadlocks. Each scenario works until it is told to stop, and then proves
 * its health: it joins its threads and checks what its locks guarded.
 */
#include "../scenario.h"

#include <stdbool.h>
#include <sys/wait.h>
#include <time.h>

#define WORKERS 8
#define LOCKS   4

static pthread_mutex_t locks[LOCKS];
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static long guarded; /* by locks[1] */
static long rounds;
static bool stopping;
static void (*round_of_work)(void);

static unsigned below(unsigned limit)
{
    static __thread unsigned seed;

    seed = seed ?: (unsigned)gettid();
    return rand_r(&seed) % limit;
}

/* Now and then for longer than a deadlock takes to be confirmed. */
static void dawdle(void)
{
    if (below(200000) == 0)
        usleep(1500000);
    else if (below(50) == 0)
        usleep(below(500));
}

static void count_round(void)
{
    long before = guarded;

    dawdle();
    guarded = before + 1;
}

static void take_pair(pthread_mutex_t *first, pthread_mutex_t *second, void (*inside)(void))
{
    pthread_mutex_lock(first);
    pthread_mutex_lock(second);
    inside();
    pthread_mutex_unlock(second);
    pthread_mutex_unlock(first);
}

static void contend(void)
{
    (below(8) ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&table_lock);
    take_pair(&locks[1], &locks[2 + below(2)], count_round);
    pthread_rwlock_unlock(&table_lock);
}

/* Takes two locks in either order, so cycles do form, and a timeout or a failed try ends them. */
static void back_off(void)
{
    for (bool done = false; !done;) {
        unsigned first = below(2);
        struct timespec until;

        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += below(20000) == 0 ? 2 : 0;
        until.tv_nsec = (until.tv_nsec + 200000) % 1000000000;
        pthread_mutex_lock(&locks[first]);
        dawdle();
        done = (below(2) ? pthread_mutex_timedlock(&locks[!first], &until)
                         : pthread_mutex_trylock(&locks[!first])) == 0;
        if (done) {
            count_round();
            pthread_mutex_unlock(&locks[!first]);
        }
        pthread_mutex_unlock(&locks[first]);
    }
}

static void churn(void)
{
    run_in_thread("brief", contend);
}

static void *take_in_order(void *pair)
{
    pthread_mutex_t **order = pair;

    for (int i = 0; i < 4; i++)
        take_pair(order[0], order[1], dawdle);
    return NULL;
}

/* The same addresses hold new locks each time, which are taken in a new order. */
static void reuse(void)
{
    pthread_mutex_t *pair = malloc(2 * sizeof(pthread_mutex_t));
    unsigned first = below(2);
    pthread_mutex_t *order[] = {&pair[first], &pair[!first]};
    pthread_t other;

    pthread_mutex_init(&pair[0], NULL);
    pthread_mutex_init(&pair[1], NULL);
    pthread_create(&other, NULL, take_in_order, order);
    take_in_order(order);
    pthread_join(other, NULL);
    pthread_mutex_destroy(&pair[0]);
    pthread_mutex_destroy(&pair[1]);
    free(pair);
    contend();
}

static void take_inherited(void)
{
    take_pair(&locks[1], &locks[2], dawdle);
}

/* The child starts with a lock that names a thread of its parent, and has a waiter for it. */
static void fork_child(void)
{
    int status = 1;

    pthread_mutex_lock(&locks[1]);
    count_round();

    pid_t child = fork();

    if (child == 0) {
        pthread_t waiter = spawn("waiter", take_inherited);

        usleep(below(500) ? 1000 : 1500000);
        pthread_mutex_unlock(&locks[1]);
        pthread_join(waiter, NULL);
        if (below(2))
            execlp("true", "true", NULL);
        _exit(0);
    }
    pthread_mutex_unlock(&locks[1]);
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();
    usleep(below(20000));
}

static void work(void)
{
    while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
        round_of_work();
        __atomic_fetch_add(&rounds, 1, __ATOMIC_RELAXED);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(contend), SCENARIO(back_off),   SCENARIO(churn),
        SCENARIO(reuse),   SCENARIO(fork_child), {0},
    };
    pthread_t workers[WORKERS];

    for (const struct scenario *each = scenarios; argc > 1 && each->name; each++)
        round_of_work = strcmp(each->name, argv[1]) == 0 ? each->run : round_of_work;
    if (!round_of_work)
        return 2;
    for (int i = 0; i < WORKERS; i++)
        workers[i] = spawn("worker", work);
    say("READY");
    await_go();
    __atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    printf("%ld rounds\n", rounds);
    return rounds == 0 || guarded != rounds;
}
