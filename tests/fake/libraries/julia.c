/* A stand-in for Julia 1.12: its threads, its collector, its tasks and their locks. */
#include <semaphore.h>
#include <setjmp.h>

#include "stand_in.h"

#define MAX_THREADS 8
#define MAX_TASKS   8

enum {
    GC_UNSAFE,
    GC_WAITING,
    GC_SAFE
};

/* Offsets in a thread's state, a task and a ReentrantLock. */
enum {
    GC_STATE = 25,
    LIVE_TASKS = 2624,
    CURRENT_TASK = 3912,
    ROOT_TASK = 3936,
    SYSTEM_ID = 4024
};
enum {
    QUEUE = 8,
    JOINERS = 24,
    STATE = 56,
    CONTEXT = 192
};
enum {
    OWNER = 0,
    LOCK_QUEUE = 16
};

int jl_gc_running;
uint64_t gc_num[32];
void **jl_all_tls_states;
int jl_all_tls_states_size;
void *ijl_small_typeof[128];
int always_copy_stacks;
pthread_cond_t safepoint_cond_begin;
pthread_cond_t safepoint_cond_end;
int jl_image_pointers; /* so that its functions count as Julia code */
/* An address in the method `transfer`. */
void *generated_code;

static __thread void *self;

void register_method(void *code, size_t bytes, void *instance);

int ijl_ver_major(void)
{
    return 1;
}

int ijl_ver_minor(void)
{
    return 12;
}

static void *create_symbol(const char *text)
{
    char *symbol = allocate(24 + strlen(text) + 1);

    memcpy(symbol + 24, text, strlen(text) + 1);
    return symbol;
}

static void *create_reference(void *target)
{
    void **reference = allocate(128);

    *reference = target;
    return reference;
}

static void *create_object(const char *type)
{
    char *object = (char *)allocate(16 + 256) + 16;

    POINTER(object, -8) = create_reference(create_reference(create_symbol(type)));
    return object;
}

static void *create_bare_task(void)
{
    void *task = create_object("Task");

    POINTER(task, QUEUE) = create_object("Nothing");
    POINTER(task, JOINERS) = create_reference(create_object("IntrusiveLinkedList"));
    return task;
}

static void enter(int gc_state)
{
    if (!self) {
        self = allocate(4096);
        FIELD(int16_t, self, 0) = jl_all_tls_states_size;
        FIELD(pthread_t, self, SYSTEM_ID) = pthread_self();
        POINTER(self, CURRENT_TASK) = POINTER(self, ROOT_TASK) = create_bare_task();
        POINTER(self, LIVE_TASKS + 16) = allocate(MAX_TASKS * sizeof(void *));
        jl_all_tls_states[jl_all_tls_states_size++] = self;
    }
    FIELD(char, self, GC_STATE) = gc_state;
}

static void compile(void)
{
    void *method = create_object("Method");
    void *module = create_object("Module");
    char *code = allocate(64);

    POINTER(module, 0) = create_symbol("Main");
    POINTER(module, 8) = module;
    POINTER(method, 0) = create_symbol("transfer");
    POINTER(method, 8) = module;
    POINTER(method, 16) = create_symbol("/srv/bank.jl");
    FIELD(int, method, 24) = 10;
    register_method(code, 64, create_reference(create_reference(method)));
    generated_code = code + 32;
}

void start(void)
{
    jl_all_tls_states = allocate(MAX_THREADS * sizeof(void *));
    jl_all_tls_states_size = 0;
    jl_gc_running = 0;
    enter(GC_SAFE);
    compile();
}

/* ---- The collector ---- */

void enter_runtime(void)
{
    enter(GC_UNSAFE);
}

void enter_native(void)
{
    enter(GC_SAFE);
}

void park(void)
{
    enter(GC_WAITING);
    sleep_on_condition(&safepoint_cond_end);
}

void jl_gc_wait_for_the_world(void)
{
    sleep_on_condition(&safepoint_cond_begin);
}

void ijl_gc_collect(void)
{
    enter(GC_WAITING);
    jl_gc_running = 1;
    jl_gc_wait_for_the_world();
}

void stop_the_world(void)
{
    ijl_gc_collect();
}

/* ---- Tasks ---- */

void create_task(void **task)
{
    void **live = POINTER(self, LIVE_TASKS + 16);

    *task = live[FIELD(int, self, LIVE_TASKS)++] = create_bare_task();
}

void create_lock(void **lock, void *owner)
{
    *lock = create_object("ReentrantLock");
    POINTER(*lock, OWNER) = owner;
    POINTER(*lock, LOCK_QUEUE) = create_object("IntrusiveLinkedList");
}

void finish_task(void *task)
{
    FIELD(char, task, STATE) = 1;
}

void wake_task(void *task)
{
    POINTER(task, QUEUE) = create_object("Nothing");
}

struct suspension {
    void *task;
    void *awaited;
    sem_t saved;
};

/* A task's stack is that of a thread which the fake does not list. */
static __attribute__((noipa)) void *start_task(void *request)
{
    struct suspension *suspension = request;
    void *volatile awaited __attribute__((unused)) = suspension->awaited;
    jmp_buf context;

    POINTER(suspension->task, CONTEXT) = context;
    _setjmp(context);
    sem_post(&suspension->saved);
    sleep_for_good();
    return NULL;
}

/* It spins, since the fake would take a sleep for the end of the call. */
static void suspend(void *task, void *awaited, void *queue)
{
    struct suspension *suspension = allocate(sizeof *suspension);
    pthread_t thread;

    *suspension = (struct suspension){.task = task, .awaited = awaited};
    sem_init(&suspension->saved, 0, 0);
    POINTER(task, QUEUE) = queue;
    pthread_create(&thread, NULL, start_task, suspension);
    while (sem_trywait(&suspension->saved) != 0)
        usleep(100);
}

void wait_for_lock(void *task, void *lock)
{
    suspend(task, lock, POINTER(lock, LOCK_QUEUE));
}

void wait_for_task(void *task, void *other)
{
    suspend(task, other, POINTER(POINTER(other, JOINERS), 0));
}
