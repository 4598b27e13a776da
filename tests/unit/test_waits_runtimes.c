/* The waits of each runtime, through the fake source and a stand-in for the runtime's library. */
#include <pthread.h>

#include "../fake/cases.h"
#include "../fake/scenes.h"

/* ---- CPython ---- */

WAIT_CASE(the_gil_can_be_in_a_cycle)
{
    fake_load(a, CPYTHON);
    scene_gil_cycle(a, b);
    expect(fake, "proven deadlock: a mutex b, b gil a");
    expect_frame(fake, "transfer");
}

WAIT_CASE(the_timeouts_of_the_gils_waiters_are_no_progress)
{
    fake_load(a, CPYTHON);
    scene_gil_cycle(a, b);
    b->is_restless = true;
    expect(fake, "proven deadlock: a mutex b, b gil a");
}

WAIT_CASE(the_last_holder_of_a_released_gil_does_not_hold_it)
{
    fake_load(a, CPYTHON);
    scene_gil_cycle(a, b);
    fake_call(fake_thread(a, "other"), fake_symbol(a, "PyEval_SaveThread"));
    expect(fake, "unexplained stall: b gil");
}

WAIT_CASE(a_long_hold_of_the_gil_is_a_stall)
{
    fake_load(a, CPYTHON);
    library_call(a, "take_gil");
    library_call(b, "take_gil");
    expect(fake, "inferred stall: b gil a");
}

/* ---- Safepoints ---- */

#define SAFEPOINT_CYCLE "proven deadlock: a pause stopper, b mutex a, stopper safepoint b"

WAIT_CASE(a_thread_that_blocks_inside_the_jvm_deadlocks_a_safepoint)
{
    fake_load(a, HOTSPOT);
    scene_safepoint(a, b, "enter_runtime");
    expect(fake, SAFEPOINT_CYCLE);
}

WAIT_CASE(one_in_native_code_does_not)
{
    fake_load(a, HOTSPOT);
    scene_safepoint(a, b, "enter_native");
    scene_spinner(a, "enter_java");
    expect(fake, "proven stall: a pause stopper, b mutex a");
}

WAIT_CASE(a_foreign_call_that_blocks_deadlocks_julias_collector)
{
    fake_load(a, JULIA);
    scene_safepoint(a, b, "enter_runtime");
    expect(fake, SAFEPOINT_CYCLE);
}

WAIT_CASE(a_gc_safe_call_does_not)
{
    fake_load(a, JULIA);
    scene_safepoint(a, b, "enter_native");
    scene_spinner(a, "enter_runtime");
    expect(fake, "proven stall: a pause stopper, b mutex a");
}

/* ---- Generated code ---- */

static void wait_for_generated_code(struct fake_thread *holder, struct fake_thread *waiter)
{
    pthread_mutex_t *mutex = new_mutex();

    fake_call(holder, pthread_mutex_lock, mutex);
    fake_call(waiter, pthread_mutex_lock, mutex);
    fake_spin_at(holder, *(void **)fake_symbol(holder, "generated_code"));
}

WAIT_CASE(a_holder_in_compiled_java_is_named)
{
    fake_load(a, HOTSPOT);
    wait_for_generated_code(a, b);
    expect(fake, "proven stall: b mutex a");
    expect_frame(fake, "Bank.transfer");
}

WAIT_CASE(a_holder_in_compiled_julia_is_named)
{
    fake_load(a, JULIA);
    wait_for_generated_code(a, b);
    expect(fake, "proven stall: b mutex a");
    expect_frame(fake, "transfer");
}

/* ---- Julia's tasks ---- */

WAIT_CASE(tasks_can_deadlock_while_their_threads_are_idle)
{
    void *tasks[2];

    fake_load(a, JULIA);
    scene_task_cycle(a, tasks);
    expect(fake, "proven deadlock: task ReentrantLock, task task");
    expect_frame(fake, "start_task");
}

WAIT_CASE(a_task_that_wakes_between_readings_is_in_no_deadlock)
{
    void *tasks[2];

    fake_load(a, JULIA);
    scene_task_cycle(a, tasks);
    fake_watch(fake, 1);
    library_call(a, "wake_task", tasks[1]);
    expect(fake, "");
}

WAIT_CASE(a_lock_is_abandoned_once_its_task_has_finished)
{
    void *holder, *waiter, *lock;

    fake_load(a, JULIA);
    library_call(a, "create_task", &holder);
    library_call(a, "create_task", &waiter);
    library_call(a, "create_lock", &lock, holder);
    library_call(a, "wait_for_lock", waiter, lock);
    expect(fake, "");
    library_call(a, "finish_task", holder);
    expect(fake, "proven abandoned: task ReentrantLock");
}

/* ---- CUDA ---- */

WAIT_CASE(a_long_wait_for_the_gpu_is_a_stall_and_the_drivers_threads_are_idle)
{
    fake_load(a, CUDA);
    library_call(a, "cuCtxSynchronize");
    library_call(b, "serve");
    expect(fake, "inferred stall: a cuda");
}

WAIT_CASE(many_short_waits_for_the_gpu_are_none)
{
    fake_load(a, CUDA);
    library_call(a, "cuCtxSynchronize");
    a->is_restless = true;
    expect(fake, "");
    expect_note(fake, "cannot tell one long call from many short ones");
}
