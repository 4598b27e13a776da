/* Opposite orders on two bare futex locks (0 free, 1 held, 2 contended), as in Rust's Mutex.
 * No owner is stored, and the uncontended acquisitions make no library or system call. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_uint peers_lock, topics_lock;
static pthread_barrier_t both_hold_one;

__attribute__((noinline)) void wait_for_word(atomic_uint *word)
{
    while (atomic_exchange(word, 2) != 0)
        syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, 2, NULL, NULL, FUTEX_BITSET_MATCH_ANY);
}

static inline void acquire(atomic_uint *word)
{
    unsigned unlocked = 0;
    if (!atomic_compare_exchange_strong(word, &unlocked, 1))
        wait_for_word(word);
}

static inline void release(atomic_uint *word)
{
    if (atomic_exchange(word, 0) == 2)
        syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

__attribute__((noinline)) void add_peer(void)
{
    acquire(&peers_lock);
    pthread_barrier_wait(&both_hold_one);
    acquire(&topics_lock);
    release(&topics_lock);
    release(&peers_lock);
}

__attribute__((noinline)) void publish_topic(void)
{
    acquire(&topics_lock);
    pthread_barrier_wait(&both_hold_one);
    acquire(&peers_lock);
    release(&peers_lock);
    release(&topics_lock);
}

static void *publisher_main(void *arg)
{
    pthread_setname_np(pthread_self(), "publisher");
    publish_topic();
    return arg;
}

int main(void)
{
    pthread_t publisher;
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&publisher, NULL, publisher_main, NULL);
    add_peer();
    return 1;
}
