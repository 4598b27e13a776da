/* The whole terminal, through ncurses, for `lockbpf top`. */
#pragma once

#include "commands/top_view.h"

struct screen;

/*
 * Reserves the terminal, and shows nothing yet. Until screen_close(), standard input is empty, and
 * what we or a COMMAND would write to the terminal is kept back.
 */
struct screen *screen_open(GError **error);
/* Takes over the display. Call it once the session handles signals, or ncurses would. */
bool screen_start(struct screen *screen, GError **error);
/* Restores the terminal, and prints what was kept back. */
void screen_close(struct screen *screen);

/* Readable when a key was pressed. */
int screen_input(const struct screen *screen);
/* The next key as top_view_press() takes it, or 0. A resize gives a key without a meaning. */
gunichar screen_key(struct screen *screen);
void screen_draw(struct screen *screen, struct top_view *view);
