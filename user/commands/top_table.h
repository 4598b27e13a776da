/* The first page of `lockbpf top`: a table of classes, laid out for the terminal's width. */
#pragma once

#include "commands/top_view.h"
#include "output/pen.h"

void top_table_draw(const struct top_view *view, struct pen *pen, int width);
