/* The entry points of libcuda and libcufft that block or take a lock, known by their exports. */
#pragma once

#include "process/instrument.h"
#include "waits/family.h"

/* A function is a number. Each variant, such as cuMemcpyDtoH_v2_ptds, has its own. */
#define CUDA_NO_FUNCTION (-1)

/* cuda_functions.c */
int cuda_function_named(const char *name);
/* The functions below take only a number for which this holds. */
bool cuda_function_exists(uint64_t function);
/* The caller owns it. */
name_t cuda_function_name(int function);
enum probe_account cuda_function_account(int function);
/* Whether it returns only when the GPU has got to some point. */
bool cuda_function_blocks(int function);

/* cuda_probes.c */
extern const struct instrument cuda_synchronize_instrument;
extern const struct instrument cuda_memory_instrument;
extern const struct instrument cuda_launch_instrument;
extern const struct instrument cuda_setup_instrument;

/* Whether it exports any of the functions, whatever the file is called. */
bool cuda_is_library(struct image *image);

/* cuda.c */
extern const struct wait_type cuda_call_type;

/* Whether the kernel's record is of an open call, and its numbers are in range. */
bool cuda_call_is_open(const struct open_call *call);
/* Whether the stack shows that the call is still under way. */
bool cuda_trace_has_call(const struct trace *trace, const struct open_call *call);
