/* The agent's findings: those that hold now, a bounded number that are over, and the log. */
#pragma once

#include "agent/metrics.h"
#include "agent/uploader.h"

struct journal;

/* Both must outlive it. `log` gets a JSON line when a finding begins, and one when it clears. */
struct journal *journal_create(struct metrics *metrics, struct uploader *log);
void journal_destroy(struct journal *journal);

/* Takes a finding that has begun or cleared. */
void journal_note(struct journal *journal, const struct finding *finding);
/* Takes the latest description of each active finding, whose threads may have changed. */
void journal_refresh(struct journal *journal, const struct report *window);
/* The document of /findings. */
void journal_write(GString *out, const struct journal *journal);
