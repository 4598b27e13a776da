/*
 * Applies the frame rules, the table's and the user's, after a family has said what a sleep is on.
 *
 * A lock's code is a run of frames near the top of the stack. The innermost frame that has a rule
 * tells whose run it is, and each frame of the run adds what it knows: that the lock is being
 * taken, its address, its name, or that the thread is only waiting for work.
 */
#include <sys/syscall.h>

#include "code/arguments.h"
#include "look/frame_patterns.h"
#include "waits/libraries/bare_locks.h"
#include "waits/libraries/frame_rules.h"

#define MAX_FRAMES_TO_RUN 12 /* from the sleep to the first frame that has a rule */
#define MAX_GAP           2  /* frames without a rule inside a run, as a stripped file has */
#define MAX_RUN_END       32

static void write_idle_text(struct look *look G_GNUC_UNUSED, struct thread *waiter)
{
    struct wait *wait = &waiter->actor.wait;

    wait->text = name_printf("work (%s)", wait->name);
}

static const struct wait_kind idle = {{"idle", WAIT_IDLE}, write_idle_text};
static const struct ruled_kind users_lock = {{{"lock", WAIT_LOCK}, NULL}, .needs_no_futex = true};
static const struct ruled_kind users_idle = {.wraps_lock = true};

struct verdict {
    const struct ruled_kind *of;
    bool takes;
    bool idles;
    const char *name;
    size_t end;      /* of the run; 0 if there is none */
    uint32_t takers; /* a bit for each frame whose first argument is the lock */
};

static void add_to_run(struct verdict *verdict, const struct frame_rule *rule,
                       const struct trace *trace, size_t index)
{
    verdict->of = &ruled_kinds[rule->of];
    verdict->end = index + 1;
    verdict->takes |= (rule->roles & (ROLE_TAKES_LOCK | ROLE_TAKES_ARGUMENT)) != 0;
    if (!verdict->name)
        verdict->name = rule->name;
    if (rule->roles & ROLE_TAKES_ARGUMENT)
        verdict->takers |= 1U << index;
    if (rule->roles & ROLE_IDLES) {
        verdict->idles = true;
        verdict->name = rule->name ?: trace_function(trace, index);
    }
}

static struct verdict read_run(const struct process *process, const struct trace *trace)
{
    struct verdict verdict = {0};
    size_t reach = MAX_FRAMES_TO_RUN;

    for (size_t i = 0; i < MIN(trace->depth, reach) && !trace_is_signal(trace, i); i++) {
        const struct frame_rule *rule = frame_rule_at(process, trace, i);

        if (rule && !rule->of && rule->roles & ROLE_LOCK_CODE)
            verdict.end = i + 1;
        if (!rule || !rule->of)
            continue;
        if (verdict.of && verdict.of != &ruled_kinds[rule->of])
            break;
        add_to_run(&verdict, rule, trace, i);
        reach = MIN(verdict.end + MAX_GAP + 1, MAX_RUN_END);
    }
    return verdict;
}

/* A user's --idle-frame beats the table, while the table knows more of a lock than --lock-frame. */
static struct verdict judge(const struct look *look, const struct process *process,
                            const struct trace *trace)
{
    struct verdict verdict = read_run(process, trace);
    struct pattern_match match;

    if (!frame_patterns_match(look->patterns, trace, &match))
        return verdict;
    if (match.is_idle)
        return (struct verdict){&users_idle, .idles = true, .name = match.function};
    if (verdict.takes && !verdict.idles)
        return verdict;
    return (struct verdict){&users_lock, .takes = true, .name = match.function};
}

/* What is known of a sleep, with its holders, is not given up for a rule that says less. */
static bool overrules(const struct verdict *verdict, const struct wait_type *sleep)
{
    if (!verdict->takes && !verdict->idles)
        return false;
    if (!sleep)
        return verdict->of->needs_no_futex;
    if (sleep->class == WAIT_IDLE || bare_lock_is_guess(sleep))
        return true;
    return sleep->class != WAIT_DEPENDENCY && verdict->of->wraps_lock;
}

/* Whether the totals of the sleep's futex word can stand for the wait. */
static bool goes_by_word(const struct verdict *verdict, const struct wait_type *sleep)
{
    if (!sleep)
        return false;
    return verdict->idles ? sleep->class == WAIT_IDLE : verdict->of->owns_word;
}

static void revise_futex(const struct look *look, struct process *process,
                         const struct trace *trace, struct wait_object *object)
{
    struct verdict verdict = judge(look, process, trace);

    if (!overrules(&verdict, &object->kind->type) || !goes_by_word(&verdict, &object->kind->type))
        return;
    if (verdict.idles)
        *object = (struct wait_object){&idle, 0, verdict.name};
    else if (verdict.name)
        *object = (struct wait_object){&verdict.of->kind, 0, verdict.name};
    else
        object->kind = &verdict.of->kind;
}

/* The nearest function that has a name, past the lock's own. */
static name_t name_caller(const struct trace *trace, const struct verdict *verdict)
{
    for (size_t i = verdict->end; i < trace->depth; i++) {
        if (*trace_function(trace, i))
            return name_new(trace_function(trace, i));
    }
    return name_new("(unknown)");
}

