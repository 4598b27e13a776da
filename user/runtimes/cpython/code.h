/* Code objects: what a frame runs. */
#pragma once

#include "runtimes/cpython/cpython.h"

enum code_origin {
    ORIGIN_PROGRAM,
    ORIGIN_LAUNCHER, /* the top level of a script in bin/, as pip writes them */
    ORIGIN_PACKAGE,
    ORIGIN_STANDARD,
};

/* A counted box. */
struct cpython_code {
    uint64_t address;
    name_t name;           /* "wait" */
    name_t qualified_name; /* "Event.wait", from 3.11 */
    name_t file;           /* its base name, or in a package "aiosqlite/core.py" */
    uint64_t roles;        /* of its frames */
    enum code_origin origin;
    name_t package; /* with ORIGIN_PACKAGE */
    uint32_t first_line;
    GByteArray *lines;
    uint64_t units; /* of two bytes, in its instructions; from 3.11 */
    uint64_t names; /* the tuples of the attributes and globals that it uses, and of its locals */
    uint64_t local_names;
    GPtrArray *locals; /* those names as text, once cpython_code_local() has read them */

    /* The address may come to be another code object's. */
    uint64_t identity[3];
    uint64_t checked_ns;
};

/* NULL if it cannot be read. One that has been read before outlives its process. */
struct cpython_code *cpython_code_ref(struct cpython *python, uint64_t address);
void cpython_code_unref(struct cpython_code *code);

/* Turns what a frame has for its instruction into an index. */
uint64_t cpython_code_index(const struct cpython *python, const struct cpython_code *code,
                            uint64_t position);
uint32_t cpython_code_line(const struct cpython *python, const struct cpython_code *code,
                           uint64_t index);
/* Whether it is that function of that file of the standard library. NULL is any function. */
bool cpython_code_is(const struct cpython_code *code, const char *file, const char *name);
/* Whether it uses an attribute or a global with this in its name. */
bool cpython_code_mentions(const struct cpython *python, const struct cpython_code *code,
                           const char *text);
/* The index of a local variable, or -1. */
int cpython_code_local(const struct cpython *python, struct cpython_code *code, const char *name);
/* Whether the instruction is the one by which a `with` statement calls __enter__. */
bool cpython_code_enters_with(const struct cpython *python, const struct cpython_code *code,
                              uint64_t index);
/*
 * Up to 3.10: whether `x.method()` comes shortly before the `await x` that the instruction is in.
 */
bool cpython_code_awaits_after(const struct cpython *python, const struct cpython_code *code,
                               uint64_t index, const char *method);
/* From 3.11: how much of the value stack the instruction's exception handler keeps, or 0. */
uint32_t cpython_code_kept_depth(const struct cpython *python, const struct cpython_code *code,
                                 uint64_t index);
