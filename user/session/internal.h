/* For the files of this folder only. */
#pragma once

#include "analysis/profile.h"
#include "analysis/tracker.h"
#include "collectors/calls.h"
#include "collectors/holds.h"
#include "collectors/orders.h"
#include "collectors/probes.h"
#include "session/launch.h"
#include "session/runtimes.h"
#include "session/session.h"
#include "session/signals.h"
#include "waits/look.h"

#define PATIENCE_NS   (50 * NS_PER_MS)
#define RING_SLICE_NS (50 * NS_PER_MS)

struct session {
    const struct settings *settings;
    GPtrArray *notes;
    struct signals signals;
    struct launch launch;

    struct capture *capture;
    struct process_table processes;
    struct probes *probes;
    struct look look;
    struct tracker *tracker;
    struct profile *profile;
    struct holds *holds;
    struct orders *orders;
    struct safepoints *safepoints;
    struct task_watch *tasks;
    GHashTable *calls;        /* see calls.h */
    GHashTable *looked_waits; /* by tid: the open waits that looks measure */
    GHashTable *departed;     /* by pid: processes that the profile mentions and the table lacks */

    uint64_t started_ns;
    uint64_t next_look_ns;
    uint64_t look_cost_ns;
    unsigned looks;
    GError *look_error;        /* why the last look failed; NULL if it did not */
    uint64_t failing_since_ns; /* when the first of the failures in a row came */
    uint64_t cgroup_id;        /* what the path of --cgroup last led to */
    uint64_t tidied_ns;
    uint64_t repaired_losses; /* of process records */
    uint32_t threads;
    struct stop_request stop; /* the signal that ended the run, if one did */
    bool is_out_of_time;      /* -d ended the run */
    bool over;

    /* The window that the next report covers, and how things stood when it opened. */
    uint64_t window_ns;
    uint64_t window_cpu_ns;
    uint64_t window_losses[KERNEL_LOSS_KINDS];
    uint64_t lost[LOSS_KINDS];
};

/* target.c */
bool target_check(const struct settings *settings, struct capture_settings *capture,
                  GError **error);
/* Keeps --cgroup on whichever cgroup has its path now. */
void target_follow_cgroup(struct session *session);
/* "server (pid 41)". The caller frees it. */
char *target_describe(const struct settings *settings, int command_pid);

/* records.c */
record_handler records_take;
/* Puts uprobes on whatever is new in the table. */
void records_probe_processes(struct session *session, bool were_running);

/* looks.c */
void looks_take_and_plan(struct session *session);
/* Whether looks have failed for so long that there is no use in going on. */
bool looks_are_hopeless(const struct session *session);

/* ending.c */
/* Takes in the signals and the COMMAND's exit, and returns whether the run is over. */
bool ending_is_due(struct session *session);
uint64_t ending_deadline(const struct session *session);
/* Ends whatever is left of the COMMAND and its descendants, and says so. */
void ending_stop_command(struct session *session);

/* contention.c: from samples, kernel totals and looks to the profile. */
void contention_init(struct session *session);
void contention_take_sample(struct session *session, const struct sample_record *sample);
/* The caller owns the stack. */
const struct stack *contention_stack_of(struct session *session,
                                        const struct sample_record *sample);
/* Adds a wait that is not on a futex to the timeline, and to `word` if any. Takes `name`. */
void contention_add_wait(struct session *session, struct word *word,
                         const struct sample_record *sample, const char *type, name_t name);
/* After each look. `interval_ns` is the time since the one before. */
void contention_follow_look(struct session *session, uint64_t interval_ns);
/* Moves the totals of ended processes out of the kernel, and of others if room is short. */
void contention_settle(struct session *session, uint64_t ended_before_ns);
/* For a report: first the totals, then, after a look, the waits that it found open. */
void contention_read_totals(struct session *session, uint64_t at_ns);
void contention_read_open_waits(struct session *session, uint64_t at_ns);

/* blind_spots.c: notes what the last look could not judge, in a report that has its findings. */
void blind_spots_note(const struct look *look, struct report *report);

/* portrait.c */
struct portraitist portraitist_of(struct session *session);

/* reporting.c */
void reporting_init(struct session *session);
void reporting_open_window(struct session *session, uint64_t at_ns);
/* Keeps what a report says of a process that is about to leave the table. */
void reporting_remember(struct session *session, const struct process *process);
void reporting_locate(struct finding *finding, void *session);
struct report *reporting_make(struct session *session, uint64_t at_ns, bool reset);
