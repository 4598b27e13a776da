#include "waits/deep.h"

#include <sys/syscall.h>

#include "futex_ops.h"
#include "sources/bpf/deep.h"
#include "waits/glibc.h"
#include "waits/timers.h"

void deep_read_held_locks(struct look *look)
{
    g_clear_pointer(&look->held_locks, g_array_unref);
    look->held_locks = capture_held_locks(look->capture);
    if (!look->held_locks)
        return;
    each_item (struct sighting, sighting, look->threads)
        sighting->held = NULL;
    each_element (const struct held_locks, held, look->held_locks) {
        struct sighting *sighting = look_thread(look, held->tid);

        if (sighting)
            sighting->held = held;
    }
}

const struct held_lock *deep_held_lock(const struct sighting *sighting, uint64_t address,
                                       uint32_t modes)
{
    for (uint32_t i = 0; sighting->held && i < MIN(sighting->held->count, MAX_HELD_LOCKS); i++) {
        const struct held_lock *lock = &sighting->held->locks[i];

        if (lock->address == address && modes >> lock->mode & 1)
            return lock;
    }
    return NULL;
}

static bool names_thread(const struct sighting *sighting, uint64_t address)
{
    uint32_t owner;

    return process_read(sighting->process, address, &owner, sizeof owner) &&
           owner == sighting->record.inner_tid;
}

bool deep_has_acquired(const struct sighting *sighting, const struct held_lock *lock)
{
    uint64_t word = sighting_argument(sighting, 0);
    uint64_t offset = word - lock->address;

    if (lock->mode == HOLD_MUTEX || lock->mode == HOLD_WRITE)
        return names_thread(sighting, lock->address +
                                          (lock->mode == HOLD_MUTEX ? MUTEX_OWNER : RWLOCK_WRITER));
    if (lock->mode == HOLD_SEMAPHORE || lock->depth > 1 || !sighting_waits_on(sighting, word))
        return true;
    /* It sleeps in the very call that listed the lock, unless that is a second call, to write. */
    return lock->mode == HOLD_READ ? offset > RWLOCK_WRITER_WORD ||
                                         deep_held_lock(sighting, lock->address, 1 << HOLD_WRITE)
                                   : offset != 0;
}

bool deep_find_holders(struct look *look, struct sighting *waiter, enum hold_mode mode,
                       uint32_t most)
{
    const GPtrArray *threads = look_threads_of(look, waiter->thread.pid);
    struct wait *wait = &waiter->thread.wait;

    if (!look->held_locks)
        return false;
    each_item (const struct sighting, sighting, threads) {
        const struct held_lock *lock = deep_held_lock(sighting, wait->address, 1 << mode);

        if (lock && deep_has_acquired(sighting, lock))
            wait_add_holder(wait, sighting->thread.tid, sighting->thread.tid);
    }
    if (wait->holders->len == 0 || wait->holders->len > most) {
        g_array_set_size(wait->holders, 0);
        return false;
    }
    wait->evidence = EVIDENCE_OBSERVED;
    wait_set_reason(wait, "a probe saw %d%s take %s%s",
                    g_array_index(wait->holders, struct holder, 0).tid,
                    wait->holders->len > 1 ? " and others" : "", wait_noun(wait).text,
                    mode == HOLD_READ ? " for reading" : "");
    return true;
}

/* Only another thread of its process can wake it. A join is not private, but waits on a tid. */
static bool depends_on_siblings(const struct sighting *sighting)
{
    uint32_t op = sighting_argument(sighting, 1);

    return sighting->record.syscall == SYS_futex && futex_op_waits(op) &&
           sighting_argument(sighting, 3) == 0 &&
           (op & FUTEX_PRIVATE_FLAG || (uint32_t)sighting_argument(sighting, 2) != 0);
}

static int has_free_thread(void *threads)
{
    each_item (const struct sighting, sighting, (const GPtrArray *)threads) {
        if (!depends_on_siblings(sighting))
            return true;
    }
    return false;
}

/* Any thread may post a semaphore, and so may a signal handler, however it was used so far. */
static bool could_be_posted(struct look *look, const struct sighting *waiter)
{
    g_autofree char *question = g_strdup_printf("free thread in %d", waiter->thread.pid);

    return timers_may_interrupt(look, waiter) ||
           look_remember(look, question, has_free_thread,
                         (void *)look_threads_of(look, waiter->thread.pid));
}

void deep_find_semaphore_holder(struct look *look, struct sighting *waiter)
{
    struct wait *wait = &waiter->thread.wait;

    if (!look->held_locks ||
        !capture_is_binary_semaphore(look->capture, waiter->process->id, wait->address) ||
        deep_held_lock(waiter, wait->address, 1 << HOLD_SEMAPHORE) ||
        could_be_posted(look, waiter) || !deep_find_holders(look, waiter, HOLD_SEMAPHORE, 1))
        return;
    wait->evidence = EVIDENCE_INFERRED;
    wait_set_reason(
        wait,
        "%s began at 1 and is used as a lock, which %d took, and no thread is free to post it",
        wait_noun(wait).text, g_array_index(wait->holders, struct holder, 0).tid);
}
