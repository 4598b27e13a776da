/* Loads, attaches and drains the BPF programs. Nothing outlives the process's descriptors. */
#pragma once

#include "model/settings.h"
#include "records/look.h"
#include "sources/source.h"

struct capture;

struct capture_settings {
    enum target_kind target;
    uint64_t cgroup_id;
    bool profiling;   /* otherwise only looks are possible, and nothing is attached */
    bool spares_idle; /* few idle waits are sampled */
    bool samples_preemptions;
    bool deep;
    bool has_budget; /* pace_set() may be called */
    enum source_choice source;
};

/* Gets each record of the ring buffer, whose bytes last until it returns. */
typedef void record_handler(const struct record_header *record, size_t bytes, void *context);

/*
 * What will measure waits on this kernel: turns SOURCE_AUTO into SOURCE_SCHED or SOURCE_FUTEX, and
 * fails for a SOURCE_SCHED that the kernel cannot give. It needs no privileges.
 */
bool capture_choose_source(enum source_choice *source, GError **error);

struct capture *capture_create(const struct capture_settings *settings, record_handler *handler,
                               void *context, GError **error);
void capture_destroy(struct capture *capture);

/* Finds the target's threads. For TARGET_TREES, these are `pids` and their descendants. */
bool capture_find_targets(struct capture *capture, const GArray *pids, GError **error);

/* For TARGET_CGROUP: from now on the target is the cgroup with this id. */
void capture_set_cgroup(struct capture *capture, uint64_t id);

/* The source of the target's threads and memory. It lasts as long as the capture. */
struct source *capture_source(struct capture *capture);

/* Whether waits are measured from the scheduler, which also sees the sleeps outside futexes. */
bool capture_uses_scheduler(const struct capture *capture);

/* Readable when records should be drained at once. */
int capture_fd(const struct capture *capture);
/* Hands over the waiting records, but stops at `deadline_ns`. Returns whether it got them all. */
bool capture_drain(struct capture *capture, uint64_t deadline_ns);
/* Renews the sample budgets. Call it at least every SAMPLER_PERIOD_NS. */
void capture_adapt(struct capture *capture);
/* Stops counting, for good, so that totals and open waits can be read as of one instant. */
void capture_freeze(struct capture *capture);

/* Returns whether to evict the word. Its present waiters keep their time, and cause no blame. */
typedef bool word_filter(const struct word_key *key, const struct word_stats *stats, void *context);
typedef void word_visitor(const struct word_key *key, const struct word_stats *stats, bool evicted,
                          void *context);

/* Visits every futex word. Those that `evict` chooses are removed, and start again from zero. */
void capture_read_words(struct capture *capture, word_filter *evict, word_visitor *visit,
                        void *context);
/* Returns whether the process has ended. */
typedef bool process_filter(struct process_id process, void *context);

/* The shared words that such processes were the home of get a new one at their next wait. */
void capture_forget_homes(struct capture *capture, process_filter *has_ended, void *context);
/* Whether the table of words is filling up. */
bool capture_words_lack_room(const struct capture *capture);

uint64_t capture_losses(const struct capture *capture, enum kernel_loss kind);
