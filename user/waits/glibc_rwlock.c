/* A rwlock names its writer, and only counts its readers. */
#include "waits/deep.h"
#include "waits/glibc.h"
#include "waits/inference.h"
#include "waits/owners.h"

#define WRITE_PHASE  1
#define WRITE_LOCKED 2
#define READER_SHIFT 3

struct rwlock {
    uint32_t state;
    uint32_t unused[5];
    uint32_t writer;
    uint32_t shared;
};

static const struct protocol read_locking = {
    .acquire = {"pthread_rwlock_rdlock"},
    .release = {"pthread_rwlock_unlock"},
};

static const char recursive_read_hint[] =
    "this rwlock prefers writers, so a thread must not take its read lock twice. Release it "
    "first, or have the inner code rely on the outer hold.";

/* The one writer that is next in line sleeps on the phase word, and holds new readers back. */
static void find_queued_writer(struct look *look, struct thread *waiter)
{
    const GPtrArray *threads = look_threads_of(look, waiter->actor.pid);
    struct wait *wait = &waiter->actor.wait;

    each_item (struct thread, other, threads) {
        if (!thread_waits_on(other, wait->address + RWLOCK_PHASE_WORD) ||
            (uint32_t)thread_argument(other, 2) != 2)
            continue;
        wait_add_holder(wait, other->actor.tid, 0);
        wait->holders_only_delay = true;
        wait_set_reason(wait, "%d is the writer next in line for %s", other->actor.tid,
                        wait_noun(wait).text);
        return;
    }
}

static void find_readers(struct look *look, struct thread *waiter, uint32_t count)
{
    struct wait *wait = &waiter->actor.wait;
    const char *readers = count == 1 ? "reader" : "readers";

    if (deep_find_holders(look, waiter, HOLD_READ, count))
        return;
    if (infer_holders_from_code(look, waiter, &read_locking, count))
        wait_set_reason(wait,
                        "%s counts %u %s, and just as many threads are inside code that "
                        "takes it for reading",
                        wait_noun(wait).text, count, readers);
    else
        wait_set_reason(wait, "%s counts %u %s but does not name them%s", wait_noun(wait).text,
                        count, readers, look->held_locks ? "" : "; --deep does");
}

void glibc_find_rwlock_holders(struct look *look, struct thread *waiter)
{
    struct wait *wait = &waiter->actor.wait;
    uint64_t offset = thread_argument(waiter, 0) - wait->address;
    bool is_next_writer = offset == RWLOCK_PHASE_WORD && (uint32_t)thread_argument(waiter, 2) == 2;
    bool writes = is_next_writer || offset == RWLOCK_WRITER_WORD;
    struct rwlock lock;

    if (!sleeps_in_glibc(waiter)) {
        glibc_find_mutex_holder(look, waiter); /* it says that the libc is not known */
        return;
    }
    if (!process_read(waiter->process, wait->address, &lock, sizeof lock) || lock.shared > 1 ||
        !(lock.state & WRITE_LOCKED)) {
        wait_set_reason(wait, "%s names no valid owner", wait_noun(wait).text);
    } else if (lock.state & WRITE_PHASE) {
        owner_resolve(look, waiter, lock.writer, lock.shared);
    } else if (!is_next_writer) {
        find_queued_writer(look, waiter);
        wait->hint = writes ? NULL : recursive_read_hint;
    } else {
        find_readers(look, waiter, lock.state >> READER_SHIFT);
        if (wait_has_holder(wait, waiter->actor.tid))
            wait->hint = "a read lock cannot be upgraded. Release it before taking the write lock.";
    }
    wait_write_text(wait, waiter->actor.tid, writes ? "write" : "read");
}
