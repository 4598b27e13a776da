/*
 * Maglev keeps no source positions. But it must be able to hand a frame back to the interpreter
 * after any call. So a table of safepoints, after the instructions, leads from each return address
 * to a translation: a list of operations that describe the interpreter's frames and their values.
 * A translation may say that a run of its operations is the same as in an earlier one, its basis.
 */
#include "runtimes/node/maglev.h"

#include "process/peek.h"
#include "runtimes/node/heap.h"
#include "runtimes/node/numbers.h"

#define MAX_SAFEPOINTS (1 << 16)
#define MAX_OPERATIONS (1 << 16)

/*
 * In the deoptimization data. Its exits, of three elements each, come a little after the inlinings.
 */
#define DATA_TRANSLATIONS   0
#define DATA_EXITS_DISTANCE 4
#define EXIT_ELEMENTS       3
#define EXIT_TRANSLATION    1

enum {
    LAST_INTERPRETED_FRAME = 1,
    BEGIN = 14,
    BEGIN_WITH_FEEDBACK = 15,
    MATCH = 44, /* and any higher number, which has the length of the run added to OPCODES */
    OPCODES
};

static const char operand_counts[OPCODES + 1] = "643321343331003311101111111111111111101111121";

struct operation {
    uint8_t opcode;
    uint64_t operands[2]; /* the first ones */
};

struct safepoints {
    uint32_t stack_slots;
    uint32_t count;
    uint32_t has_exits : 1;
    uint32_t register_bytes : 3; /* these are the widths of an entry's numbers */
    uint32_t offset_bytes : 3;
    uint32_t exit_bytes : 3;
    uint32_t : 22;
    uint32_t tagged_slots;
};

/* An entry has its return offset, and then its exit and the exit's offset, each plus one. */
static int64_t find_exit(const struct v8 *v8, uint64_t address, uint64_t return_offset)
{
    struct safepoints header;

    if (!process_read(v8->process, address, &header, sizeof header) || !header.has_exits ||
        header.count > MAX_SAFEPOINTS)
        return -1;

    size_t width = 2 * header.offset_bytes + header.exit_bytes + 1 + header.register_bytes;
    g_autofree uint8_t *entries = g_malloc(header.count * width);

    if (!process_read(v8->process, address + sizeof header, entries, header.count * width))
        return -1;
    for (size_t i = 0; i < header.count; i++) {
        const uint8_t *entry = entries + i * width;
        uint64_t offset = 0;
        uint64_t exit = 0;
        uint64_t exit_offset = 0;

        memcpy(&offset, entry, header.offset_bytes);
        memcpy(&exit, entry + header.offset_bytes, header.exit_bytes);
        memcpy(&exit_offset, entry + header.offset_bytes + header.exit_bytes, header.offset_bytes);
        /* Once the code has been given up, its frames return to their exits. */
        if (offset == return_offset || exit_offset == return_offset + 1)
            return (int64_t)exit - 1;
    }
    return -1;
}

static bool next_operation(struct v8_cursor *cursor, struct operation *operation)
{
    if (cursor->at >= cursor->table->len)
        return false;

    uint8_t opcode = cursor->table->data[cursor->at++];

    *operation = (struct operation){MIN(opcode, MATCH), {opcode - OPCODES}};
    for (int i = 0; opcode < OPCODES && i < operand_counts[opcode] - '0'; i++) {
        uint64_t operand;

        if (!v8_next_number(cursor, &operand))
            return false;
        if (i < (int)G_N_ELEMENTS(operation->operands))
            operation->operands[i] = operand;
    }
    return true;
}

static bool is_begin(const struct operation *operation)
{
    return operation->opcode == BEGIN || operation->opcode == BEGIN_WITH_FEEDBACK;
}

/* An array of struct operation without the first, which the caller owns. `basis` may be NULL. */
static GArray *read_translation(const GByteArray *table, uint64_t at, const GArray *basis)
{
    GArray *operations = g_array_new(false, false, sizeof(struct operation));
    struct v8_cursor cursor = {table, at};
    struct operation operation;

    if (!next_operation(&cursor, &operation) || !is_begin(&operation))
        return operations;
    while (operations->len < MAX_OPERATIONS && next_operation(&cursor, &operation) &&
           !is_begin(&operation)) {
        if (operation.opcode != MATCH)
            g_array_append_val(operations, operation);
        else if (basis && operations->len < basis->len &&
                 operation.operands[0] <= basis->len - operations->len)
            g_array_append_vals(operations,
                                &g_array_index(basis, struct operation, operations->len),
                                operation.operands[0]);
        else
            return g_array_set_size(operations, 0);
    }
    return operations;
}

/* The lowest bit is the sign. */
static int32_t signed_operand(uint64_t operand)
{
    int32_t size = (int32_t)(operand >> 1 & INT32_MAX);

    return operand & 1 ? -size : size;
}

GArray *maglev_functions_at(const struct v8 *v8, uint64_t code, uint64_t data, uint64_t start,
                            uint64_t return_offset)
{
    const struct v8_layout *layout = v8->layout;
    GArray *functions = g_array_new(false, false, sizeof(struct active_function));
    uint64_t size =
        peek_number(v8->process, code - 1 + layout->release->code_size, sizeof(uint32_t));
    int64_t exit = find_exit(v8, start + size, return_offset);

    if (exit < 0)
        return functions;

    int64_t exits = (int64_t)layout->of[V8_DEOPTIMIZATION_INLININGS] + DATA_EXITS_DISTANCE;
    uint64_t at = v8_element(v8, data, exits + exit * EXIT_ELEMENTS + EXIT_TRANSLATION) >> 32;
    g_autoptr(GByteArray) table =
        v8_bytes(v8, v8_element(v8, data, DATA_TRANSLATIONS), layout->of[V8_ARRAY_DATA]);
    struct operation begin;

    if (!next_operation(&(struct v8_cursor){table, at}, &begin))
        return functions;

    /* The first operand of a translation says how far back its basis is. */
    g_autoptr(GArray) basis =
        begin.operands[0] ? read_translation(table, at - begin.operands[0], NULL) : NULL;
    g_autoptr(GArray) operations = read_translation(table, at, basis);

    each_element (const struct operation, operation, operations) {
        struct active_function function = {signed_operand(operation->operands[1]),
                                           signed_operand(operation->operands[0])};

        if (operation->opcode <= LAST_INTERPRETED_FRAME)
            g_array_append_val(functions, function);
    }
    return functions;
}
