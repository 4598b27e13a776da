/* The objects in a container. Each function takes any address. */
#pragma once

#include "runtimes/cpython/cpython.h"

/*
 * Appends the elements of a list, a tuple or a set to an array of uint64_t. Returns false if it has
 * left some out, since there are over `most`.
 */
bool cpython_elements(const struct cpython *python, uint64_t container, guint most,
                      GArray *elements);
/* The length of a list, a tuple or a dictionary. */
uint64_t cpython_length(const struct cpython *python, uint64_t container);
/* How many elements have ever been taken from a collections.deque that is only appended to. */
uint64_t cpython_deque_removals(const struct cpython *python, uint64_t deque);
