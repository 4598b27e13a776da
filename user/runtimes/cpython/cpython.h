/* Reads CPython's interpreters, for the versions whose layouts are known. */
#pragma once

#include "process/peek.h"
#include "waits/runtime.h"

extern const struct runtime cpython_runtime;

/* The offsets that differ between versions, as CPython's internal headers give them on x86-64. */
struct cpython_layout {
    unsigned minor;
    struct {
        uint16_t gil; /* 0 where each interpreter points to its own */
        uint16_t interpreters;
    } runtime;
    struct {
        uint16_t next;
        uint16_t threads;
        uint16_t gil;
    } interpreter;
    struct {
        uint16_t thread_id;
        uint16_t cframe; /* 0 where entry frames have taken its place */
        uint16_t frame;  /* 0 where the cframe has it */
    } thread;
    struct {
        uint16_t frame;
        uint16_t previous;
    } cframe;
    struct {
        uint16_t previous;
        uint16_t code;
        uint16_t instruction;
        uint16_t is_entry; /* set on the first frame of each evaluation loop, in 3.11 */
        uint16_t owner;    /* tells the entry frame that each loop has, from 3.12 */
    } frame;
    struct {
        uint16_t name;
        uint16_t file;
        uint16_t first_line;
        uint16_t lines;
        uint16_t instructions; /* 0 where a frame counts instructions instead of pointing to them */
    } code;
    struct {
        uint16_t ascii;
        uint16_t other;
    } characters;
};

/* The same in every version. */
#define CPYTHON_THREAD_PREVIOUS 0
#define CPYTHON_THREAD_NEXT     8

#define CPYTHON_MAX_INTERPRETERS  64
#define CPYTHON_MAX_THREAD_STATES 4096

/* The interpreter that a process has loaded. */
struct cpython {
    const struct cpython_layout *layout; /* NULL if it is one that we cannot read */
    char version[48];                    /* "CPython 3.12" */
    const struct image *image;           /* only to compare with */
    uint64_t runtime;                    /* the address of _PyRuntime */
};

/* cpython.c */
/* NULL for a process without one. It lasts as long as the process. */
const struct cpython *cpython_of(struct process *process);

/* cpython_frames.c */
/*
 * An address on the C stack of whichever thread runs this PyThreadState's code, or 0 if it is
 * running none.
 */
uint64_t cpython_stack_anchor(const struct process *process, const struct cpython_layout *layout,
                              uint64_t thread_state);
/* Puts the thread's Python frames in the place of the evaluation loops that run them. */
void cpython_annotate(const struct thread *thread, struct trace *trace);
