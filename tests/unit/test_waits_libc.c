/* The locks of the real glibc and libstdc++, through the fake source. */
#include <pthread.h>
#include <semaphore.h>

#include "../fake/cases.h"
#include "../fake/scenes.h"

#define MUTEX_CYCLE "proven deadlock: a mutex b, b mutex a"

static pthread_mutex_t *mutex_with(int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutex_t *mutex = new_mutex();
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    set(&attributes, value);
    pthread_mutex_init(mutex, &attributes);
    return mutex;
}

static pthread_mutex_t *held_by(struct fake_thread *holder, pthread_mutex_t *mutex)
{
    fake_call(holder, pthread_mutex_lock, mutex);
    return mutex;
}

/* `a` takes `first` and `b` another mutex. Then each waits for the other's. */
static void cross(struct fake_thread *a, struct fake_thread *b, pthread_mutex_t *first)
{
    fake_call(a, pthread_mutex_lock, first);
    fake_call(a, pthread_mutex_lock, held_by(b, new_mutex()));
    fake_call(b, pthread_mutex_lock, first);
}

/* ---- Mutexes ---- */

WAIT_CASE(a_cycle_is_a_deadlock_once_it_has_stood_long_enough)
{
    cross(a, b, new_mutex());
    fake_watch(fake, FATAL_AFTER_NS - 1);
    expect_now(fake, "");
    fake_watch(fake, 1);
    expect_now(fake, MUTEX_CYCLE);
}

WAIT_CASE(a_long_hold_is_a_stall_until_it_ends)
{
    pthread_mutex_t *mutex = held_by(a, new_mutex());

    fake_call(b, pthread_mutex_lock, mutex);
    fake_watch(fake, FAKE_STALL_NS - 1);
    expect_now(fake, "");
    expect(fake, "proven stall: b mutex a");
    fake_call(a, pthread_mutex_unlock, mutex);
    expect(fake, "");
}

WAIT_CASE(a_cycle_whose_member_keeps_waking_is_no_deadlock)
{
    cross(a, b, new_mutex());
    b->is_restless = true;
    expect(fake, "proven stall: a mutex b, b mutex a");
}

WAIT_CASE(where_signals_are_unseen_a_sleeping_owner_proves_that_a_wait_went_on)
{
    fake->source.watch_signals = NULL;
    cross(a, b, new_mutex());
    b->is_restless = true;
    expect(fake, "proven deadlock: a mutex b, b mutex a");
}

WAIT_CASE(where_signals_are_unseen_a_cycle_of_waking_threads_is_no_finding)
{
    fake->source.watch_signals = NULL;
    cross(a, b, new_mutex());
    a->is_restless = b->is_restless = true;
    expect(fake, "");
}

WAIT_CASE(a_cycle_with_a_timeout_is_no_deadlock)
{
    static const struct timespec distant = {.tv_sec = 1L << 33};
    pthread_mutex_t *first = held_by(a, new_mutex());

    fake_call(a, pthread_mutex_lock, held_by(b, new_mutex()));
    fake_call(b, pthread_mutex_timedlock, first, (void *)&distant);
    expect(fake, "proven stall: a mutex b, b mutex a");
}

WAIT_CASE(a_thread_can_wait_for_itself)
{
    fake_call(a, pthread_mutex_lock, held_by(a, new_mutex()));
    expect(fake, "proven deadlock: a mutex a");
}

WAIT_CASE(a_robust_mutex_names_its_owner_in_its_word)
{
    cross(a, b, mutex_with(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST));
    expect(fake, MUTEX_CYCLE);
}

WAIT_CASE(so_does_one_that_inherits_priority)
{
    cross(a, b, mutex_with(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT));
    expect(fake, MUTEX_CYCLE);
}

WAIT_CASE(a_mutex_whose_owner_has_exited_is_abandoned)
{
    fake_call(a, pthread_mutex_lock, held_by(b, new_mutex()));
    fake_exit(b);
    expect(fake, "proven abandoned: a mutex");
}

WAIT_CASE(an_owner_that_the_look_missed_has_not_exited)
{
    fake_call(a, pthread_mutex_lock, held_by(b, new_mutex()));
    b->state.flags &= ~THREAD_TARGET;
    expect(fake, "unexplained stall: a mutex");
}

static void wait_for_other_process(struct fake_thread *waiter, struct fake_thread *holder)
{
    pthread_mutex_t *mutex = mutex_with(pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);

    waiter->fake->shared_memory = mutex;
    fake_call(waiter, pthread_mutex_lock, held_by(holder, mutex));
}

WAIT_CASE(a_shared_mutex_leads_out_of_the_target)
{
    struct fake_thread *other = fake_process(fake, "other");

    other->state.flags &= ~THREAD_TARGET;
    wait_for_other_process(a, other);
    expect(fake, "proven stall: a mutex other");
    assert_true(other->is_guest);
}

