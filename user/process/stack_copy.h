/* The registers and stack bytes that a stack is unwound from. The bytes may hold secrets. */
#pragma once

#include "process/process.h"

#define STACK_PARTS 2 /* the thread's stack, and the one that a signal took it from */

struct stack_copy {
    struct registers registers;
    struct {
        uint64_t start;
        uint64_t bytes;
        const char *data;
    } parts[STACK_PARTS];
    /* If set, whatever the parts lack is read from this process, whose thread must stand still. */
    const struct process *live;
    char *buffer;
};

void stack_copy_of_sleeper(struct stack_copy *copy, const struct process *process,
                           const struct registers *registers);
void stack_copy_clear(struct stack_copy *copy);

bool stack_copy_read(struct stack_copy *copy, uint64_t address, uint64_t *word);
