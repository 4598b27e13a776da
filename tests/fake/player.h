/* A real thread that makes calls on request, and whose registers are recorded once it sleeps. */
#pragma once

#include "model/thread.h"

struct player;

/* Fills in the thread's ids. It lasts until the program ends. */
struct player *player_create(struct thread_state *state);
/* Returns once the call has begun. It may block only in futex(). */
void player_call(struct player *player, void *function, void *const arguments[2]);
/* Waits until it sleeps. If it has moved since the last time, fills in `state` and returns true. */
bool player_record(struct player *player, struct thread_state *state);