/* `address` is that of what the thread sleeps on, or 0. */
static struct sampled_wait describe(const struct verdict *verdict, struct sampled_thread *thread,
                                    const struct trace *trace, uint64_t address)
{
    struct process *process = thread->process;

    if (verdict->idles)
        return (struct sampled_wait){&idle, 0, name_new(verdict->name), verdict->name};

    const struct ruled_kind *of = verdict->of;
    struct sampled_wait wait = {.kind = &of->kind, .sampled_as = of->kind.type.name};

    /* Nothing tells a lock on the heap from a waiter's own record there, but a variable is one. */
    if (of == &users_lock && address && (wait.name = process_name_at(process, address)))
        wait.address = address;
    else
        wait.address = arguments_find_first(process, &thread->stack, trace, verdict->takers);
    if (wait.address && !wait.name)
        wait.name = of->name_at ? of->name_at(process, wait.address)
                                : process_name_at(process, wait.address);
    if (!wait.address && !wait.name)
        wait.name = name_new(verdict->name) ?: name_caller(trace, verdict);
    return wait;
}

static bool revise_sample(const struct look *look, struct sampled_thread *thread,
                          const struct futex_call *call, const struct trace *trace, bool is_sampled,
                          struct sampled_wait *wait)
{
    struct verdict verdict = judge(look, thread->process, trace);
    struct wait_object sleep = {0};

    if (is_sampled)
        sleep = (struct wait_object){wait->kind, wait->address, NULL};
    else if (call && (verdict.takes || verdict.idles))
        sleep = families_identify_sleep(look, thread->process, call, trace);

    const struct wait_type *type = sleep.kind ? &sleep.kind->type : NULL;

    if (!overrules(&verdict, type) || (!is_sampled && goes_by_word(&verdict, type)))
        return is_sampled;
    if (is_sampled)
        name_unref(wait->name);
    *wait = describe(&verdict, thread, trace, sleep.address);
    return true;
}

/* Unwinding every thread that sleeps in a system call would cost too much on a host. */
static bool may_have_rule(const struct look *look, struct thread *thread)
{
    const struct wait_type *sleep = thread->actor.wait.type;

    if (thread->state.syscall == SYS_futex)
        return sleep;
    if (thread->state.syscall == NO_SYSCALL ||
        (look->samples_sleeps && look_time_waited(look, thread) < look->min_wait_ns))
        return false;
    return look->patterns || (sleep && sleep->class == WAIT_LOCK) ||
           frame_rules_go_beyond_futexes(thread->process);
}

static void replace_wait(struct look *look, struct thread *thread, struct sampled_wait *ruled)
{
    struct wait *wait = &thread->actor.wait;
    uint64_t scope = (uint64_t)process_key(thread->process->id);
    const char *role = wait->role;
    bool was_timed = wait->timed;

    /* Locks without an address differ by their names. */
    if (!ruled->address)
        scope ^= (uint64_t)g_str_hash(ruled->name) << 32;
    wait_begin(wait, &ruled->kind->type, scope, ruled->address);
    wait->name = ruled->name;
    wait->role = role;
    wait->timed = was_timed;
    wait->waited_ns = look_time_waited(look, thread);
    if (thread->state.syscall == SYS_futex || look->samples_sleeps)
        wait->sampled_as = wait->type->class == WAIT_LOCK ? wait->type->name : wait->name;
    else
        wait->measured_by_looks = wait->type->class == WAIT_LOCK;
    if (ruled->kind == &idle)
        write_idle_text(look, thread);
    else
        wait_write_text(wait, thread->actor.tid, NULL);
}

static void revise_wait(struct look *look, struct thread *thread)
{
    struct wait *wait = &thread->actor.wait;
    struct sampled_thread sleeper = {.process = thread->process};
    struct sampled_wait ruled;
    bool is_futex = thread->state.syscall == SYS_futex;

    if (!may_have_rule(look, thread) || !look_trace(thread))
        return;
    if (look->patterns)
        families_annotate(look, thread, thread->trace);

    struct verdict verdict = judge(look, thread->process, thread->trace);

    if (!overrules(&verdict, wait->type) ||
        (is_futex && !wait->sampled_as && goes_by_word(&verdict, wait->type)))
        return;
    stack_copy_of_sleeper(&sleeper.stack, thread->process, &thread->state.registers);
    ruled = describe(&verdict, &sleeper, thread->trace, is_futex ? wait->address : 0);
    stack_copy_clear(&sleeper.stack);
    replace_wait(look, thread, &ruled);
}

/* Short stacks begin past a lock's own code. */
static void mark_wrappers(const struct process *process, struct trace *trace)
{
    struct verdict verdict = read_run(process, trace);

    trace->wrappers = verdict.idles ? 0 : verdict.end;
}

static void annotate(const struct thread *thread, struct trace *trace)
{
    mark_wrappers(thread->process, trace);
}

static void annotate_sample(struct sampled_thread *thread, struct trace *trace)
{
    mark_wrappers(thread->process, trace);
}

const struct wait_family ruled_family = {
    .revise_futex = revise_futex,
    .revise_sample = revise_sample,
    .revise_wait = revise_wait,
    .annotate = annotate,
    .annotate_sample = annotate_sample,
};
