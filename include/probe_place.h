/* What a uprobe's program must know of its instruction, when that is not the entry or the `ret`. */
#pragma once

#include <linux/types.h>

/* A condition is 0 for "always", or this bit and the low four bits of a conditional jump's opcode.
 */
#define CONDITION_GIVEN   0x10
#define CONDITION_NEGATED 0x01

#define MAX_PUSHED 0xffff

struct probe_place {
    __u16 pushed;            /* from the stack pointer to the return address */
    __u8 from_frame_pointer; /* `pushed` counts from there instead */
    __u8 condition;          /* the hit counts only if this holds */
};

/* `flags` is x86's register. It has no branches, which would multiply the verifier's work. */
static inline int condition_holds(__u32 condition, __u64 flags)
{
    __u32 carry = flags & 1;
    __u32 parity = flags >> 2 & 1;
    __u32 zero = flags >> 6 & 1;
    __u32 sign = flags >> 7 & 1;
    __u32 overflow = flags >> 11 & 1;
    __u32 less = sign ^ overflow;
    /* In the order of the opcodes: jo, jb, je, jbe, js, jp, jl, jle. */
    __u32 tests = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                  parity << 5 | less << 6 | (less | zero) << 7;

    return ((tests >> (condition >> 1 & 7) ^ condition) | ~condition / CONDITION_GIVEN) & 1;
}
