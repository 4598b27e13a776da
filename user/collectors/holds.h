/* What --deep adds to a report: where locks were taken, and how long they were held. */
#pragma once

#include "records/deep.h"
#include "report/report.h"
#include "waits/look.h"

/* "mutex", "rwlock" */
extern const char *const hold_type_names[HOLD_MODES];

/* Keeps the stack of a SAMPLE_ACQUISITION with its process. */
void sites_take_sample(struct process *process, const struct sample_record *sample);
/* NULL if its sample has not come. It lasts as long as the process. */
const struct stack *sites_stack(struct process *process, uint32_t site);

struct holds;

struct holds *holds_create(struct look *look);
void holds_destroy(struct holds *holds);
/* Takes the finished holds from the kernel. Call it before a process leaves the table. */
void holds_collect(struct holds *holds);
/* Holds that the latest look found open count up to `at_ns`, from `since_ns` at the earliest. */
void holds_report(struct holds *holds, uint64_t since_ns, uint64_t at_ns, bool reset,
                  struct report *report);
