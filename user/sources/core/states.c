/*
 * Whoever writes a core has first woken every thread, so none is asleep in it. A thread counts as
 * asleep if it would have gone back to sleep: its call was interrupted and, for a futex wait, the
 * word still has the value that it waits on. Any other counts as running, even if it had only just
 * been woken.
 */
#include "sources/core/states.h"

#include "elf/symbols.h"
#include "futex_ops.h"
#include "process/peek.h"
#include "process/thread_state.h"
#include "process/trace.h"
#include "sources/source.h"

#define UNKNOWN_NAME "?"
/* Every `struct pthread` is larger, and has its exit word within this. */
#define PTHREAD_HEAD_BYTES 1728
/* A symbol for libthread_db has a member's size in bits, its count, and then its offset. */
#define MEMBER_OFFSET_AT 8

static uint64_t argument(const struct thread_state *state, int index)
{
    return state->registers.value[syscall_argument_register(index)];
}

static bool is_futex_wait(uint32_t op)
{
    return (op & FUTEX_CMD_MASK) <= FUTEX_LOCK_PI2 && futex_op_waits(op);
}

/* If the word is not in the core, the kernel's having had it asleep is all that is known. */
static bool would_sleep(const struct process *process, const struct thread_state *state)
{
    uint32_t word;

    if (!process_read(process, argument(state, 0), &word, sizeof word))
        return true;
    if (futex_op_locks(argument(state, 1)))
        return word & FUTEX_TID_MASK && (word & FUTEX_TID_MASK) != state->inner_tid;
    return word == (uint32_t)argument(state, 2);
}

/* A call that goes on after a stop or a handler has lost its number, but not its arguments. */
static bool resumes_futex_wait(const struct process *process, const struct thread_state *state)
{
    uint32_t word;

    return argument(state, 0) % sizeof word == 0 && is_futex_wait(argument(state, 1)) &&
           process_read(process, argument(state, 0), &word, sizeof word) &&
           word == (uint32_t)argument(state, 2);
}

static void set_running(struct thread_state *state)
{
    state->flags |= THREAD_PREEMPTED;
    state->run = RUN_STATE_RUNNING;
    state->syscall = NO_SYSCALL;
    state->asleep_ns = 0;
}

static void set_call(struct thread_state *state, const struct core_registers *saved,
                     struct mapped_files *files, const struct process *process)
{
    uint64_t pc = saved->registers.value[REGISTER_PC];
    struct core_code code = {0};

    process_read(process, pc - sizeof code.before, code.before, sizeof code.before);
    process_read(process, pc, code.at, sizeof code.at);

    struct core_call call = arch_core_find_call(saved, &code);

    state->registers = saved->registers;
    state->futex_word = 0;
    if (call.number == SYSCALL_RESTART && resumes_futex_wait(process, state))
        call.number = SYSCALL_FUTEX;
    if (call.number == SYSCALL_FUTEX && is_futex_wait(argument(state, 1))) {
        state->futex_word = argument(state, 0);
        mapped_files_distrust(files, state->futex_word);
    }
    if (call.number == SYSCALL_FUTEX)
        call.is_pending = call.is_pending && state->futex_word && would_sleep(process, state);
    if (!call.is_pending) {
        set_running(state);
        return;
    }
    state->flags &= ~THREAD_PREEMPTED;
    state->run = RUN_STATE_ASLEEP;
    state->syscall = call.number;
    state->asleep_ns = INSTANT_AGE_NS;
}

/*
 * A crash handler, such as Python's faulthandler, reports the signal and raises it again. What it
 * had interrupted is what the core was made to show.
 */
static bool leave_handler(struct thread_state *state, struct mapped_files *files,
                          struct process *process)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct registers));
    g_autoptr(Trace) trace = trace_of_sleeper(process, &state->registers, frames);

    for (size_t i = 0; i + 1 < trace->depth; i++) {
        struct core_registers below = {g_array_index(frames, struct registers, i + 1),
                                       .entered_call = NO_SYSCALL};

        if (trace_is_signal(trace, i)) {
            set_call(state, &below, files, process);
            /* Which call the handler has cut short is lost, and only the stack tells of it. */
            if (state->syscall == SYSCALL_RESTART)
                set_running(state);
            return true;
        }
    }
    return false;
}

/* What glibc tells debuggers of its threads. The numbers are 0 if unknown. */
struct glibc_threads {
    bool is_glibc;
    uint32_t tid_offset;
    uint32_t count;
};

/* Before 2.34 these are not exported, but distributions leave them in for gdb. */
static uint32_t read_variable(const struct process *process, const char *name, size_t offset)
{
    struct symbol symbol;

    for (int pass = 0; pass < 2; pass++) {
        each_element (const struct module, module, process->modules) {
            if (image_libc(module->image) == LIBC_GLIBC &&
                (pass == 0 ? image_export : image_symbol_named)(module->image, name, &symbol))
                return peek_number(process, module->bias + symbol.start + offset, sizeof(uint32_t));
        }
    }
    return 0;
}

static struct glibc_threads ask_glibc(const struct process *process)
{
    struct glibc_threads glibc = {
        .tid_offset = read_variable(process, "_thread_db_pthread_tid", MEMBER_OFFSET_AT),
        .count = read_variable(process, "__nptl_nthreads", 0),
    };

    if (!glibc.tid_offset)
        glibc.tid_offset = core_arch.pthread_tid;
    each_element (const struct module, module, process->modules)
        glibc.is_glibc |= image_libc(module->image) == LIBC_GLIBC;
    return glibc;
}

