/* Decides which uprobes cost one process too much. */
#pragma once

#include "probes.h"
#include "util/base.h"

/* A share of the time that passes, however many threads the process has. */
#define BUDGET_PERCENT 2
/* What may be saved up, so that a program's start or a short burst loses no probes. */
#define BUDGET_SAVINGS_NS (100 * NS_PER_MS)

/* All zeros is a new budget. */
struct budget {
    uint64_t settled_ns;
    uint64_t drawn_ns; /* from the savings */
    struct {
        uint64_t spent_ns;  /* as of the last settlement */
        uint64_t recent_ns; /* since the savings were last whole */
        uint64_t closed_ns; /* 0 while it is open */
        uint64_t pause_ns;
    } accounts[PROBE_ACCOUNTS];
};

/*
 * When the savings are gone, closes the account that took most and returns it; else ACCOUNT_NONE.
 */
enum probe_account budget_settle(struct budget *budget, const struct probe_ledger *ledger,
                                 uint64_t now_ns);
bool budget_is_closed(const struct budget *budget, enum probe_account account);
/*
 * Opens a closed account again, if it has rested long enough that its overdrafts stay within the
 * share in the long run. Returns whether it did.
 */
bool budget_reopen(struct budget *budget, enum probe_account account, uint64_t now_ns);
