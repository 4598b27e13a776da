#include "process/instrument.h"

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
