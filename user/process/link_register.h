/* Finds the caller of a leaf function where the source could not read the link register. */
#pragma once

#include "process/frame_pointer.h"

struct recovered_link {
    uint64_t return_address; /* 0 unless there is good evidence */
    bool is_one_of_several;  /* the caller has other calls that would do as well */
};

/* `leaf` has a site, whose rule leaves the return address in the register. */
struct recovered_link link_register_recover(const struct unanchored_frame *leaf,
                                            unwind_trial *trial);
