/* A reading of a process's goroutines. They run meanwhile, so it is not of one moment. */
#pragma once

#include "runtimes/go/go.h"
#include "runtimes/go/goroutine.h"

struct goroutines {
    GArray *all; /* of struct goroutine: the living ones, the main one first */
    struct go_paths *paths;
};

/*
 * A visitor sees each goroutine that has a path, with its index and the stack that it was read
 * from.
 */
struct goroutine_visitor {
    void (*visit)(void *context, guint index, const struct goroutine *goroutine,
                  struct stack_copy *copy);
    void *context;
};

/* `visitor` may be NULL. */
struct goroutines *goroutines_read(const struct go *go, const struct goroutine_visitor *visitor);
/* Reads only the goroutines at these addresses, and leaves out those that have ended. */
struct goroutines *goroutines_read_some(const struct go *go, const uint64_t *addresses,
                                        size_t count);
void goroutines_destroy(struct goroutines *goroutines);
/* Reads again whether the goroutine has not run since it was read. */
bool goroutine_has_slept_on(const struct go *go, const struct goroutine *goroutine);

typedef struct goroutines Goroutines;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Goroutines, goroutines_destroy)
