/* Thread states, and the Python frames that each is running. */
#pragma once

#include "runtimes/cpython/code.h"

struct cpython_frame {
    uint64_t address;
    struct cpython_code *code;
    uint64_t index; /* of its instruction */
    uint64_t globals;
    uint64_t self; /* its first local */
    /* Which evaluation loop runs it, from 0 for the innermost, and an address in the native frame
     * of that loop. 3.9 has no such address. */
    uint32_t loop;
    uint64_t anchor;
};

/*
 * Returns a list of uint64_t: the states that name the thread, as of its look. NULL if there are
 * none.
 */
const GArray *cpython_states_of(struct cpython *python, const struct thread *thread);
/* Whether any state names the thread now. */
bool cpython_has_state(const struct cpython *python, uint64_t pthread);
/* The state of the thread that started the interpreter, or forked it. */
uint64_t cpython_main_state(const struct cpython *python);
/* An address on the native stack of whichever thread runs the state's code; 0 if none does. */
uint64_t cpython_stack_anchor(const struct cpython *python, uint64_t state);
/* Whether the address is in the part of its stack that a sleeping thread is using. */
bool cpython_sleeps_below(const struct thread *thread, uint64_t address);

/*
 * Each gives an array of struct cpython_frame, innermost first, which the caller owns.
 * `is_whole`, which may be NULL, is set to whether none is missing.
 */
GArray *cpython_frames_of_state(struct cpython *python, uint64_t state, bool *is_whole);
GArray *cpython_frames_of_thread(struct cpython *python, const struct thread *thread);
GArray *cpython_frames_of_sample(struct cpython *python, struct sampled_thread *thread);

/* An empty array of them, and a way to append the frame at an address. False if it is none. */
GArray *cpython_frames_create(void);
bool cpython_frames_add(struct cpython *python, uint64_t address, GArray *frames);
/* The value of a local variable, or 0. `frame` may be NULL. */
uint64_t cpython_frame_local(const struct cpython *python, const struct cpython_frame *frame,
                             const char *name);

/* Whether a state's frames are this thread's own. A program may lend a state to another thread. */
bool cpython_runs_frames(const struct thread *thread, const GArray *frames);

/* For the threads of the main interpreter. */
bool cpython_chain_recipe(struct process *process, struct chain_recipe *recipe);

/* NULL past the end. */
static inline const struct cpython_frame *cpython_frame_at(const GArray *frames, guint index)
{
    return index < frames->len ? &g_array_index(frames, struct cpython_frame, index) : NULL;
}
