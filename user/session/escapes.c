/*
 * Tells the tracker what has become of the actors of a deadlock or an abandoned lock, so that it
 * can take back a finding whose actors went on by themselves.
 *
 * That a thread has run is no proof: a signal, a debugger or its runtime may wake it inside the
 * wait. It has gone on once the call that waited is no longer on its stack, or it has called exit.
 */
#include <signal.h>
#include <sys/wait.h>

#include "look/detail.h"
#include "look/tasks.h"
#include "session/internal.h"

#define STOP_SIGNALS (SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGKILL))
/* One look may catch a process halfway through its death, or fail to list a runtime's tasks. */
#define SURE_ABSENCE_NS (500 * NS_PER_MS)

static bool are_all_stuck(const struct run *run, int pid)
{
    each_item (const struct thread, thread, look_threads_of(&run->look, pid)) {
        if (!tracker_is_stuck(run->tracker, thread->actor.tid))
            return false;
    }
    return true;
}

static void watch(void *self, const struct finding_thread *actor)
{
    struct session *session = self;
    struct run *run = &session->run;

    if (actor->pid == run->command.pid && look_threads_of(&run->look, actor->pid))
        session->command_was_all_stuck = are_all_stuck(run, actor->pid);
}

/* The innermost frame of the program's language, or else of its native code. NULL if none. */
static const struct frame *waiting_call_of(const struct stack *stack)
{
    for (size_t i = 0; stack && i < stack->depth; i++) {
        if (frame_is_of_language(&stack->frames[i]) && frame_is_own(&stack->frames[i], OWN_SURELY))
            return &stack->frames[i];
    }
    return stack && stack->depth > 0 ? stack_own_frame(stack, OWN_POSSIBLY) ?: stack->frames : NULL;
}

static bool may_be_inside(const struct stack *stack, const struct frame *call)
{
    for (size_t i = 0; stack && call && i < stack->depth; i++) {
        const struct frame *frame = &stack->frames[i];

        /* A native frame may gain its name and line from a download. */
        if (call->module ? frame->module == call->module && frame->offset == call->offset
                         : frame->function == call->function && frame->line == call->line)
            return true;
    }
    return !stack || !call || stack->truncated;
}

static bool has_left_wait(struct look *look, struct thread *thread,
                          const struct finding_thread *actor, uint64_t stuck_ns)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();

    if (thread->still_since_ns <= stuck_ns || thread->actor.suspension != SUSPENSION_NONE)
        return false;
    g_ptr_array_add(wanted, thread);
    detail_read(look, wanted);
    if (thread->actor.wait.type && thread->actor.wait.address == actor->waits_for.address &&
        strcmp(thread->actor.wait.type->name, actor->waits_for.type) == 0)
        return false;
    return !may_be_inside(thread->actor.detail.stack, waiting_call_of(actor->stack));
}

/* The tasks of a process that is stopped or frozen cannot have gone on. */
static bool task_still_waits(const struct look *look, const struct finding_thread *member)
{
    const struct task *task = tasks_find(look, member->id);

    if (task && task->actor.wait.address == member->waits_for.address)
        return true;
    each_item (const struct actor, thread, look_threads_of(look, member->pid)) {
        if (thread->suspension != SUSPENSION_NONE)
            return true;
    }
    return false;
}

/* A handler that exits with an error, as a test's alarm does, has killed its process too. */
static enum fate fate_by_exit(const struct thread_end *end, bool is_task)
{
    if (WIFSIGNALED(end->status) || (end->status != 0 && end->signals & ~SIGNAL_BIT(SIGCHLD)))
        return FATE_KILLED;
    return end->called_exit && !is_task ? FATE_WENT_ON : FATE_CUT_SHORT;
}

/*
 * For a process whose exit the source did not see. Its status is known if it is ours or a zombie.
 */
static enum fate fate_by_status(const struct session *session, int pid)
{
    const struct run *run = &session->run;

    if (pid == run->command.pid) {
        if (!run->command.has_ended)
            return FATE_OPEN;
        if (run->command.status != 0)
            return FATE_KILLED;
        return session->command_was_all_stuck ? FATE_WENT_ON : FATE_CUT_SHORT;
    }
    each_element (const struct thread_state, zombie, run->look.exited) {
        if (zombie->tid == pid && WIFSIGNALED(zombie->exit_status))
            return FATE_KILLED;
    }
    return FATE_UNKNOWN;
}

static enum fate find_fate(void *self, const struct finding_thread *actor, uint64_t stuck_ns)
{
    struct session *session = self;
    struct look *look = &session->run.look;
    struct source *source = look->source;
    struct thread *thread = look_thread_of(look, actor->id);
    bool is_absence_sure = look->now_ns - stuck_ns >= SURE_ABSENCE_NS;
    struct thread_end end = {0};

    if (source->read_end)
        end = source->read_end(source, actor->pid, actor->tid);
    if (end.signals & STOP_SIGNALS)
        return FATE_KILLED;
    if (end.has_exited)
        return fate_by_exit(&end, actor->task);
    if (actor->task && look_threads_of(look, actor->pid))
        return is_absence_sure && !task_still_waits(look, actor) ? FATE_WENT_ON : FATE_OPEN;
    if (thread)
        return has_left_wait(look, thread, actor, stuck_ns) ? FATE_WENT_ON : FATE_OPEN;
    if (look->system->status_of(look->system, actor->tid).is_alive) {
        look_invite(look, actor->pid);
        return FATE_OPEN;
    }
    if (look_threads_of(look, actor->pid))
        return is_absence_sure ? FATE_WENT_ON : FATE_OPEN;
    return fate_by_status(session, actor->pid);
}

void escapes_prepare(struct source *source, const GPtrArray *actors)
{
    each_item (const struct actor, actor, actors) {
        if (actor->is_suspect && source->watch_end)
            source->watch_end(source, actor->pid, actor->tid);
    }
}

void escapes_review(struct session *session)
{
    tracker_review(session->run.tracker, &(struct witness){watch, find_fate, session});
}
