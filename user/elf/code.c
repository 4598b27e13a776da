#include "elf/code.h"

#include <capstone/capstone.h>
#include <sys/ucontext.h>

#include "elf/image_internal.h"
#include "probe_place.h"

#define MAX_INSTRUCTION_BYTES 15
#define MAX_CALL_BYTES        7

struct decoder {
    csh handle;
    cs_insn *decoded;
};

static const struct {
    x86_reg full;
    x86_reg half;
    x86_reg word;
    x86_reg byte;
    int in_signal_frame;
    bool preserved;
} registers[REGISTER_COUNT] = {
    [REGISTER_AX] = {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, REG_RAX, false},
    [REGISTER_DX] = {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, REG_RDX, false},
    [REGISTER_CX] = {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, REG_RCX, false},
    [REGISTER_BX] = {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, REG_RBX, true},
    [REGISTER_SI] = {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL, REG_RSI, false},
    [REGISTER_DI] = {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL, REG_RDI, false},
    [REGISTER_FP] = {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL, REG_RBP, true},
    [REGISTER_SP] = {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL, REG_RSP, false},
    [REGISTER_R8] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B, REG_R8, false},
    [REGISTER_R9] = {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B, REG_R9, false},
    [REGISTER_R10] = {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B, REG_R10, false},
    [REGISTER_R11] = {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B, REG_R11, false},
    [REGISTER_R12] = {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B, REG_R12, true},
    [REGISTER_R13] = {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B, REG_R13, true},
    [REGISTER_R14] = {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B, REG_R14, true},
    [REGISTER_R15] = {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B, REG_R15, true},
    [REGISTER_PC] = {X86_REG_RIP, X86_REG_EIP, X86_REG_IP, X86_REG_IP, REG_RIP, false},
};

static struct decoder *decoder_of(struct image *image)
{
    struct decoder *decoder = image->cache->decoder;

    if (!decoder) {
        decoder = image->cache->decoder = g_new0(struct decoder, 1);
        if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
            g_error("Capstone was built without x86-64");
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->decoded = cs_malloc(decoder->handle);
    }
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->handle);
    g_free(decoder);
}

static int number_of(x86_reg name)
{
    for (int i = 0; i < REGISTER_COUNT; i++) {
        if (registers[i].full == name || registers[i].half == name)
            return i;
    }
    return NO_REGISTER;
}

static enum flow flow_of(const struct decoder *decoder)
{
    switch (decoder->decoded->id) {
    case X86_INS_CALL:
        return FLOW_CALL;
    case X86_INS_JMP:
        return FLOW_JUMP;
    case X86_INS_RET:
        return FLOW_RETURN;
    case X86_INS_HLT:
    case X86_INS_INT3:
    case X86_INS_UD2:
        return FLOW_TRAP;
    default:
        return cs_insn_group(decoder->handle, decoder->decoded, CS_GRP_JUMP) ? FLOW_BRANCH
                                                                             : FLOW_NEXT;
    }
}

static void set_value(struct instruction *out, int read, int64_t constant)
{
    out->effect = EFFECT_SET;
    out->read = read == REGISTER_PC ? NO_REGISTER : read;
    out->constant = read == REGISTER_PC ? (int64_t)out->next + constant : constant;
}

static void read_effect(const cs_insn *decoded, struct instruction *out)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_x86_op *to = &x86->operands[0];
    const cs_x86_op *from = &x86->operands[1];

    if (x86->op_count > 0 && to->type == X86_OP_REG && to->access & CS_AC_WRITE)
        out->written = number_of(to->reg);

    if (decoded->id == X86_INS_PUSH)
        out->effect = EFFECT_PUSH;
    else if (decoded->id == X86_INS_POP)
        out->effect = EFFECT_POP;
    else if (decoded->id == X86_INS_LEAVE)
        out->effect = EFFECT_LEAVE;
    else if (out->written == NO_REGISTER || decoded->id == X86_INS_TEST)
        out->effect = EFFECT_NONE;
    else if (decoded->id == X86_INS_MOV && from->type == X86_OP_IMM)
        set_value(out, NO_REGISTER, from->imm);
    else if (decoded->id == X86_INS_MOV && from->type == X86_OP_REG && from->size == 8)
        set_value(out, number_of(from->reg), 0);
    else if (decoded->id == X86_INS_LEA && from->mem.index == X86_REG_INVALID)
        set_value(out, number_of(from->mem.base), from->mem.disp);
    else if ((decoded->id == X86_INS_ADD || decoded->id == X86_INS_SUB) && from->type == X86_OP_IMM)
        set_value(out, out->written, decoded->id == X86_INS_ADD ? from->imm : -from->imm);
    else
        out->effect = EFFECT_CLOBBER;
}

