#include "process/jit.h"

#include "process/hotspot.h"

#define MAX_REMEMBERED 16384
/* A runtime may reuse its code's memory. */
#define TRUSTED_FOR_NS NS_PER_S

typedef bool jit_source(struct process *process, uint64_t address, struct jit_code *code);

/* A runtime's own tables come first, since they cannot be out of date. */
static jit_source *const code_sources[] = {julia_code_at, hotspot_code_at, perf_map_code_at, NULL};
static jit_source *const method_sources[] = {hotspot_method_at, NULL};

struct memory {
    struct jit_code code;
    uint64_t read_ns;
};

static void destroy_memory(void *data)
{
    struct memory *memory = data;

    stack_unref(memory->code.frames);
    g_free(memory);
}

static struct memory *memory_of(struct process *process, uint64_t address)
{
    GHashTable *memories = g_datalist_get_data(&process->attachments, "jit");

    if (!memories) {
        memories = g_hash_table_new_full(NULL, NULL, NULL, destroy_memory);
        g_datalist_set_data_full(&process->attachments, "jit", memories,
                                 (GDestroyNotify)g_hash_table_unref);
    }

    struct memory *memory = g_hash_table_lookup(memories, (void *)address);

    if (!memory) {
        if (g_hash_table_size(memories) >= MAX_REMEMBERED)
            g_hash_table_remove_all(memories);
        memory = g_new0(struct memory, 1);
        memory->code.rule = frame_pointer_rule;
        g_hash_table_insert(memories, (void *)address, memory);
    }
    return memory;
}

/* An old answer stands while there is no new one, as for the last samples of a dead process. */
static const struct jit_code *consult(jit_source *const *sources, struct process *process,
                                      uint64_t address)
{
    struct memory *memory = memory_of(process, address);
    struct jit_code code = {.rule = frame_pointer_rule};
    uint64_t now = now_ns();

    if (memory->read_ns && now - memory->read_ns < TRUSTED_FOR_NS)
        return &memory->code;
    memory->read_ns = now;
    while (*sources && !(*sources)(process, address, &code))
        sources++;
    if (*sources) {
        stack_unref(memory->code.frames);
        memory->code = code;
    }
    return &memory->code;
}

const struct jit_code *jit_code_at(struct process *process, uint64_t address)
{
    return consult(code_sources, process, address);
}

const struct stack *jit_frames(struct process *process, const struct jit_code *code,
                               const struct registers *registers, struct stack_copy *copy)
{
    const struct stack *frames = stack_ref(code->frames);
    uint64_t method;

    if (!code->is_interpreter ||
        !stack_copy_read(copy, registers->value[REGISTER_FP] + HOTSPOT_FRAME_METHOD, &method) ||
        !(code = consult(method_sources, process, method))->frames)
        return frames;
    stack_unref(frames);
    return stack_ref(code->frames);
}

static bool is_runtime(const struct frame *frame)
{
    /* Julia's system image is mostly Base. */
    static const char *const files[] = {"julia",     "sys.so",        "java",
                                        "libjli.so", HOTSPOT_LIBRARY, NULL};

    return frame->module &&
           (g_str_has_prefix(frame->module, "libjulia") || g_strv_contains(files, frame->module));
}

void jit_fade_runtime(struct frame *frames, size_t depth)
{
    bool has_program = false;

    for (const struct frame *frame = frames; frame < frames + depth; frame++) {
        bool is_generated = !frame->module && frame->function;

        has_program |= !(frame->flags & FRAME_SYSTEM) &&
                       (is_generated || (frame->file && g_str_has_suffix(frame->file, ".jl") &&
                                         !is_runtime(frame)));
    }
    for (struct frame *frame = frames; has_program && frame < frames + depth; frame++)
        frame->flags |= is_runtime(frame) ? FRAME_SYSTEM : 0;
}

void jit_code_name(struct jit_code *code, uint64_t address, const char *function, const char *file,
                   uint32_t line, uint32_t flags)
{
    struct frame frame = {
        .function = name_new(function),
        .file = name_new(file),
        .line = line,
        .flags = flags,
        .offset = address,
    };

    code->frames = stack_create(&frame, 1, false);
    frame_clear(&frame);
}
