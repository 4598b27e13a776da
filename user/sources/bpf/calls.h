/* Reads what the kernel counts of probed calls, and of the cost of their probes. */
#pragma once

#include "sources/bpf/capture.h"

/* Returns whether to remove the entry. Its process must have ended, as nothing more is counted. */
typedef bool call_visitor(const struct word_key *key, const struct call_stats *stats,
                          void *context);

void capture_read_calls(struct capture *capture, call_visitor *visit, void *context);

/* Hits are charged only to a process that has a ledger. Both return whether it has one now. */
bool capture_write_ledger(struct capture *capture, int pid, const struct probe_ledger *ledger);
bool capture_read_ledger(struct capture *capture, int pid, struct probe_ledger *ledger);
void capture_drop_ledger(struct capture *capture, int pid);