/* A bit for each of our registers that the named one may be a part of. */
static uint32_t overlap_of(x86_reg name)
{
    for (int i = 0; i < REGISTER_COUNT; i++) {
        if (i == number_of(name) || registers[i].word == name || registers[i].byte == name)
            return 1U << i;
    }
    if (name == X86_REG_AH)
        return 1U << REGISTER_AX;
    if (name == X86_REG_EFLAGS || (name >= X86_REG_XMM0 && name <= X86_REG_ZMM31))
        return 0;
    return UINT32_MAX;
}

/* The two ways in which a compiler sets an `int` from a register. */
static void read_copy(const cs_insn *decoded, struct instruction *out)
{
    const cs_x86_op *to = &decoded->detail->x86.operands[0];
    const cs_x86_op *from = &decoded->detail->x86.operands[1];

    if (out->effect != EFFECT_CLOBBER || from->type != X86_OP_REG)
        return;
    out->clears = decoded->id == X86_INS_XOR && from->reg == to->reg;
    if (decoded->id == X86_INS_MOV)
        out->half_copied = number_of(from->reg);
}

/* 0 for the branches that test a count, `loop` and `jrcxz`. */
static uint8_t condition_of(const cs_x86 *x86)
{
    if ((x86->opcode[0] & 0xf0) == 0x70)
        return CONDITION_GIVEN | (x86->opcode[0] & 0xf);
    if (x86->opcode[0] == 0x0f && (x86->opcode[1] & 0xf0) == 0x80)
        return CONDITION_GIVEN | (x86->opcode[1] & 0xf);
    return 0;
}

/* The instructions that arch/x86/kernel/uprobes.c emulates in every kernel that we support. */
static bool is_emulated(const cs_insn *decoded, const struct instruction *step)
{
    const cs_x86_op *operand = &decoded->detail->x86.operands[0];

    if (step->target)
        return step->flow != FLOW_BRANCH || step->condition;
    if (decoded->id == X86_INS_PUSH)
        return operand->type == X86_OP_REG && number_of(operand->reg) != NO_REGISTER;
    return decoded->id == X86_INS_NOP && decoded->size == 1;
}

static void read_transfer(const cs_insn *decoded, struct transfer *out)
{
    const cs_x86 *x86 = &decoded->detail->x86;

    for (int i = 0; i < MIN(x86->op_count, 2); i++) {
        const cs_x86_op *memory = &x86->operands[i];
        const cs_x86_op *other = &x86->operands[1 - i];

        if (memory->type != X86_OP_MEM || memory->mem.index != X86_REG_INVALID)
            continue;
        out->base = number_of(memory->mem.base);
        out->offset = memory->mem.disp;
        out->bytes = memory->size;
        out->is_store = i == 0 && decoded->id != X86_INS_CMP && decoded->id != X86_INS_TEST;
        if (decoded->id == X86_INS_MOV && other->type == X86_OP_REG && other->size == 8)
            out->moved = number_of(other->reg);
    }
}

static void read_side_effects(const struct decoder *decoder, struct instruction *out)
{
    const cs_insn *decoded = decoder->decoded;
    const cs_x86 *x86 = &decoded->detail->x86;
    cs_regs read;
    cs_regs written;
    uint8_t read_count;
    uint8_t written_count = 0;

    cs_regs_access(decoder->handle, decoded, read, &read_count, written, &written_count);
    for (int i = 0; i < written_count; i++)
        out->writes |= overlap_of(written[i]);
    read_transfer(decoded, &out->transfer);
    out->stores = x86->op_count > 0 && x86->operands[0].type == X86_OP_MEM &&
                  x86->operands[0].mem.base != X86_REG_RSP && decoded->id != X86_INS_CMP &&
                  decoded->id != X86_INS_TEST;
    out->may_block = cs_insn_group(decoder->handle, decoded, CS_GRP_INT);
    /* Capstone does not list all that these write. */
    if (out->may_block)
        out->writes |= 1U << REGISTER_AX | 1U << REGISTER_CX | 1U << REGISTER_R11;
    if (decoded->id == X86_INS_CMPXCHG)
        out->writes |= 1U << REGISTER_AX;
    if (decoded->id == X86_INS_XADD)
        out->writes |= overlap_of(x86->operands[1].reg);
    if ((decoded->id == X86_INS_CMPXCHG || decoded->id == X86_INS_XADD) &&
        x86->operands[0].type == X86_OP_REG)
        out->writes |= overlap_of(x86->operands[0].reg);
    out->condition = out->flow == FLOW_BRANCH ? condition_of(x86) : 0;
    out->is_emulated = is_emulated(decoded, out);
    read_copy(decoded, out);
}

