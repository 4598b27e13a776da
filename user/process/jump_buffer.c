#include "process/jump_buffer.h"

#include "arch/arch.h"
#include "process/peek.h"

bool jump_buffer_read(const struct process *process, uint64_t address, uint64_t pthread,
                      struct registers *registers)
{
    uint64_t guard = peek_word(process, arch_pointer_guard_address(pthread));
    uint64_t words[MAX_JUMP_BUFFER_WORDS];

    if (!process_read(process, address, words, arch.jump_buffer_words * sizeof *words))
        return false;
    arch_decode_jump_buffer(words, guard, registers);
    return process_code_at(process, registers->value[REGISTER_PC]);
}
