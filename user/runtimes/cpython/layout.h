/*
 * The offsets that differ between versions, as each version's headers give them for 64-bit Linux.
 * Those inside an object count from the end of its header, which a free-threaded build lengthens.
 */
#pragma once

#include "process/peek.h"

struct cpython_layout {
    unsigned minor;
    uint16_t header; /* sizeof(PyObject). Its last word is the type */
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
        uint16_t cframe;           /* 3.10 to 3.12 */
        uint16_t frame;            /* 0 where the cframe has it */
        uint16_t join_lock;        /* a weak reference to what Thread.join() takes, up to 3.12 */
        uint16_t critical_section; /* from 3.13 */
        uint16_t attachment;       /* whether it runs, is outside or is stopped; if free-threaded */
    } thread;
    struct {
        uint16_t frame;
        uint16_t previous;
    } cframe;
    struct {
        uint16_t previous;
        uint16_t code;
        uint16_t instruction;
        uint16_t globals;
        uint16_t locals;
        uint16_t is_entry;    /* set on the first frame of each evaluation loop, in 3.11 */
        uint16_t owner;       /* tells the entry frame that each loop has, from 3.12 */
        uint16_t value_stack; /* these three up to 3.10 */
        uint16_t block_count;
        uint16_t blocks;
    } frame;
    struct {
        uint16_t name;
        uint16_t qualified_name;
        uint16_t file;
        uint16_t first_line;
        uint16_t lines;
        uint16_t names;
        uint16_t local_names;
        uint16_t instructions;  /* up to 3.10, a pointer to them as bytes */
        uint16_t handlers;      /* the exception table, from 3.11 */
        uint16_t thread_copies; /* of the instructions, in free-threaded 3.14 */
    } code;
    struct {
        uint16_t ascii;
        uint16_t other;
        uint8_t width_shift; /* in the state, where "compact" and "ASCII" follow its three bits */
    } string;
    uint16_t tuple_items;
    uint16_t shared_keys; /* in a class, from 3.11 */
    uint8_t with_opcode;  /* calls __enter__ or, from 3.14, loads it */
    bool is_free_threaded;
};

/* These offsets are the same in every version. */
#define CPYTHON_THREAD_PREVIOUS    0
#define CPYTHON_THREAD_NEXT        8
#define CPYTHON_THREAD_INTERPRETER 16

/* False if the version is unknown. */
bool cpython_layout_find(unsigned minor, bool is_free_threaded, struct cpython_layout *layout);
/*
 * From 3.13, _PyRuntime begins with a table of offsets. This takes from it those that move between
 * patch releases, and returns false if the others are not the layout's.
 */
bool cpython_layout_adjust(struct cpython_layout *layout, struct image *image, uint64_t runtime);