WAIT_CASE(a_shared_mutex_is_abandoned_only_if_every_process_is_in_sight)
{
    struct fake_thread *other = fake_process(fake, "other");

    wait_for_other_process(a, other);
    fake_exit(other);
    fake->is_confined = true;
    expect(fake, "unexplained stall: a mutex");
    fake->is_confined = false;
    expect(fake, "proven abandoned: a mutex");
}

WAIT_CASE(fork_abandons_the_mutex_of_another_thread)
{
    pthread_mutex_t *mutex = held_by(b, new_mutex());

    fake_call(fake_fork(a, "child"), pthread_mutex_lock, mutex);
    expect(fake, "proven abandoned: child mutex");
}

WAIT_CASE(the_forking_thread_still_holds_its_mutex_in_the_child)
{
    pthread_mutex_t *mutex = held_by(a, new_mutex());

    fake_call(fake_thread(fake_fork(a, "child"), "worker"), pthread_mutex_lock, mutex);
    expect(fake, "proven stall: worker mutex child");
}

WAIT_CASE(after_vfork_the_parent_can_still_release_its_mutex)
{
    struct fake_thread *child = fake_fork(a, "child");

    child->state.flags |= THREAD_SHARES_MEMORY;
    fake_call(child, pthread_mutex_lock, held_by(b, new_mutex()));
    fake_syscall(a, SYSCALL_VFORK);
    expect(fake, "proven stall: child mutex b");
}

WAIT_CASE(after_vfork_the_suspended_thread_cannot)
{
    struct fake_thread *child = fake_fork(a, "child");

    child->state.flags |= THREAD_SHARES_MEMORY;
    fake_call(child, pthread_mutex_lock, held_by(a, new_mutex()));
    fake_syscall(a, SYSCALL_VFORK);
    expect(fake, "proven deadlock: a vfork child, child mutex a");
}

/* ---- Read-write locks, streams and joins ---- */

WAIT_CASE(a_rwlock_names_its_writer)
{
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_mutex_t *mutex = held_by(b, new_mutex());

    fake_call(a, pthread_rwlock_wrlock, &rwlock);
    fake_call(b, pthread_rwlock_rdlock, &rwlock);
    expect(fake, "proven stall: b rwlock a");
    fake_call(a, pthread_mutex_lock, mutex);
    expect(fake, "proven deadlock: a mutex b, b rwlock a");
}

WAIT_CASE(a_reader_is_inferred_from_its_code)
{
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

    fake_load(a, PROGRAM);
    library_call(a, "lock_while_reading", &rwlock, held_by(b, new_mutex()));
    fake_call(b, pthread_rwlock_wrlock, &rwlock);
    expect(fake, "inferred deadlock: a mutex b, b rwlock a");
}

WAIT_CASE(a_thread_that_has_finished_reading_is_no_reader)
{
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

    fake_load(a, PROGRAM);
    fake_call(fake_thread(a, "reader"), pthread_rwlock_rdlock, &rwlock);
    library_call(a, "lock_after_reading", &rwlock, held_by(b, new_mutex()));
    fake_call(b, pthread_rwlock_wrlock, &rwlock);
    expect(fake, "unexplained stall: b rwlock");
}

WAIT_CASE(a_stream_names_its_owner)
{
    static char *text;
    static size_t length;
    pthread_mutex_t *mutex = held_by(b, new_mutex());
    /* exit() locks the streams of files, and not this kind. */
    FILE *stream = open_memstream(&text, &length);

    fake_call(a, flockfile, stream);
    fake_call(b, flockfile, stream);
    expect(fake, "proven stall: b stdio a");
    fake_call(a, pthread_mutex_lock, mutex);
    expect(fake, "proven deadlock: a mutex b, b stdio a");
}

WAIT_CASE(a_join_is_no_stall_but_can_be_in_a_deadlock)
{
    pthread_mutex_t *mutex = held_by(a, new_mutex());

    fake_call(a, pthread_join, (void *)b->state.pthread);
    expect(fake, "");
    fake_call(b, pthread_mutex_lock, mutex);
    expect(fake, "proven deadlock: a join b, b mutex a");
}

/* ---- Waits that name no owner ---- */

WAIT_CASE(idle_threads_are_no_finding)
{
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    static sem_t semaphore;

    sem_init(&semaphore, 0, 0);
    fake_call(a, pthread_cond_wait, &condition, held_by(a, new_mutex()));
    fake_call(b, sem_wait, &semaphore);
    expect(fake, "");
    assert_string_equal(look_thread(&fake->look, a->state.tid)->actor.wait.type->name, "condvar");
    assert_string_equal(look_thread(&fake->look, b->state.tid)->actor.wait.type->name, "semaphore");
}

