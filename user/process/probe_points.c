#include "process/probe_points.h"

#include "probe_place.h"
#include "process/code.h"
#include "process/image_internal.h"

#define MAX_PROLOGUE_STEPS 32
#define MAX_FUNCTION_STEPS 20000

/* Whether a jump of the function lands between its start and `address`, which then runs twice. */
static bool is_reentered(struct image *image, const struct symbol *function, uint64_t address)
{
    struct instruction step;
    int steps = 0;

    for (uint64_t at = function->start; at - function->start < function->size; at = step.next) {
        if (steps++ == MAX_FUNCTION_STEPS || !code_decode(image, at, &step))
            return true;
        if (step.target > function->start && step.target <= address)
            return true;
    }
    return false;
}

uint64_t probe_point_of_entry(struct image *image, const struct symbol *function, int arguments,
                              uint32_t *pushed)
{
    uint32_t kept = code_argument_registers(arguments) | 1 << REGISTER_SP;
    struct instruction step = {.next = function->start};
    uint64_t moved = 0;

    *pushed = 0;
    for (int i = 0; i < MAX_PROLOGUE_STEPS && step.next - function->start < function->size &&
                    code_decode(image, step.next, &step);
         i++) {
        if (step.is_emulated && (i == 0 || !is_reentered(image, function, step.address))) {
            *pushed = (uint32_t)moved;
            return step.address;
        }
        if (step.effect == EFFECT_SET && step.written == REGISTER_SP && step.read == REGISTER_SP)
            moved -= (uint64_t)step.constant;
        else if (step.flow != FLOW_NEXT || step.may_block || step.writes & kept ||
                 (step.stores && arguments > 0))
            break;
        if (moved > MAX_PUSHED)
            break;
    }
    return function->start;
}

/* The unwind information is a second witness to where the function starts. */
static bool is_inside_instruction(struct image *image, uint64_t address)
{
    struct symbol function;

    if (!image_unwound_function_at(image, address, &function))
        return false;

    struct instruction step = {.next = function.start};

    for (int i = 0; step.next < address; i++) {
        if (i == MAX_FUNCTION_STEPS || !code_decode(image, step.next, &step))
            return false;
    }
    return step.next != address;
}

bool probe_point_is_sound(struct image *image, uint64_t file_offset)
{
    each_element (const GElf_Phdr, segment, image->segments) {
        if (segment->p_flags & PF_X && file_offset - segment->p_offset < segment->p_filesz)
            return !is_inside_instruction(image,
                                          file_offset - segment->p_offset + segment->p_vaddr);
    }
    return false;
}