/*
 * Locks name a thread by its id in its own PID namespace. gcore from outside a container gives
 * other ids, so those that glibc keeps are used then. A thread that glibc did not start has its
 * creator's pthread_t, and gets none of these. Returns whether the ids differ.
 */
static bool find_inner_tids(GArray *states, const struct process *process, uint32_t tid_offset)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    guint same = 0;
    guint other = 0;

    each_element (struct thread_state, state, states) {
        if (state->pthread && g_hash_table_add(taken, (void *)state->pthread))
            state->exit_word = state->pthread + tid_offset;

        uint32_t kept = peek_number(process, state->exit_word, sizeof kept);

        same += kept == state->inner_tid;
        other += kept && kept != state->inner_tid;
    }
    if (other <= same)
        return false;
    each_element (struct thread_state, state, states)
        state->inner_tid = peek_number(process, state->exit_word, sizeof state->inner_tid);
    return true;
}

/* Since 2.43 the exit word is not the tid. It is still the only shared futex in a pthread_t. */
static void find_exit_words(GArray *states)
{
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));

    each_element (const struct thread_state, state, states) {
        if (state->futex_word && !(argument(state, 1) & FUTEX_PRIVATE_FLAG))
            g_array_append_val(words, state->futex_word);
    }
    g_array_sort(words, compare_starts);
    each_element (struct thread_state, state, states) {
        ssize_t last = find_by_start(words, state->pthread + PTHREAD_HEAD_BYTES - 1);

        if (state->exit_word && last >= 0 && g_array_index(words, uint64_t, last) >= state->pthread)
            state->exit_word = g_array_index(words, uint64_t, last);
    }
}

static struct thread_state begin_state(const struct dump *dump, const struct dumped_thread *thread,
                                       struct process *process)
{
    struct thread_state state = {
        .process.pid = dump->pid,
        .tid = thread->tid,
        .inner_tid = thread->tid,
        .flags = THREAD_TARGET,
        .pthread = thread_pointer_to_pthread(process, thread->saved.thread_pointer),
    };

    g_strlcpy(state.name, thread->tid == dump->pid ? dump->command : UNKNOWN_NAME,
              sizeof state.name);
    return state;
}

static void identify_threads(struct core_threads *threads, const struct dump *dump,
                             struct process *process)
{
    struct glibc_threads glibc = ask_glibc(process);
    uint32_t inner_pid = dump->pid;

    each_element (const struct dumped_thread, thread, dump->threads) {
        struct thread_state state = begin_state(dump, thread, process);

        g_array_append_val(threads->states, state);
    }

    bool ids_differ = glibc.is_glibc && find_inner_tids(threads->states, process, glibc.tid_offset);
    /* It has the pthread_t of a thread of its parent, and with that the other threads' locks. */
    bool may_be_vfork_child = ids_differ && dump->threads->len == 1 && glibc.count != 1;

    threads->may_lack_some =
        dump->is_damaged || may_be_vfork_child || glibc.count > dump->threads->len;
    each_element (const struct thread_state, state, threads->states) {
        if (state->tid == dump->pid)
            inner_pid = state->inner_tid;
        /* A lock would lead to the wrong thread, or to none. */
        if (!g_hash_table_insert(threads->by_inner_tid, GUINT_TO_POINTER(state->inner_tid),
                                 GINT_TO_POINTER(state->tid)) ||
            state->inner_tid == 0)
            threads->may_lack_some = true;
    }
    each_element (struct thread_state, state, threads->states) {
        state->inner_pid = inner_pid;
        /* What is said of a forked child rests on the threads that it does not have. */
        if (dump->is_forked && !threads->may_lack_some)
            state->flags |= THREAD_FORKED;
    }
}

/*
 * gdb writes zeros for a whole mapping if it cannot read the first page, and since glibc 2.42 that
 * of a thread's stack may be a guard. The thread's `struct pthread` is there, and is never blank.
 */
static bool drop_if_blank(struct core_file *file, uint64_t pthread)
{
    static const char zeros[PTHREAD_HEAD_BYTES];
    char head[PTHREAD_HEAD_BYTES];

    if (!core_file_read_memory(file, pthread, head, sizeof head) ||
        memcmp(head, zeros, sizeof head) != 0)
        return false;
    core_file_drop_segment(file, pthread);
    return true;
}

void core_threads_read(struct core_threads *threads, struct core_file *file,
                       const struct dump *dump, struct mapped_files *files, struct process *process)
{
    *threads = (struct core_threads){
        .states = g_array_new(false, false, sizeof(struct thread_state)),
        .by_inner_tid = g_hash_table_new(NULL, NULL),
    };
    identify_threads(threads, dump, process);
    each_element (const struct thread_state, state, threads->states)
        threads->has_blank_stacks |= state->exit_word && drop_if_blank(file, state->pthread);
    for (guint i = 0; i < dump->threads->len; i++) {
        struct thread_state *state = &g_array_index(threads->states, struct thread_state, i);
        char byte;

        set_call(state, &g_array_index(dump->threads, struct dumped_thread, i).saved, files,
                 process);
        if (state->tid == dump->signal.tid && dump->signal.sender == dump->pid &&
            state->run == RUN_STATE_RUNNING)
            threads->left_a_handler = leave_handler(state, files, process);
        threads->lost_stacks +=
            !process_read(process, state->registers.value[REGISTER_SP], &byte, 1);
    }
    find_exit_words(threads->states);
}

void core_threads_clear(struct core_threads *threads)
{
    g_clear_pointer(&threads->states, g_array_unref);
    g_clear_pointer(&threads->by_inner_tid, g_hash_table_unref);
}
