/*
 * For tests/unit/test_waits_*.c, which need no main(). A case is one function. It is given a new
 * `fake`, and a process with the threads `a` and `b`.
 */
#pragma once

#include "../unit/unit.h"

#include "fake.h"

typedef void wait_case(struct fake *fake, struct fake_thread *a, struct fake_thread *b);

#define WAIT_CASE(name)                                                                            \
    static wait_case name;                                                                         \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        cases_add(#name, name);                                                                    \
    }                                                                                              \
    static void name(struct fake *fake, struct fake_thread *a G_GNUC_UNUSED,                       \
                     struct fake_thread *b G_GNUC_UNUSED)

void cases_add(const char *name, wait_case *function);

/*
 * Compares the findings that are active with a text such as "proven deadlock: a mutex b, b join a".
 * That lists each waiter, its type of wait and its holders, sorted by name. It leaves out the
 * threads that are only blocked behind those. "" is no finding.
 */
void expect_now(struct fake *fake, const char *findings);
/* The same, after long enough for any deadlock or stall to show. */
void expect(struct fake *fake, const char *findings);
void expect_note(const struct fake *fake, const char *words);
/* Some stack of some finding has this function. */
void expect_frame(struct fake *fake, const char *function);
