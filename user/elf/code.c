#include "elf/code.h"

#include "elf/image_internal.h"

static struct decoder *decoder_of(struct image *image)
{
    if (!image->cache->decoder)
        image->cache->decoder = decoder_create();
    return image->cache->decoder;
}

static struct code_window window_at(struct image *image, uint64_t address)
{
    struct code_window code = {.address = address};

    code.count = image_read(image, address, code.bytes, sizeof code.bytes);
    return code;
}

bool code_decode(struct image *image, uint64_t address, struct instruction *instruction)
{
    struct code_window code = window_at(image, address);

    return decoder_read(decoder_of(image), &code, instruction);
}

static bool call_ends_at(struct image *image, uint64_t end, int length, struct instruction *call)
{
    return code_decode(image, end - length, call) && call->flow == FLOW_CALL && call->next == end;
}

bool code_call_before(struct image *image, uint64_t return_address, struct instruction *call)
{
    for (const int *length = arch.direct_call_lengths; *length; length++) {
        if (call_ends_at(image, return_address, *length, call) && (call->target || call->slot))
            return true;
    }
    return false;
}

bool code_follows_call(struct image *image, uint64_t address)
{
    struct instruction call;

    for (const int *length = arch.call_lengths; *length; length++) {
        if (call_ends_at(image, address, *length, &call))
            return true;
    }
    return false;
}

/* Cached, since every sample crosses the same few stubs. */
uint64_t code_stub_slot(struct image *image, uint64_t address)
{
    void *slot;

    if (!image->stubs)
        image->stubs = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_lookup_extended(image->stubs, (void *)address, NULL, &slot)) {
        struct code_window code = window_at(image, address);

        slot = (void *)decoder_stub_slot(decoder_of(image), &code);
        g_hash_table_insert(image->stubs, (void *)address, slot);
    }
    return (uint64_t)slot;
}

bool code_is_signal_return(struct image *image, uint64_t address)
{
    struct code_window code = window_at(image, address);

    return decoder_is_signal_return(&code);
}
