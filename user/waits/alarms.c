/*
 * Only the kernel knows of an alarm(). But a program reaches the C library through slots that the
 * loader fills in at the first call. While every slot for a function that sets a timer still leads
 * back into its own module, nobody has called one. A module that was bound when it was loaded, as
 * with `-z now`, tells nothing, and so counts as having called all that it imports.
 */
#include "waits/alarms.h"

#include "elf/symbols.h"
#include "process/peek.h"

static const char *const timer_functions[] = {
    "alarm", "ualarm", "setitimer", "timer_settime", "lckpwdf", NULL,
};

static bool may_have_called(const struct process *process, const struct module *module)
{
    g_autoptr(GArray) slots = image_import_slots(module->image, timer_functions);

    each_element (const uint64_t, slot, slots) {
        const struct module *bound =
            process_code_at(process, peek_word(process, module->bias + *slot));

        if (!bound || bound->image != module->image)
            return true;
    }
    return !image_has_file(module->image);
}

static int modules_may_have_called(void *context)
{
    const struct process *process = context;
    bool has_shared_libc = false;

    each_element (const struct module, module, process->modules) {
        if (module->inode && may_have_called(process, module))
            return true;
        has_shared_libc |=
            image_libc(module->image) != LIBC_NONE && !image_is_static(module->image);
    }
    return !has_shared_libc;
}

bool alarms_may_be_set(struct look *look, const struct thread *thread)
{
    struct system *system = look->system;
    g_autofree char *question = g_strdup_printf("alarms %d", thread->actor.pid);

    return (system->has_timers && system->has_timers(system, thread->actor.pid)) ||
           look_remember(look, question, modules_may_have_called, thread->process);
}
