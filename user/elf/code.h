/* Machine instructions, reduced to what unwinding and probing need. Only code.c knows x86-64. */
#pragma once

#include "elf/image.h"
#include "registers.h"

#define NO_REGISTER       (-1)
#define REGISTER_ARGUMENT REGISTER_DI /* a function's first */

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* may jump or go on */
    FLOW_RETURN,
    FLOW_TRAP,
};

enum effect {
    EFFECT_NONE,
    EFFECT_SET,     /* written = read + constant; without `read`, the constant alone */
    EFFECT_CLOBBER, /* written gets some other value */
    EFFECT_PUSH,
    EFFECT_POP,   /* into written */
    EFFECT_LEAVE, /* takes down a frame that has a frame pointer */
};

/* A move between a register and the word at a fixed distance from another. */
struct transfer {
    int base; /* NO_REGISTER if the instruction addresses no memory in that way */
    int64_t offset;
    int bytes;
    bool is_store;
    int moved; /* the register that is loaded or stored whole, or NO_REGISTER */
};

struct instruction {
    uint64_t address;
    uint64_t next;
    enum flow flow;
    uint64_t target; /* of a direct call or jump, else 0 */
    uint64_t slot;   /* where an indirect one reads its target, if that is fixed, else 0 */
    enum effect effect;
    int written; /* enum register_number, or NO_REGISTER */
    int read;
    int64_t constant;
    struct transfer transfer;
    int half_copied;   /* the register whose low half `written` gets, or NO_REGISTER */
    uint32_t writes;   /* a bit for each register that it changes, openly or not */
    uint8_t condition; /* on which a branch jumps, as in probe_place.h */
    bool clears;       /* `written` gets 0 */
    bool stores;       /* it may write to memory other than the stack */
    bool may_block;    /* a system call */
    bool is_emulated;  /* under a uprobe, the kernel need not single-step it */
};

bool code_decode(struct image *image, uint64_t address, struct instruction *instruction);
/* The call that a return address follows, if it has a `target` or a `slot`. */
bool code_call_before(struct image *image, uint64_t return_address, struct instruction *call);
/* Whether any call ends just before the address. */
bool code_follows_call(struct image *image, uint64_t address);
/* The slot that a stub of the procedure linkage table jumps through, or 0 if it is no stub. */
uint64_t code_stub_slot(struct image *image, uint64_t address);
/* Whether this is the code that a signal handler returns to. */
bool code_is_signal_return(struct image *image, uint64_t address);
/* Where the frame under such code keeps a register, from the stack pointer. */
int code_signal_frame_offset(enum register_number number);
/* Whether a function must give the register back as it got it. */
bool code_register_is_preserved(enum register_number number);
/* A bit for each register that carries one of a function's first arguments. */
uint32_t code_argument_registers(int count);
