/* Findings that come from a language runtime's own state, and not from the graph of threads. */
#pragma once

#include "records/ring.h"
#include "util/base.h"

struct process;
struct session;

/*
 * safepoints.c: times each safepoint, and catches the late threads of a slow one.
 * Each *_follow_look() returns in how long another look would settle something, or UINT64_MAX.
 */
struct safepoints *safepoints_create(struct session *session);
void safepoints_destroy(struct safepoints *safepoints);
/* Has the kernel watch for late threads, once the process has a runtime that stops the world. */
void safepoints_follow_process(struct safepoints *safepoints, struct process *process);
/* Takes RECORD_SAFEPOINT and RECORD_SAFEPOINT_STACK. */
void safepoints_take_record(struct safepoints *safepoints, const struct record_header *header);
uint64_t safepoints_follow_look(struct safepoints *safepoints);
/* Brings the next look forward if need be. Returns how long records may wait to be drained. */
uint64_t safepoints_plan(struct safepoints *safepoints);
void safepoints_read_open_waits(struct safepoints *safepoints, uint64_t at_ns);

/* tasks.c: deadlocks and abandoned locks among Julia's tasks. */
struct task_watch *task_watch_create(struct session *session);
void task_watch_destroy(struct task_watch *watch);
uint64_t task_watch_follow_look(struct task_watch *watch);

/* runtime_errors.c. Takes RECORD_ERROR_STACK, and the RECORD_RUNTIME_ERROR that follows it. */
void runtime_errors_take_record(struct session *session, const struct record_header *record);