bool code_decode(struct image *image, uint64_t address, struct instruction *instruction)
{
    struct decoder *decoder = decoder_of(image);
    uint8_t bytes[MAX_INSTRUCTION_BYTES];
    const uint8_t *cursor = bytes;
    size_t count = image_read(image, address, bytes, sizeof bytes);
    uint64_t next = address;

    if (!cs_disasm_iter(decoder->handle, &cursor, &count, &next, decoder->decoded))
        return false;
    *instruction = (struct instruction){
        .address = address,
        .next = next,
        .flow = flow_of(decoder),
        .written = NO_REGISTER,
        .read = NO_REGISTER,
        .half_copied = NO_REGISTER,
        .transfer = {.base = NO_REGISTER, .moved = NO_REGISTER},
    };

    const cs_x86_op *operand = &decoder->decoded->detail->x86.operands[0];

    if (instruction->flow == FLOW_NEXT)
        read_effect(decoder->decoded, instruction);
    else if (instruction->flow == FLOW_RETURN || instruction->flow == FLOW_TRAP)
        return true;
    else if (operand->type == X86_OP_IMM)
        instruction->target = operand->imm;
    else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
        instruction->slot = next + operand->mem.disp;
    read_side_effects(decoder, instruction);
    return true;
}

bool code_call_before(struct image *image, uint64_t return_address, struct instruction *call)
{
    static const int lengths[] = {6, 5}; /* call *slot(%rip), and call target */

    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        if (code_decode(image, return_address - lengths[i], call) && call->flow == FLOW_CALL &&
            call->next == return_address && (call->target || call->slot))
            return true;
    }
    return false;
}

bool code_follows_call(struct image *image, uint64_t address)
{
    struct instruction call;

    for (int length = 2; length <= MAX_CALL_BYTES; length++) {
        if (code_decode(image, address - length, &call) && call.flow == FLOW_CALL &&
            call.next == address)
            return true;
    }
    return false;
}

static bool starts_with(struct image *image, uint64_t address, const char *bytes, size_t count)
{
    char found[MAX_INSTRUCTION_BYTES];

    return image_read(image, address, found, count) == count && memcmp(found, bytes, count) == 0;
}

static uint64_t read_stub_slot(struct image *image, uint64_t address)
{
    struct instruction jump;

    if (starts_with(image, address, "\xf3\x0f\x1e\xfa", 4)) /* endbr64 */
        address += 4;
    return code_decode(image, address, &jump) && jump.flow == FLOW_JUMP ? jump.slot : 0;
}

/* Cached, since every sample crosses the same few stubs. */
uint64_t code_stub_slot(struct image *image, uint64_t address)
{
    void *slot;

    if (!image->stubs)
        image->stubs = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_lookup_extended(image->stubs, (void *)address, NULL, &slot)) {
        slot = (void *)read_stub_slot(image, address);
        g_hash_table_insert(image->stubs, (void *)address, slot);
    }
    return (uint64_t)slot;
}

bool code_is_signal_return(struct image *image, uint64_t address)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    return starts_with(image, address, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9);
}

int code_signal_frame_offset(enum register_number number)
{
    return offsetof(ucontext_t, uc_mcontext.gregs) +
           registers[number].in_signal_frame * sizeof(greg_t);
}

bool code_register_is_preserved(enum register_number number)
{
    return registers[number].preserved;
}

uint32_t code_argument_registers(int count)
{
    static const enum register_number order[] = {REGISTER_DI, REGISTER_SI, REGISTER_DX,
                                                 REGISTER_CX, REGISTER_R8, REGISTER_R9};
    uint32_t mask = 0;

    for (int i = 0; i < count; i++)
        mask |= 1U << order[i];
    return mask;
}
