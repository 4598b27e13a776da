/* The entry points of libcuda and libcufft that block or take a lock, known by their exports. */
#pragma once

#include "waits/runtime.h"

/* A function is a number. Each variant, such as cuMemcpyDtoH_v2_ptds, has its own. */
#define CUDA_NO_FUNCTION (-1)

/* functions.c */
int cuda_function_named(const char *name);
/* The functions below take only a number for which this holds. */
bool cuda_function_exists(uint64_t function);
/* The caller owns it. */
name_t cuda_function_name(int function);
enum probe_account cuda_function_account(int function);
/* Whether it returns only when the GPU has got to some point. */
bool cuda_function_blocks(int function);

/* probes.c */
extern const struct instrument *const cuda_instruments[];

/* Whether it exports any of the functions, whatever the file is called. */
bool cuda_is_library(struct image *image);

/* cuda.c */
extern const struct runtime cuda_runtime;
