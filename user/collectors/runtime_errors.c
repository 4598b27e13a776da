/* Relays a deadlock that the runtime has detected by itself. */
#include "collectors/collector.h"
#include "collectors/samples.h"
#include "process/peek.h"
#include "records/errors.h"
#include "runtimes/runtimes.h"

/* A process keeps each stack here until the error's own record comes. */
static char *stack_key(const struct record_header *record)
{
    return g_strdup_printf("error stack %u", record->tid);
}

/* A summary is one line. */
static name_t summarise(const struct error_record *record)
{
    g_autofree char *message = g_strndup(record->message, sizeof record->message);
    bool was_cut = strlen(message) >= sizeof record->message - 1;

    return name_printf("%s%s", g_strstrip(g_strdelimit(message, "\n", ' ')), was_cut ? "..." : "");
}

/* NULL if no runtime of the process sends such records. */
static const struct runtime_error *error_of(const struct process *process)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
        if ((*runtime)->error && peek_module(process, (*runtime)->error->library))
            return (*runtime)->error;
    }
    return NULL;
}

static void relay(struct run *run, const struct process *process, const struct error_record *record,
                  const struct stack *stack)
{
    const struct runtime_error *error = error_of(process);
    struct finding *finding = finding_create(FINDING_RUNTIME_ERROR);
    struct finding_thread *thread = finding_add_thread(finding->threads);

    finding->evidence = EVIDENCE_OBSERVED;
    finding_set_process(finding, process->id.pid, process->command, &process->place);
    finding->summary = summarise(record);
    finding->reason = name_new(error ? error->reason : NULL);
    finding->hint = name_new(error ? error->hint : NULL);
    thread->pid = finding->pid;
    thread->tid = record->header.tid;
    thread->name = name_printf("%.*s", (int)sizeof record->name, record->name);
    thread->doing = name_new("throwing the error");
    thread->stack = stack_ref(stack);

    g_autofree char *identity = g_strdup_printf("error %d %s", finding->pid, finding->summary);

    tracker_record(run->tracker, identity, finding, record->now_ns);
}

static bool take_record(void *self, const struct record_header *record)
{
    if (record->kind != RECORD_ERROR_STACK && record->kind != RECORD_RUNTIME_ERROR)
        return false;

    struct run *run = self;
    struct process *process = process_table_get(&run->look.processes, record->process, record->tid);
    g_autofree char *key = stack_key(record);

    if (record->kind == RECORD_ERROR_STACK) {
        g_datalist_set_data_full(&process->attachments, key,
                                 (void *)sample_stack(run, (const struct sample_record *)record),
                                 (GDestroyNotify)stack_unref);
        return true;
    }
    relay(run, process, (const struct error_record *)record,
          g_datalist_get_data(&process->attachments, key));
    g_datalist_remove_data(&process->attachments, key);
    return true;
}

const struct collector runtime_errors_collector = {
    .take_record = take_record,
};