WAIT_CASE(a_thread_that_destroys_a_condition_waits_within_it)
{
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

    fake_call(a, pthread_cond_wait, &condition, held_by(a, new_mutex()));
    fake_call(b, pthread_cond_destroy, &condition);
    expect(fake, "");
    assert_int_equal(look_thread(&fake->look, a->state.tid)->actor.wait.address,
                     (uintptr_t)&condition);
    assert_in_range(look_thread(&fake->look, b->state.tid)->actor.wait.address,
                    (uintptr_t)&condition, (uintptr_t)(&condition + 1) - 1);
}

WAIT_CASE(a_barrier_is_a_stall_only_once_no_thread_is_free_to_arrive)
{
    static pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, 2);
    fake_call(a, pthread_barrier_wait, &barrier);
    expect(fake, "");
    fake_call(b, pthread_join, (void *)a->state.pthread);
    expect(fake, "unexplained stall: a barrier");
}

WAIT_CASE(the_thread_in_a_once_routine_is_inferred)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_mutex_t *mutex = held_by(b, new_mutex());

    fake_load(a, PROGRAM);
    library_call(a, "lock_in_once", &once, mutex);
    expect(fake, "proven stall: a mutex b");
    library_call(b, "lock_in_once", &once, mutex);
    expect(fake, "inferred deadlock: a mutex b, b once a");
}

WAIT_CASE(the_thread_in_a_statics_initialiser_is_inferred)
{
    static uint64_t guard;
    pthread_mutex_t *mutex = held_by(b, new_mutex());

    fake_load(a, PROGRAM);
    library_call(a, "lock_in_initialiser", &guard, mutex);
    library_call(b, "lock_in_initialiser", &guard, mutex);
    expect(fake, "inferred deadlock: a mutex b, b static-guard a");
}

WAIT_CASE(the_initialiser_of_another_static_is_not_the_holder)
{
    static uint64_t guards[2];
    pthread_mutex_t *mutex = held_by(b, new_mutex());

    fake_load(a, PROGRAM);
    fake_call(fake_thread(a, "holder"), fake_symbol(a, "__cxa_guard_acquire"), &guards[1]);
    library_call(a, "lock_in_initialiser", &guards[0], mutex);
    library_call(b, "lock_in_initialiser", &guards[1], mutex);
    expect(fake, "unexplained stall: b static-guard");
}

WAIT_CASE(rusts_mutex_is_a_stall_and_its_condvar_is_idle)
{
    static uint32_t words[] = {2, 2};

    fake_load(a, PROGRAM);
    library_call(a, "lock_rust_mutex", &words[0]);
    library_call(b, "wait_on_rust_condvar", &words[1]);
    expect(fake, "unexplained stall: a rust-mutex");
}

WAIT_CASE(a_bare_futex_is_a_lock_only_if_its_waiter_goes_on_to_take_it)
{
    static uint32_t words[] = {2, 2};

    fake_load(a, PROGRAM);
    library_call(a, "lock_bare_futex", &words[0]);
    library_call(b, "wait_on_bare_futex", &words[1]);
    expect(fake, "unexplained stall: a futex");
}

/* ---- Under --deep ---- */

WAIT_CASE(deep_names_a_reader)
{
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

    fake_call(a, pthread_rwlock_rdlock, &rwlock);
    fake_call(a, pthread_rwlock_wrlock, &rwlock);
    expect(fake, "unexplained stall: a rwlock");
    fake_see_taken(a, &rwlock, HOLD_READ);
    fake_see_taken(a, &rwlock, HOLD_WRITE);
    expect(fake, "observed deadlock: a rwlock a");
}

WAIT_CASE(deep_believes_no_more_readers_than_the_lock_counts)
{
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

    fake_call(b, pthread_rwlock_rdlock, &rwlock);
    fake_call(a, pthread_rwlock_wrlock, &rwlock);
    fake_see_taken(a, &rwlock, HOLD_READ);
    fake_see_taken(a, &rwlock, HOLD_WRITE);
    fake_see_taken(b, &rwlock, HOLD_READ);
    expect(fake, "unexplained stall: a rwlock");
}

WAIT_CASE(a_semaphore_deadlocks_only_as_a_lock_that_no_thread_is_free_to_post)
{
    static sem_t semaphore;
    struct fake_thread *bystander = fake_thread(a, "bystander");

    sem_init(&semaphore, 0, 1);
    fake_call(a, sem_wait, &semaphore);
    fake_see_taken(a, &semaphore, HOLD_SEMAPHORE);
    fake_call(a, pthread_mutex_lock, held_by(b, new_mutex()));
    fake_call(b, sem_wait, &semaphore);
    fake->binary_semaphore = &semaphore;
    expect(fake, "proven stall: a mutex b, b semaphore");
    fake_exit(bystander);
    fake->binary_semaphore = NULL;
    expect(fake, "proven stall: a mutex b, b semaphore");
    fake->binary_semaphore = &semaphore;
    expect(fake, "inferred deadlock: a mutex b, b semaphore a");
}
