#include "process/jump_buffer.h"

#include "process/peek.h"

/* On x86-64, glibc mixes the pointers with a secret that each thread keeps, and rotates them. */
#define THREAD_POINTER_GUARD 0x30
#define ROTATION             17

static const struct {
    enum register_number number;
    bool is_mangled;
} slots[] = {
    {REGISTER_BX, false},  {REGISTER_FP, true},   {REGISTER_R12, false}, {REGISTER_R13, false},
    {REGISTER_R14, false}, {REGISTER_R15, false}, {REGISTER_SP, true},   {REGISTER_PC, true},
};

bool jump_buffer_read(const struct process *process, uint64_t address, uint64_t thread_pointer,
                      struct registers *registers)
{
    uint64_t guard = peek_word(process, thread_pointer + THREAD_POINTER_GUARD);
    uint64_t words[G_N_ELEMENTS(slots)];

    if (!process_read(process, address, words, sizeof words))
        return false;
    *registers = (struct registers){0};
    for (size_t i = 0; i < G_N_ELEMENTS(slots); i++) {
        uint64_t plain = (words[i] >> ROTATION | words[i] << (64 - ROTATION)) ^ guard;

        registers->value[slots[i].number] = slots[i].is_mangled ? plain : words[i];
    }
    return process_code_at(process, registers->value[REGISTER_PC]);
}
