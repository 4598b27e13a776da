/* States of the stand-in runtimes that both the unit tests and the fuzzers start from. */
#pragma once

#include "fake.h"

#define CPYTHON "cpython/libpython3.12.so.1.0"
#define CUDA    "cuda/libcuda.so.1"
#define HOTSPOT "hotspot/libjvm.so"
#define JULIA   "julia/libjulia-internal.so.1.12"
#define PROGRAM "program/libprogram.so"

/* As fake_call(), for a function of the library that the thread's process has loaded. */
#define library_call(thread, name, ...) fake_call(thread, fake_symbol(thread, name), __VA_ARGS__)

/* A mutex that no test has used. */
pthread_mutex_t *new_mutex(void);

/* In CPython, `a` has the GIL and waits for a mutex. `b` has the mutex and waits for the GIL. */
void scene_gil_cycle(struct fake_thread *a, struct fake_thread *b);
/*
 * In HotSpot or Julia, `a` is parked with a mutex while a new thread, "stopper", stops the world.
 * `b` calls the library's function `entry`, and then waits for the mutex.
 */
void scene_safepoint(struct fake_thread *a, struct fake_thread *b, const char *entry);
/* Adds "spinner", which keeps a safepoint waiting from within generated code. */
struct fake_thread *scene_spinner(struct fake_thread *sibling, const char *entry);
/* In Julia, one task holds a lock and waits for another task, which waits for the lock. */
void scene_task_cycle(struct fake_thread *thread, void *tasks[2]);
