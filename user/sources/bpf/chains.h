/* The recipes by which the kernel adds an interpreter's frames to samples. */
#pragma once

#include "frame_chain.h"
#include "sources/bpf/capture.h"

void chains_set_recipe(struct capture *capture, struct process_id process,
                       const struct chain_recipe *recipe);
