/* Something that builds up over a run, and adds to its reports. */
#pragma once

#include "collectors/run.h"

#define NOT_DUE UINT64_MAX

/* Any member may be NULL. `self` is what `create` returned or, without one, the struct run. */
struct collector {
    void *(*create)(struct run *run);
    void (*destroy)(void *self);

    /* A COMMAND is being held before its exec. */
    void (*prepare_command)(void *self, int pid, const char *program);
    /* The process may have new modules. Unless it `was_running`, it has called none of them yet. */
    void (*follow_process)(void *self, struct process *process, bool was_running);
    /* Returns whether the record, which has been checked, was of its kind. */
    bool (*take_record)(void *self, const struct record_header *record);
    /* Returns in how long another look would settle something, or NOT_DUE. */
    uint64_t (*follow_look)(void *self, uint64_t interval_ns);
    /* At each step of the loop. Returns how long records may wait to be drained, or NOT_DUE. */
    uint64_t (*tick)(void *self);
    /*
     * The processes that ended before this time are about to leave the table. It is 0 if none did.
     */
    void (*settle)(void *self, uint64_t ended_before_ns);

    /* A report reads the kernel's totals, takes a look to find what is under way, and is made. */
    void (*read_totals)(void *self, uint64_t at_ns);
    void (*report)(void *self, const struct window *window, struct report *report);
};

extern const struct collector blocked_collector;
extern const struct collector calls_collector;
extern const struct collector contention_collector;
extern const struct collector estimates_collector;
extern const struct collector holds_collector;
extern const struct collector losses_collector;
extern const struct collector orders_collector;
extern const struct collector pacing_collector;
extern const struct collector past_collector;
extern const struct collector processes_collector;
extern const struct collector runtime_errors_collector;
extern const struct collector safepoints_collector;
extern const struct collector spinners_collector;
extern const struct collector task_contention_collector;
extern const struct collector teams_collector;
