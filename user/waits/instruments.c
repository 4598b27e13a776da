#include "waits/instrument.h"

#include "waits/cuda.h"
#include "waits/deep.h"
#include "waits/julia.h"
#include "waits/safepoint.h"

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
