/* The process that runs errands, one at a time. Only errand.c needs more than helper_fork(). */
#pragma once

#include "util/errand_job.h"

/* fork(), but the child blocks every signal and keeps only these descriptors, in rising order. */
int helper_fork(const int *kept, size_t count);

struct helper;

enum helper_reply {
    HELPER_ANSWERED,
    HELPER_WORKING, /* or waiting for a processor */
    HELPER_BLOCKED,
    HELPER_GONE,
};

#define HELPER_SLICE_NS (5 * NS_PER_MS)

/* NULL if the system has no room for another. */
struct helper *helper_create(enum helper_form form);
/* Never waits for a helper that is blocked. */
void helper_destroy(struct helper *helper);

bool helper_send(struct helper *helper, const struct errand *errand);
/* Waits for up to a slice. An answer goes to the errand's buffer, to `result` and to errno. */
enum helper_reply helper_await(struct helper *helper, const struct errand *errand, ssize_t *result);
/* False while it is still closing the file that it had kept from the errand before. */
bool helper_has_begun(const struct helper *helper);
/* Whether it has answered, or died. */
bool helper_is_done(const struct helper *helper);

/* 0 for a thread, as is its processor time. */
int helper_pid(const struct helper *helper);
uint64_t helper_cpu_ns(const struct helper *helper);
