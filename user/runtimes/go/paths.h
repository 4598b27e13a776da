/* Unwinds goroutines' stacks, and each distinct one only once. */
#pragma once

#include "runtimes/go/go.h"
#include "runtimes/go/goroutine.h"

struct go_paths *go_paths_create(const struct go *go);
void go_paths_destroy(struct go_paths *paths);
/*
 * The path of a goroutine that stands still, or NULL if its stack does not unwind. `copy` has that
 * stack. The path lasts as long as `paths`.
 */
const struct go_path *go_paths_find(struct go_paths *paths, const struct goroutine *goroutine,
                                    struct stack_copy *copy);

/*
 * Whether the trace ends in runtime.goexit, which seems to have called each goroutine's function.
 */
bool go_lacks_creator(const struct trace *trace);
/* Shows "created by main.serve" in place of that frame. False if the runtime was the creator. */
bool go_name_creator(struct process *process, struct trace *trace, uint64_t created_at);
