/* The registers and stack bytes that a stack is unwound from. The bytes may hold secrets. */
#pragma once

#include "process/process.h"

struct stack_copy {
    struct registers registers;
    struct {
        uint64_t start;
        uint64_t bytes;
        const char *data;
    } parts[STACK_SEGMENTS];
    /* If set, whatever the parts lack is read from this process, whose thread must stand still. */
    const struct process *live;
    char *buffer;
};

/* Borrows the sample's bytes. */
void stack_copy_of_sample(struct stack_copy *copy, const struct sample_record *sample);
void stack_copy_of_sleeper(struct stack_copy *copy, const struct process *process,
                           const struct registers *registers);
/* Catches a thread on a processor, with a short-lived perf event. False if it did not run. */
bool stack_copy_of_runner(struct stack_copy *copy, int tid, int timeout_ms);
void stack_copy_clear(struct stack_copy *copy);

bool stack_copy_read(struct stack_copy *copy, uint64_t address, uint64_t *word);
