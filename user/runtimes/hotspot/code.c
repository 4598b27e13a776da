/* Names and unwinds Java frames from HotSpot's code cache. They keep no frame pointer. */
#include "arch/arch.h"
#include "process/jit.h"
#include "runtimes/hotspot/hotspot.h"

#define MAX_CODE_HEAPS    8
#define MAX_SEGMENT_HOPS  256
#define MAX_SEGMENT_SHIFT 16
#define MAX_FRAME_WORDS   (1 << 20)
#define FREE_SEGMENT      0xff
#define BLOCK_HEADER      16
#define WORD_BYTES        8

struct jvm {
    const struct process *process;
    const uint64_t *fields;
};

static uint64_t number_of(const struct jvm *jvm, uint64_t object, enum hotspot_field field,
                          size_t bytes)
{
    return peek_number(jvm->process, object + jvm->fields[field], bytes);
}

static uint64_t word_of(const struct jvm *jvm, uint64_t object, enum hotspot_field field)
{
    return number_of(jvm, object, field, WORD_BYTES);
}

static bool open_jvm(struct process *process, struct jvm *jvm)
{
    const struct hotspot *hotspot = hotspot_of(process);

    *jvm = (struct jvm){process, hotspot ? hotspot->fields : NULL};
    return hotspot && !hotspot->obstacle;
}

/* A heap has a byte for each segment: how many segments nearer to its block's start to look. */
static uint64_t find_blob_in_heap(const struct jvm *jvm, uint64_t heap, uint64_t address)
{
    uint64_t memory = heap + jvm->fields[HOTSPOT_HEAP_MEMORY];
    uint64_t low = word_of(jvm, memory, HOTSPOT_SPACE_LOW);

    if (address < low || address >= word_of(jvm, memory, HOTSPOT_SPACE_HIGH))
        return 0;

    uint64_t hops = word_of(jvm, heap + jvm->fields[HOTSPOT_HEAP_SEGMENTS], HOTSPOT_SPACE_LOW);
    uint64_t shift = MIN(number_of(jvm, heap, HOTSPOT_HEAP_SHIFT, 4), MAX_SEGMENT_SHIFT);
    uint64_t segment = (address - low) >> shift;

    for (int i = 0; i < MAX_SEGMENT_HOPS; i++) {
        uint64_t hop = peek_number(jvm->process, hops + segment, 1);

        if (hop == 0)
            return low + (segment << shift) + BLOCK_HEADER;
        if (hop == FREE_SEGMENT || hop > segment)
            break;
        segment -= hop;
    }
    return 0;
}

static uint64_t find_blob(const struct jvm *jvm, uint64_t address)
{
    uint64_t heaps = word_of(jvm, 0, HOTSPOT_CODE_HEAPS);
    uint64_t count = number_of(jvm, heaps, HOTSPOT_ARRAY_LENGTH, 4);
    uint64_t items = word_of(jvm, heaps, HOTSPOT_ARRAY_ITEMS);
    uint64_t blob = 0;

    for (uint64_t i = 0; !blob && i < MIN(count, MAX_CODE_HEAPS); i++)
        blob = find_blob_in_heap(jvm, peek_word(jvm->process, items + i * WORD_BYTES), address);
    return blob;
}

static struct peeked_text symbol_text(const struct jvm *jvm, uint64_t symbol)
{
    struct peeked_text name = peek_text(jvm->process, symbol + jvm->fields[HOTSPOT_SYMBOL_TEXT]);
    uint64_t length = number_of(jvm, symbol, HOTSPOT_SYMBOL_LENGTH, 2);

    name.text[MIN(length, sizeof name.text - 1)] = '\0';
    return name;
}

static bool name_method(const struct jvm *jvm, uint64_t method, uint64_t address,
                        struct jit_code *code)
{
    uint64_t constant = word_of(jvm, method, HOTSPOT_METHOD_CONSTANT);
    uint64_t pool = word_of(jvm, constant, HOTSPOT_METHOD_POOL);
    uint64_t entry = number_of(jvm, constant, HOTSPOT_METHOD_NAME, 2) * WORD_BYTES;
    struct peeked_text name = symbol_text(jvm, word_of(jvm, pool + entry, HOTSPOT_POOL_BYTES));
    struct peeked_text class =
        symbol_text(jvm, word_of(jvm, word_of(jvm, pool, HOTSPOT_POOL_CLASS), HOTSPOT_CLASS_NAME));
    g_autofree char *function =
        g_strdup_printf("%s.%s", g_strdelimit(class.text, "/", '.'), name.text);
    bool is_library = g_str_has_prefix(function, "java.") || g_str_has_prefix(function, "jdk.") ||
                      g_str_has_prefix(function, "sun.");

    if (!name.text[0] || !class.text[0])
        return false;
    jit_code_name(code, address, function, NULL, 0, is_library ? FRAME_SYSTEM : 0);
    return true;
}

/* Compiled code has a frame of one size, which is laid out as if it had a frame pointer. */
static void set_frame_size(const struct jvm *jvm, uint64_t blob, struct jit_code *code)
{
    uint64_t words = number_of(jvm, blob, HOTSPOT_BLOB_FRAME_WORDS, 4);
    int32_t prologue = number_of(jvm, blob, HOTSPOT_BLOB_PROLOGUE, 4);

    if (words == 0 || words > MAX_FRAME_WORDS)
        return;
    code->rule.cfa = (struct recipe){RECIPE_VALUE, REGISTER_SP, .offset = words * WORD_BYTES};
    code->framed_from = word_of(jvm, blob, HOTSPOT_BLOB_CODE) + MAX(prologue, 0);
}

static bool code_at(struct process *process, uint64_t address, struct jit_code *code)
{
    struct jvm jvm;
    uint64_t blob = open_jvm(process, &jvm) ? find_blob(&jvm, address) : 0;

    if (!blob)
        return false;

    struct peeked_text kind = peek_text(process, word_of(&jvm, blob, HOTSPOT_BLOB_NAME));
    g_autofree char *label = g_strdup_printf("<%s>", kind.text);

    if (!kind.text[0])
        return false;
    if (!g_str_has_suffix(kind.text, "nmethod") ||
        !name_method(&jvm, word_of(&jvm, blob, HOTSPOT_BLOB_METHOD), address, code))
        jit_code_name(code, address, label, NULL, 0, FRAME_SYSTEM);
    set_frame_size(&jvm, blob, code);

    /* The interpreter lengthens its caller's frame to make room for local variables. */
    if (strcmp(kind.text, "Interpreter") == 0) {
        code->method_slot = arch.java_frame.method;
        code->rule.registers[REGISTER_SP] =
            (struct recipe){RECIPE_SAVED, REGISTER_FP, .offset = arch.java_frame.caller_sp};
    }
    return true;
}

static bool method_at(struct process *process, uint64_t method, struct jit_code *code)
{
    struct jvm jvm;

    return open_jvm(process, &jvm) && name_method(&jvm, method, method, code);
}

static bool is_runtime_frame(const struct frame *frame)
{
    static const char *const files[] = {"java", "libjli.so", HOTSPOT_LIBRARY, NULL};

    return g_strv_contains(files, frame->module);
}

const struct code_reader hotspot_code_reader = {
    .code_at = code_at,
    .method_at = method_at,
    .is_runtime_frame = is_runtime_frame,
};
