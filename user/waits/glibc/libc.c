/*
 * Names the waits of a C library by the functions on the stack. That works for any libc; owners
 * are read for glibc alone.
 */
#include <sys/syscall.h>

#include "futex_ops.h"
#include "process/tail_calls.h"
#include "waits/glibc/deep.h"
#include "waits/glibc/glibc.h"

#ifdef SYS_pause
#define SYSCALL_OF_PAUSE SYS_pause
#else
#define SYSCALL_OF_PAUSE SYS_ppoll
#endif

const struct wait_kind libc_condvar = {{"condvar", WAIT_IDLE}, NULL};
const struct wait_kind libc_join = {{"join", WAIT_DEPENDENCY}, glibc_find_join_target};
const struct wait_kind libc_mutex = {{"mutex", WAIT_LOCK}, glibc_find_mutex_holder};
const struct wait_kind libc_stdio = {{"stdio", WAIT_LOCK}, glibc_find_stdio_holder};
static const struct wait_kind refused_mutex = {{"mutex", WAIT_LOCK}, glibc_find_refused_mutex};
static const struct wait_kind rwlock = {{"rwlock", WAIT_LOCK}, glibc_find_rwlock_holders};
static const struct wait_kind once = {{"once", WAIT_LOCK}, glibc_find_once_holder};
static const struct wait_kind arena = {{"malloc", WAIT_LOCK}, glibc_find_arena_holder};
static const struct wait_kind internal = {{"libc-lock", WAIT_LOCK}, glibc_find_internal_holder};
static const struct wait_kind barrier = {{"barrier", WAIT_RENDEZVOUS}, NULL};
static const struct wait_kind semaphore = {{"semaphore", WAIT_IDLE}, deep_find_semaphore_holder};

/* The innermost frame that matches decides. */
static const struct {
    const char *pattern;
    const struct wait_kind *kind;
} waiting_functions[] = {
    {"pthread_mutex_*lock*", &libc_mutex},
    {"mtx_*lock", &libc_mutex},
    {"pthread_rwlock_*lock*", &rwlock},
    {"pthread_cond_*", &libc_condvar},
    {"cnd_*", &libc_condvar},
    {"pthread_*join*", &libc_join},
    {"thrd_join", &libc_join},
    {"sem_*wait", &semaphore},
    {"new_sem_wait*", &semaphore},
    {"pthread_barrier_*", &barrier},
    {"pthread_once*", &once},
    {"call_once", &once},
};

static const struct wait_kind *kind_by_name(const struct trace *trace)
{
    const char *innermost = libc_function(trace, 0);
    bool is_glibc_internal = strcmp(innermost, "lll_lock_wait_private") == 0;
    size_t count = libc_count_frames(trace);

    for (size_t i = 0; i < count; i++) {
        const char *function = libc_function(trace, i);

        for (size_t j = 0; !is_glibc_internal && j < G_N_ELEMENTS(waiting_functions); j++) {
            if (pattern_matches(waiting_functions[j].pattern, function))
                return waiting_functions[j].kind;
        }
        if (!is_glibc_internal && libc_flavour_at(trace, 0) == LIBC_GLIBC)
            continue;
        if (libc_is_allocator(function))
            return &arena;
        if (libc_is_stdio(function))
            return &libc_stdio;
    }
    return is_glibc_internal ? &internal : NULL;
}

/* A stripped glibc loses the name of a function that is called by pointer and ends in a jump. */
static const struct wait_kind *kind_by_jumps(const struct process *process,
                                             const struct trace *trace)
{
    static const struct {
        const char *function;
        const struct wait_kind *kind;
    } jumpers[] = {
        {"pthread_mutex_lock", &libc_mutex},
        {"pthread_mutex_timedlock", &libc_mutex},
        {"pthread_join", &libc_join},
        {"pthread_once", &once},
        {"sem_wait", &semaphore},
    };

    for (size_t i = 0; i < libc_count_frames(trace); i++) {
        const struct site *site = trace->frames[i].site;

        for (size_t j = 0; !site->name && j < G_N_ELEMENTS(jumpers); j++) {
            if (export_jumps_to(process, jumpers[j].function, site))
                return jumpers[j].kind;
        }
    }
    return NULL;
}

