#include "process/probe_points.h"

#include "process/code.h"
#include "process/image_internal.h"

#define MAX_PROLOGUE_STEPS 8
#define MAX_FUNCTION_STEPS 20000
#define MAX_JUMP_DEPTH     3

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
    int64_t moved = 0;

    *pushed = 0;
    for (int i = 0; i < MAX_PROLOGUE_STEPS && step.next - function->start < function->size &&
                    code_decode(image, step.next, &step);
         i++) {
        if (step.is_emulated && (i == 0 || !is_reentered(image, function, step.address))) {
            *pushed = (uint32_t)moved;
            return step.address;
        }
        if (step.effect == EFFECT_SET && step.written == REGISTER_SP && step.read == REGISTER_SP)
            moved -= step.constant;
        else if (step.flow != FLOW_NEXT || step.stores || step.writes & kept)
            break;
    }
    return function->start;
}

/* Where a jump through the global offset table leads if it stays in the image, or else 0. */
static uint64_t own_export_behind(struct image *image, const struct instruction *jump)
{
    struct import import;
    struct symbol export;

    return jump->slot && image_import_at(image, jump->slot, &import) && import.name &&
                   image_export(image, import.name, &export)
               ? export.start
               : 0;
}

/* Follows the flow rather than the bytes, so that a probe never lands in data or padding. */
static bool add_returns(struct image *image, const struct symbol *function, uint64_t from,
                        GHashTable *visited, GArray *addresses, int depth)
{
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint64_t));
    struct instruction step;
    struct symbol other;
    bool complete = true;

    g_array_append_val(pending, from);
    for (guint i = 0; i < pending->len; i++) {
        uint64_t at = g_array_index(pending, uint64_t, i);

        if (at - function->start >= function->size) {
            complete &= depth < MAX_JUMP_DEPTH && image_function_at(image, at, &other) &&
                        add_returns(image, &other, at, visited, addresses, depth + 1);
            continue;
        }
        if (!g_hash_table_add(visited, (void *)at))
            continue;
        if (g_hash_table_size(visited) > MAX_FUNCTION_STEPS || !code_decode(image, at, &step))
            return false;
        if (step.flow == FLOW_RETURN)
            g_array_append_val(addresses, at);

        /* Another image may take that export's place, so such a way out is not certainly covered.
         */
        uint64_t target = step.target ?: own_export_behind(image, &step);

        if (target && step.flow != FLOW_CALL)
            g_array_append_val(pending, target);
        complete &= step.flow != FLOW_JUMP || step.target;
        if (step.flow != FLOW_JUMP && step.flow != FLOW_RETURN && step.flow != FLOW_TRAP &&
            step.next - function->start < function->size)
            g_array_append_val(pending, step.next);
    }
    return complete;
}

bool probe_points_of_returns(struct image *image, const struct symbol *function, GArray *addresses)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);

    return add_returns(image, function, function->start, visited, addresses, 0);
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
