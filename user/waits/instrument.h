/* A set of uprobes that a family wants in whichever modules have its functions. */
#pragma once

#include "capture/uprobes.h"
#include "process/image.h"

struct instrument {
    const char *title;   /* for notes: "--deep" */
    const char *program; /* the BPF program's name */
    bool needs_deep;
    /*
     * Appends the struct uprobe that it wants in the image, most often none. They are attached in
     * this order. `frugal` is set on kernels where only about twenty are affordable.
     */
    void (*choose)(struct image *image, bool frugal, GArray *probes);
};

/* Ends with NULL. */
extern const struct instrument *const instruments[];

/* Appends a probe at one of the image's addresses, unless there is one there already. */
void instrument_add(GArray *probes, const struct image *image, uint64_t address, uint64_t cookie);
