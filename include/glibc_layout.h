/*
 * All that the BPF programs and user space know of how glibc lays out its locks, on 64-bit Linux.
 * What has never moved is a constant or a struct. What has moved is a column of `glibc_layouts`.
 * Jump buffers differ by processor, so they are in user/arch/.
 */
#pragma once

#include "futex_ops.h"

/* The start of a pthread_mutex_t. */
struct glibc_mutex {
    __u32 word;
    __u32 recursions;
    __u32 owner; /* a tid; robust and priority-inheritance mutexes have it in `word` */
    __u32 users;
    __u32 kind;
};

#define MUTEX_CONTENDED       2
#define MUTEX_KIND_TYPE_BITS  0x3
#define MUTEX_KIND_RECURSIVE  0x1
#define MUTEX_KIND_ROBUST     0x10
#define MUTEX_KIND_INHERIT    0x20
#define MUTEX_KIND_PROTECT    0x40
#define MUTEX_KIND_SHARED     0x80
#define MUTEX_KIND_VALID_BITS 0x3f3
#define MUTEX_RECURSIONS      __builtin_offsetof(struct glibc_mutex, recursions)
#define MUTEX_OWNER           __builtin_offsetof(struct glibc_mutex, owner)

/* The lock of a stdio stream, and every other recursive lock that glibc keeps for itself. */
struct glibc_stream_lock {
    __u32 word;
    __u32 recursions;
    __u64 owner; /* a pthread_t */
};

#define FILE_LOCK_POINTER 0x88

/* Offsets in a pthread_rwlock_t. */
#define RWLOCK_READER_WORD 8 /* with phases, the writer that is next in line sleeps here too */
#define RWLOCK_WRITER_WORD 12
#define RWLOCK_WRITER      24 /* a tid */
#define RWLOCK_SHARED      28
/* With phases: the bits below the count of readers, and the values that its sleepers expect. */
#define RWLOCK_WRITE_PHASE    1
#define RWLOCK_WRITE_LOCKED   2
#define RWLOCK_READERS_QUEUED 4
#define RWLOCK_FLAG_BITS      7
#define RWLOCK_AWAITS_READERS 2
#define RWLOCK_AWAITS_WRITER  3

#define CONDVAR_BYTES 48
#define BARRIER_WORD  4
/* Every word that a mutex or a rwlock is waited on through lies this close to its start. */
#define LOCK_WORDS_BYTES 16

#define ONCE_RUNNING 1
#define ONCE_DONE    2

/* Every heap but the program break is aligned to its largest size, and starts so. */
struct glibc_heap {
    __u64 arena; /* it lies just past this header, in the arena's first heap */
    __u64 previous;
    __u64 size;
};

#define HEAP_BYTES (64ULL << 20)
/* The word before a block of malloc() has its size, and these flags. */
#define BLOCK_FLAG_BITS 7ULL

/* Each is named for the release that brought it. Vendors backport, so no version is ever read. */
enum glibc_layout_id {
    GLIBC_LAYOUT_UNKNOWN,
    GLIBC_LAYOUT_2_3,
    GLIBC_LAYOUT_2_25,
    GLIBC_LAYOUT_2_41,
    GLIBC_LAYOUTS
};

struct glibc_layout {
    /* The key: the offset in a condition variable that pthread_cond_signal() touches first. */
    __u8 condvar_first_access;
    __u8 condvar_word;   /* the first that it is waited on through; a second may follow */
    __u8 rwlock_readers; /* the offset of the word that counts them */
    __u8 rwlock_reader_shift;
    __u8 rwlock_has_phases; /* of reading and of writing; else a small lock guards its counts */
};

static const struct glibc_layout glibc_layouts[GLIBC_LAYOUTS] = {
    [GLIBC_LAYOUT_2_3] = {.condvar_first_access = 0, .condvar_word = 4, .rwlock_readers = 4},
    [GLIBC_LAYOUT_2_25] = {.condvar_first_access = 36,
                           .condvar_word = 40,
                           .rwlock_reader_shift = 3,
                           .rwlock_has_phases = 1},
    [GLIBC_LAYOUT_2_41] = {.condvar_first_access = 28,
                           .condvar_word = 32,
                           .rwlock_reader_shift = 3,
                           .rwlock_has_phases = 1},
};

/*
 * Whether a futex wait is, by its arguments alone, that of a condition variable or a semaphore.
 * This only decides how much effort the wait gets; its stack decides what it is.
 *
 * Semaphores wait on the value 0, as condition variables did from 2.25 to 2.40. Since 2.41 those
 * wait on a count of their signals, so any value counts that no lock of glibc's would expect.
 */
static inline int futex_wait_looks_idle(__u32 op, __u32 value, int is_timed)
{
    /* Rust's locks use this operation too, but never with a timeout or the real-time clock. */
    int may_be_condvar = (op & ~FUTEX_CLOCK_REALTIME) == FUTEX_WAIT_BITSET_PRIVATE &&
                         (is_timed || op & FUTEX_CLOCK_REALTIME);
    int may_be_lock = value == RWLOCK_AWAITS_READERS || value == RWLOCK_AWAITS_WRITER ||
                      (value & RWLOCK_FLAG_BITS) == (RWLOCK_WRITE_LOCKED | RWLOCK_READERS_QUEUED);

    if (value == 0)
        return !futex_op_locks(op);
    return may_be_condvar && !may_be_lock;
}
