/* Hands each record of the ring buffer to the part that wants it. */
#include "collectors/record_check.h"
#include "session/internal.h"
#include "waits/deep.h"

static void probe_process(struct session *session, struct process *process, bool was_running)
{
    if (session->settings->deep && process->is_target &&
        process->probed_version != process->modules_version)
        deep_note_if_blind(process, session->notes);
    safepoints_follow_process(session->safepoints, process);
    probes_follow(session->probes, process, was_running);
}

static void take_process_record(struct session *session, const struct record_header *record)
{
    process_table_apply(&session->processes, record);

    struct process *process = process_table_find(&session->processes, record->process);

    if (process)
        probe_process(session, process, true);
    if (record->kind != RECORD_EXIT)
        return;
    probes_forget(session->probes, record->process.pid);
    /* Only a look can tell whether that was the last of the target. */
    if (!session->settings->cgroup && !session->settings->all)
        session->next_look_ns = MIN(session->next_look_ns, session->look.now_ns + PATIENCE_NS);
}

static void take_sample(struct session *session, const struct sample_record *sample)
{
    const struct record_header *header = &sample->header;

    if (sample->role == SAMPLE_ACQUISITION)
        sites_take_sample(process_table_get(&session->processes, header->process, header->tid),
                          sample);
    else if (sample->role == SAMPLE_CALL)
        calls_take_sample(session, sample);
    else
        contention_take_sample(session, sample);
}

void records_take(const struct record_header *record, size_t bytes, void *context)
{
    struct session *session = context;

    if (!record_is_sound(record, bytes)) {
        session->lost[LOSS_DAMAGED_RECORDS]++;
        return;
    }
    switch (record->kind) {
    case RECORD_SAMPLE:
        take_sample(session, (const struct sample_record *)record);
        break;
    case RECORD_LOCK_ORDER:
    case RECORD_ORDERS_RETRACTED:
        session->lost[LOSS_LOCK_ORDERS] += !orders_take_record(session->orders, record);
        break;
    case RECORD_SAFEPOINT:
    case RECORD_SAFEPOINT_STACK:
        safepoints_take_record(session->safepoints, record);
        break;
    case RECORD_RUNTIME_ERROR:
    case RECORD_ERROR_STACK:
        runtime_errors_take_record(session, record);
        break;
    default:
        take_process_record(session, record);
    }
}

void records_probe_processes(struct session *session, bool were_running)
{
    each_value (struct process, process, session->processes.processes)
        probe_process(session, process, were_running);
}
