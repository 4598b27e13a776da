/*
 * Blocked time: exact totals for each word that is waited on, shared out among sampled stacks.
 * A lock may have several words, and a report adds them up.
 */
#pragma once

#include "model/actor.h"
#include "records/ring.h"
#include "report/report.h"

struct profile;
struct word;

/* How well a word's lock is known. Better knowledge replaces worse. */
enum certainty {
    CERTAINTY_NONE,
    CERTAINTY_FROM_CALL,  /* from the futex arguments alone */
    CERTAINTY_FROM_STACK, /* from a waiter's frames */
};

struct lock_identity {
    const struct wait_type *type;
    uint64_t address;
    name_t name;
    name_t command;
    enum certainty certainty;
};

/* For tables whose keys begin with a struct word_key. */
guint word_key_hash(const void *data);
gboolean word_key_equal(const void *left, const void *right);

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

/* NULL if the profile is full. It lasts until the next report with `reset`. */
struct word *profile_word(struct profile *profile, const struct word_key *key);
/* A word is reported only once this is set. */
const struct lock_identity *word_identity(const struct word *word);
void word_identify(struct word *word, const struct lock_identity *identity);

/* `duration_ns` is that of the sampled wait, or 0 if it is not known. */
void profile_add_sample(struct profile *profile, struct word *word, enum sample_role role,
                        const struct stack *stack, uint64_t weight_ns, uint64_t duration_ns);
/* A holder as a look saw it. A lock that has any of these is blamed on them alone. */
void profile_add_seen_holder(struct profile *profile, struct word *word, const struct stack *stack,
                             uint64_t weight_ns);
/* Takes over the event's names. When there are too many events, the shortest go. */
void profile_add_event(struct profile *profile, const struct report_event *event);

/* Adds totals that nobody else keeps any more. No waker was blamed for `unblamed_ns` of them. */
void word_settle(struct word *word, const struct wait_totals *totals, uint64_t unblamed_ns);
void word_settle_wait(struct word *word, uint64_t duration_ns, bool blamed);

/* These two tell how things stand, for the next report only. The stacks may be NULL. */
void word_read_totals(struct word *word, const struct wait_totals *totals, uint64_t unblamed_ns);
void word_read_open_wait(struct word *word, uint64_t duration_ns, const struct stack *waiter,
                         const struct stack *holder);

/* Fills `locks`, `idle` and `events`, for the report's duration from `origin_ns`. */
void profile_report(struct profile *profile, uint64_t origin_ns, bool reset, struct report *report);
