/* From the kernel's totals of probed calls to a report's `calls`, and to the profile. */
#pragma once

#include "records/ring.h"
#include "report/report.h"

struct session;

/* What `session->calls` holds. */
GHashTable *calls_create(void);

void calls_take_sample(struct session *session, const struct sample_record *sample);
/* Moves the totals of ended processes out of the kernel. */
void calls_settle(struct session *session, uint64_t ended_before_ns);

/* For a report: first the totals, then, after a look, the calls that it found under way. */
void calls_read_totals(struct session *session);
void calls_read_open(struct session *session, uint64_t at_ns);
void calls_report(struct session *session, bool reset, struct report *report);
