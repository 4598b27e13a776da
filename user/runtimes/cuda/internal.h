/* What the files of this folder share. */
#pragma once

#include "runtimes/cuda/cuda.h"

/* The stack of a running thread costs a sample, and may have to wait for a processor. */
#define MAX_SEARCHES_PER_LOOK 8

/* ---- functions.c ---- */

/* The sets in which the functions are probed. */
enum cuda_set {
    CUDA_SYNCHRONIZE,
    CUDA_MEMORY,
    CUDA_LAUNCH,
    CUDA_QUERY,
    CUDA_SETUP,
    CUDA_SETS
};

/* A function is a number. Each variant, such as cuMemcpyDtoH_v2_ptds, has its own. */
#define CUDA_NO_FUNCTION (-1)

int cuda_function_named(const char *name);
/* The functions below take only a number for which this holds. */
bool cuda_function_exists(uint64_t function);
/* The caller owns it. */
name_t cuda_function_name(int function);
int cuda_function_set(int function);
/* Whether it is meant to wait for the GPU. Any other call may have to, too. */
bool cuda_function_blocks(int function);

/* ---- exports.c ---- */

extern const struct code_reader cuda_code_reader;

/*
 * Returns a list of struct timed_function, in the table's order: of several names for one address,
 * use the first.
 */
const GArray *cuda_entry_points(struct image *image);
/* Whether it exports any of the functions, whatever the file is called. */
bool cuda_is_library(struct image *image);
bool cuda_has_frame(const struct trace *trace, size_t index);

#define CUDA_UNNAMED_CALL "a call into CUDA"

/*
 * The innermost listed entry point on the stack, or else any other, or else CUDA_UNNAMED_CALL if
 * the program has called the library in some way, or "". `trace` may be NULL.
 */
const char *cuda_call_in(const struct trace *trace);

/* ---- polling.c ---- */

/* Gives a wait to each thread that does nothing but ask whether the GPU is done. */
void cuda_explain_polling(struct look *look, const GPtrArray *threads);

/* ---- calls.c ---- */

extern const struct call_table cuda_calls;

/* 0 while the set's probes are off. */
uint64_t cuda_probes_on_since(const struct look *look, const struct process *process,
                              enum cuda_set set);
/* Since when every hit of the set's probes has been seen, or UINT64_MAX. */
uint64_t cuda_probed_since(const struct look *look, const struct thread *thread, enum cuda_set set);
/* The thread's stack, even if it is running, or NULL. */
const struct trace *cuda_stack_now(struct look *look, struct thread *thread);
/* Begins a wait for the GPU in the named call. Threads in the same call share a finding. */
void cuda_begin_wait(const GPtrArray *threads, struct thread *waiter, const char *call,
                     uint64_t since_ns);
