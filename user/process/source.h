/* From an address to source frames, through DWARF where there is any. */
#pragma once

#include "process/image.h"
#include "report/stack.h"

/* The frames at an address: inlined ones, then the function that has them. The caller owns it. */
const struct stack *image_source_frames(struct image *image, uint64_t address, bool with_lines);
/* Notes why the frames that were given so far may be incomplete, if they may. */
void image_note_gaps(const struct image *image);
