/* What every Julia object has in common, in each version that lockbpf knows. */
#pragma once

#include <linux/types.h>

/* The word before an object is its type's address, or a small tag, with four bits for the GC. */
#define JULIA_HEADER_BYTES 8
#define JULIA_SMALL_TAGS   (64 << 4)
#define JULIA_STRING_TAG   (10 << 4)

/* A type's first word leads to its TypeName, and that one's to a Symbol. Both texts end in NUL. */
#define JULIA_SYMBOL_TEXT 24
#define JULIA_STRING_TEXT 8

static inline __u64 julia_tag(__u64 header)
{
    return header & ~15ULL;
}
