#include "process/stack_copy.h"

void stack_copy_of_sleeper(struct stack_copy *copy, const struct process *process,
                           const struct registers *registers)
{
    *copy = (struct stack_copy){.registers = *registers, .live = process};
}

void stack_copy_clear(struct stack_copy *copy)
{
    g_clear_pointer(&copy->buffer, g_free);
}

static bool read_part(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
    for (int i = 0; i < STACK_PARTS; i++) {
        uint64_t offset = address - copy->parts[i].start;

        if (offset < copy->parts[i].bytes && copy->parts[i].bytes - offset >= sizeof *word) {
            memcpy(word, copy->parts[i].data + offset, sizeof *word);
            return true;
        }
    }
    return false;
}

bool stack_copy_read(struct stack_copy *copy, uint64_t address, uint64_t *word)
{
    uint64_t page = address & -PAGE_BYTES;

    if (read_part(copy, address, word))
        return true;
    if (!copy->live)
        return false;
    copy->parts[0].data = copy->buffer = copy->buffer ?: g_malloc(PAGE_BYTES);
    copy->parts[0].start = page;
    copy->parts[0].bytes =
        process_read(copy->live, page, copy->buffer, PAGE_BYTES) ? PAGE_BYTES : 0;
    return read_part(copy, address, word);
}