/* For a static program, which exports nothing. */
static const struct wait_kind *kind_by_arguments(const struct futex_call *call)
{
    bool is_shared = !(call->op & FUTEX_PRIVATE_FLAG);
    /* libstdc++'s future sets the same bit for its waiters, in a word that is otherwise 0. */
    bool has_owner = call->value & FUTEX_TID_MASK;

    if (futex_op_locks(call->op) || (is_shared && call->value & FUTEX_WAITERS && has_owner))
        return &libc_mutex; /* priority-inheritance, or robust */
    return NULL;
}

/*
 * A condition wait ends by taking its mutex again. Before 2.33 its other sleeps have the same
 * arguments, but only this one is two calls deep: in the mutex's function, and in its slow path.
 */
static bool retakes_mutex(const struct futex_call *call, size_t calls_deep)
{
    bool is_plain_wait = call->op == FUTEX_WAIT_PRIVATE || call->op == FUTEX_WAIT;

    return kind_by_arguments(call) ||
           (is_plain_wait && call->value == MUTEX_CONTENDED && calls_deep >= 2);
}

static bool identify_condvar(const struct futex_call *call, const struct trace *trace,
                             struct wait_object *object)
{
    const struct glibc_layout *layout = glibc_layout_of(trace);
    ssize_t frame = libc_find_condition_wait(trace);

    /* A call that signals or destroys sleeps on other words, so the word itself has to do. */
    if (frame < 0)
        return identify_as(object, &libc_condvar, call->word);
    if (retakes_mutex(call, frame))
        return identify_as(object, &libc_mutex, call->word);
    /* A condition variable is aligned to 8 bytes, and its words share one such unit. */
    return identify_as(object, &libc_condvar,
                       (call->word & ~7ULL) - (layout ? layout->condvar_word & ~7 : 0));
}

static bool identify_in_glibc(const struct wait_kind *kind, const struct futex_call *call,
                              const struct trace *trace, struct wait_object *object)
{
    if (kind == &libc_mutex && call->value == 0 && !futex_op_locks(call->op))
        return identify_as(object, &refused_mutex, call->word);
    if (kind == &rwlock)
        return identify_as(object, kind, glibc_rwlock_address(call, trace));
    if (kind == &barrier)
        return identify_as(object, kind, call->word - BARRIER_WORD);
    return identify_as(object, kind, call->word);
}

static bool identify_futex(struct process *process, const struct futex_call *call,
                           const struct trace *trace, struct wait_object *object)
{
    if (!libc_owns_wait(trace))
        return false;

    const struct wait_kind *kind = kind_by_name(trace);

    if (libc_flavour_at(trace, 0) != LIBC_GLIBC) {
        /* musl's mutex has its word second. Names of locks matter more than their addresses. */
        return kind &&
               identify_as(object, kind, kind == &libc_mutex ? call->word & ~7ULL : call->word);
    }
    kind = kind ?: kind_by_jumps(process, trace) ?: kind_by_arguments(call);
    if (kind == &libc_condvar)
        return identify_condvar(call, trace, object);
    return kind && identify_in_glibc(kind, call, trace, object);
}

/* Older releases park a thread that was refused a mutex in pause(), rather than on a futex. */
static bool explain_syscall(struct look *look, struct thread *waiter)
{
    struct wait *wait = &waiter->actor.wait;

    if (waiter->state.syscall != SYSCALL_OF_PAUSE || !sleeps_in_glibc(waiter) ||
        kind_by_name(look_trace(waiter)) != &libc_mutex)
        return false;
    wait_begin(wait, &refused_mutex.type, (uint64_t)process_key(waiter->process->id),
               waiter->state.registers.value[REGISTER_SP]);
    wait->waited_ns = look_time_waited(look, waiter);
    glibc_find_refused_mutex(look, waiter);
    return true;
}

const struct wait_family libc_family = {
    .identify_futex = identify_futex,
    .explain_syscall = explain_syscall,
};
