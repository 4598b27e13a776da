/* Relays a deadlock that the runtime has detected by itself. */
#include "records/errors.h"
#include "session/internal.h"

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

static void relay(struct session *session, const struct process *process,
                  const struct error_record *record, const struct stack *stack)
{
    struct finding *finding = finding_create(FINDING_RUNTIME_ERROR);
    struct finding_thread *thread = finding_add_thread(finding->threads);

    finding->evidence = EVIDENCE_OBSERVED;
    finding->pid = thread->pid = process->id.pid;
    finding->command = name_ref(process->command);
    finding->summary = summarise(record);
    finding->reason = name_new("Julia threw a ConcurrencyViolationError with this message.");
    finding->hint = name_new("Julia gave up the wait instead of hanging. Even if the error was "
                             "caught, what was waited for has not happened.");
    thread->tid = record->header.tid;
    thread->name = name_printf("%.*s", (int)sizeof record->name, record->name);
    thread->doing = name_new("throwing the error");
    thread->stack = stack_ref(stack);

    g_autofree char *identity = g_strdup_printf("error %d %s", finding->pid, finding->summary);

    tracker_record(session->tracker, identity, finding, record->now_ns);
}

void runtime_errors_take_record(struct session *session, const struct record_header *record)
{
    struct process *process = process_table_get(&session->processes, record->process, record->tid);
    g_autofree char *key = stack_key(record);

    if (record->kind == RECORD_ERROR_STACK) {
        g_datalist_set_data_full(
            &process->attachments, key,
            (void *)contention_stack_of(session, (const struct sample_record *)record),
            (GDestroyNotify)stack_unref);
        return;
    }
    relay(session, process, (const struct error_record *)record,
          g_datalist_get_data(&process->attachments, key));
    g_datalist_remove_data(&process->attachments, key);
}
