/* asyncio in one process: where it keeps its tasks, and the objects that it is made of. */
#pragma once

#include "runtimes/cpython/objects.h"

#define ASYNCIO_MAX_TASKS 500000

/* What an object is. One may be several of these, by its bases. */
enum object_kind {
    IS_GENERATOR = 1 << 0, /* or a coroutine, or an asynchronous generator */
    IS_WRAPPER = 1 << 1,   /* of one of those, which is its first field */
    IS_METHOD = 1 << 2,
    IS_FUNCTION = 1 << 3,
    IS_NONE = 1 << 4,
    IS_NATIVE_FUTURE = 1 << 5,
    IS_PYTHON_FUTURE = 1 << 6,
    IS_TASK = 1 << 7, /* if it is a future too */
    IS_GATHERING = 1 << 8,
    IS_LOCK = 1 << 9,
    IS_SEMAPHORE = 1 << 10,
    IS_CONDITION = 1 << 11,
    IS_TIMEOUT = 1 << 12,
    IS_GENERATOR_MANAGER = 1 << 13, /* made by contextlib's decorators */
    IS_LOOP = 1 << 14,
    IS_UVLOOP = 1 << 15,
    IS_BUILT_IN = 1 << 16, /* a function or a method */
    IS_ASYNC_GENERATOR = 1 << 17,

    IS_FUTURE = IS_NATIVE_FUTURE | IS_PYTHON_FUTURE,
};

/* Offsets inside an object count from the end of its header. */
struct asyncio_layout {
    uint16_t future_size;
    uint16_t future_state;
    uint16_t awaited;       /* in a task. Its coroutine and its name follow */
    uint16_t cancellations; /* how many were asked for; from 3.11 */
    uint16_t node;          /* of its thread's list of tasks; from 3.14 */
    uint16_t frame;         /* in a generator; up to 3.10 it has a pointer to its frame instead */
    uint16_t frame_state;   /* in a generator; up to 3.10, in the frame */
    int8_t created;         /* the states between these two are those of a suspended frame */
    int8_t executing;
    uint16_t stack_top; /* in a frame */
    uint16_t
        running_loop; /* in a thread state: up to 3.12 its dictionary, and then about where it is */
};

struct asyncio {
    struct cpython *python;
    const struct asyncio_layout *layout;
    uint64_t module;   /* asyncio.tasks */
    GHashTable *kinds; /* by type */
    struct {
        uint64_t type;
        const char *name;
        uint64_t offset;
    } last_slot;
};

/* NULL unless the process has imported asyncio and can be read. It lasts as its struct cpython. */
struct asyncio *asyncio_of(struct process *process);
/* The address of a class may come to be another's, so each reading begins with this. */
void asyncio_forget_types(struct asyncio *asyncio);
/* Returns bits of enum object_kind. */
uint32_t asyncio_kind_of(struct asyncio *asyncio, uint64_t object);
/* An instance's attribute, with 0 for None. */
uint64_t asyncio_attribute(struct asyncio *asyncio, uint64_t instance, const char *name);
/* Likewise of a class with __slots__. `name` is a literal. */
uint64_t asyncio_slot(struct asyncio *asyncio, uint64_t instance, const char *name);

/* Fills an empty array with the tasks that asyncio's set has, done or not. */
void asyncio_list_registered(struct asyncio *asyncio, GArray *tasks);
/* From 3.14, native tasks are not in that, and are in a list that follows `loop_slot`. */
void asyncio_list_of_thread(struct asyncio *asyncio, uint64_t loop_slot, GArray *tasks);

struct asyncio_task {
    uint64_t loop;
    uint64_t coroutine;
    uint64_t awaited; /* a future, or 0 if the task runs or is about to */
    uint64_t name;
    bool is_being_cancelled; /* known from 3.11 */
};

/* False if it is no task, or is done. */
bool asyncio_read_task(struct asyncio *asyncio, uint64_t address, struct asyncio_task *task);
/* The caller owns it. May be NULL. */
name_t asyncio_task_name(struct asyncio *asyncio, const struct asyncio_task *task);
bool asyncio_is_pending(struct asyncio *asyncio, uint64_t future);
/* What a native future will call first when it is done, or 0. */
uint64_t asyncio_first_callback(struct asyncio *asyncio, uint64_t future);

static inline uint64_t asyncio_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}
