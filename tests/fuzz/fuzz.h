/* What libFuzzer calls. A target fails by crashing, leaking, hanging or breaking an assertion. */
#pragma once

#include "util/base.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* What it provides: its usual mutations. Returns the new size. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
