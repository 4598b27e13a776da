// Leaves lock functions in every way that a return probe would not survive, and prints the counts.
#include "scenario.h"

#include <csetjmp>
#include <csignal>
#include <mutex>
#include <semaphore.h>
#include <stdexcept>
#include <ucontext.h>

enum {
    ROUNDS = 50
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t empty;
static sigjmp_buf escape;
static volatile int tid;
static int cleaned_up;

KEEP int refuse()
{
    throw std::runtime_error("not yet");
}

static int throws()
{
    int caught = 0;

    for (int i = 0; i < ROUNDS; i++) {
        try {
            static std::once_flag flag;

            if (i % 2) {
                static int guarded = refuse();

                caught += guarded;
            }
            std::call_once(flag, refuse);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    return caught;
}

static void interrupt_each(void (*body)(), void (*interrupt)(pthread_t))
{
    for (int i = 0; i < ROUNDS; i++) {
        pthread_t thread = spawn("victim", body);

        meet(2);
        await_syscall(tid, SYS_futex);
        interrupt(thread);
        pthread_join(thread, nullptr);
    }
}

struct Cleanup {
    ~Cleanup()
    {
        cleaned_up++;
        pthread_mutex_unlock(&lock);
    }
};

static void wait_to_be_cancelled()
{
    pthread_mutex_lock(&lock);
    Cleanup cleanup;

    tid = gettid();
    meet(2);
    if (cleaned_up % 2)
        sem_wait(&empty);
    else
        pthread_cond_wait(&never, &lock);
}

static void jump_out_of_wait()
{
    if (sigsetjmp(escape, 1)) {
        cleaned_up++;
        return;
    }
    tid = gettid();
    meet(2);
    sem_wait(&empty);
}

static ucontext_t scheduler, coroutines[2];
static int current;
static int turns;

// Each coroutine yields from inside pthread_once, with a read lock held.
static void run_coroutine()
{
    static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;

    for (;;) {
        static pthread_once_t onces[ROUNDS];
        pthread_once_t *once = &onces[turns];

        turns += pthread_rwlock_tryrdlock(&shared) == 0;
        pthread_once(once, [] { swapcontext(&coroutines[current], &scheduler); });
        pthread_rwlock_unlock(&shared);
    }
}

static int switches()
{
    static char stacks[2][1 << 16];

    for (int i = 0; i < 2; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = {stacks[i], 0, sizeof stacks[i]};
        makecontext(&coroutines[i], run_coroutine, 0);
    }
    for (int i = 0; i < ROUNDS; i++) {
        current = i % 2;
        swapcontext(&scheduler, &coroutines[current]);
    }
    return turns;
}

int main()
{
    sem_init(&empty, 0, 1);
    sem_wait(&empty);
    printf("caught %d\n", throws());
    interrupt_each(wait_to_be_cancelled, [](pthread_t thread) { pthread_cancel(thread); });
    printf("cancelled %d\n", cleaned_up);
    cleaned_up = 0;
    signal(SIGUSR1, [](int) { siglongjmp(escape, 1); });
    interrupt_each(jump_out_of_wait, [](pthread_t thread) { pthread_kill(thread, SIGUSR1); });
    printf("jumped %d\n", cleaned_up);
    printf("switched %d\n", switches());
}
