/* For the files of this folder only. */
#pragma once

#include "session/dispatch.h"
#include "session/hangs.h"
#include "session/launch.h"
#include "session/session.h"
#include "session/signals.h"
#include "snapshot/snapshot.h"

#define RING_SLICE_NS (50 * NS_PER_MS)

/* How the looks have gone. */
struct looks {
    unsigned count;
    uint64_t cost_ns;          /* of the last look */
    uint32_t threads;          /* at the last look that saw any */
    GError *error;             /* why the last look failed; NULL if it did not */
    uint64_t failing_since_ns; /* when the first of the failures in a row came */
    uint64_t repaired_losses;  /* of process records */
    bool lagged;               /* the last look left older records in the ring */
    bool are_enough;           /* --once has its answer */
};

/* A recent snapshot of a COMMAND. */
struct standby {
    struct report *report; /* NULL before the first */
    uint64_t taken_ns;
    uint64_t next_ns;   /* 0 if none is wanted */
    uint64_t cost_ns;   /* of the last */
    guint living;       /* how many of its processes the last look had */
    uint64_t bereft_ns; /* when that number last fell */
};

struct session {
    struct run run;
    struct source *source;
    char *bpf_obstacle; /* why the source is /proc, unless the user chose that */
    struct dispatch *dispatch;
    struct looks looks;
    struct hangs *hangs; /* NULL if none are looked for */
    struct standby standby;
    struct signals signals;
    struct launch launch;
    uint64_t cgroup_id; /* what the path of --cgroup last led to */
    uint64_t settled_ns;
    uint64_t window_ns; /* when the next report's window opened */
    uint64_t window_cpu_ns;
    struct stop_request stop;   /* the signal that ended the run, if one did */
    uint64_t stopped_ns;        /* when the run was seen to be over */
    bool command_was_all_stuck; /* none of its threads was free to call exit() */
    bool is_out_of_time;        /* -d or --timeout ended the run */
};

/* source.c */
/* Sets `source` and, if that is the BPF source, the run's `capture`. */
bool source_open(struct session *session, GError **error);
bool source_find_targets(struct session *session, GError **error);
/* Says what the source cannot show, if it is not the BPF source. */
void source_note_limits(const struct session *session, struct report *report);
void source_close(struct session *session);

/* session.c */
/* Each mapped file of each target takes a descriptor. */
void session_allow_more_files(void);
/* As session_add_snapshot(), with what movers_watch() has found, or NULL. */
void session_add_snapshot_after(struct session *session, const struct movers *movers,
                                struct report *report);

/* target.c */
/* Sets `cgroup_id` too. */
bool target_check(struct session *session, GError **error);
/* Keeps --cgroup on whichever cgroup has its path now. */
void target_follow_cgroup(struct session *session);
/* For --once: notes what has exited since target_check(), as the verdict cannot cover it. */
void target_note_exits(const struct session *session, struct report *report);
/* "server (pid 41)". The caller frees it. */
char *target_describe(const struct settings *settings, int command_pid);

/* looks.c */
void looks_take_and_plan(struct session *session);
/* Whether looks have failed for so long that there is no use in going on. */
bool looks_are_hopeless(const struct session *session);

/* escapes.c. Watches how suspects end. It comes before their alarm, which may get them killed. */
void escapes_prepare(struct source *source, const GPtrArray *actors);
/* Has the tracker take back the findings whose actors went on by themselves. */
void escapes_review(struct session *session);

/* standby.c */
void standby_follow(struct session *session, snapshot_taker *take_snapshot);
/* Puts the snapshot on standby in place of the report's, if a signal has ended its processes. */
void standby_stand_in(struct session *session, struct report *report);

/* ending.c */
/* Takes in the signals and the COMMAND's exit, and returns whether the run is over. */
bool ending_is_due(struct session *session);
uint64_t ending_deadline(const struct session *session);
/* Ends whatever is left of the COMMAND and its descendants, and says so. */
void ending_stop_command(struct session *session);
