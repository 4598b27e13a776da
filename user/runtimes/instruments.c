#include "process/instrument.h"

#include "runtimes/cuda/cuda.h"
#include "runtimes/julia/julia.h"
#include "runtimes/safepoint.h"
#include "waits/deep.h"

const struct instrument *const instruments[] = {
    &deep_instrument,        &safepoint_instrument,
    &julia_throw_instrument, &cuda_synchronize_instrument,
    &cuda_memory_instrument, &cuda_launch_instrument,
    &cuda_setup_instrument,  NULL,
};

void instrument_add(GArray *probes, const struct image *image, uint64_t address, uint64_t cookie)
{
    struct uprobe probe = {.cookie = cookie};

    if (!image_file_offset(image, address, &probe.file_offset))
        return;
    each_element (const struct uprobe, known, probes) {
        if (known->file_offset == probe.file_offset)
            return;
    }
    g_array_append_val(probes, probe);
}
