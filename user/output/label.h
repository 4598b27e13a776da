/* What things are called, the same in every output. Not escaped; the caller frees each result. */
#pragma once

#include "report/classes.h"

/* A lock's name, else its address, else its type. */
char *label_lock(name_t type, name_t name, uint64_t address);
/* "bank (pid 41)", or "bank (pid 41 on db-3)". Any part may be missing. */
char *label_process(name_t command, int pid, name_t host);
/* The same for a class's sum, but "locks in read_row" where it has neither name nor address. */
char *label_class(const struct report_lock *sum);
/* "3000 locks in read_row" or "stripes (64 locks)", and its process if the report has several. */
char *label_class_in(const struct report *report, const struct lock_class *class);
/* "2 locks", or "3010 locks in 2 classes". */
char *label_lock_count(const GPtrArray *classes);
/* What a report is about: its one process, or "bank and 3 more processes". */
char *label_target(const struct report *report);
/* "2027-01-02 10:36:05 UTC". */
char *label_time(uint64_t unix_ns);
/* A report's host or core, and its time: "From db-3, 2027-01-02 10:36:05 UTC, for 8.0 s". */
char *label_origin(const struct report *report);
/* What follows "waits for". */
char *label_awaited(const struct awaited *awaited);

/*
 * frame_label(), with a long name's template arguments and parameters cut to "<...>" and "(...)".
 */
char *label_function(const struct frame *frame);
/* "bank.c:17", else the module. Empty if the function's label says all that is known. */
char *label_place(const struct frame *frame);

/* The time of all of a report's `locks`, or of its `idle`. */
uint64_t total_wait(const GPtrArray *locks);
/* `part` as a percentage of `whole`, which may be 0. */
double percent_of(uint64_t part, uint64_t whole);
