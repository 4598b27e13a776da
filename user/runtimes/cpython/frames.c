/*
 * Python's own frames, from a live process. Each evaluation loop keeps a structure on the C stack,
 * its anchor, which tells which native frame runs which Python frames.
 */
#include "runtimes/cpython/cpython.h"
#include "runtimes/cpython/lines.h"

#define THREAD_STATE_BYTES 512 /* no version's is larger */
#define OWNED_BY_C_STACK   3
#define MAX_FRAMES         1024
#define MAX_CHARACTERS     512
#define MAX_LINE_BYTES     65536

/* Offsets in bytes and str objects, and the bits of the latter's state. */
#define OBJECT_LENGTH     16
#define BYTES_DATA        32
#define STRING_STATE      32
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII   0x40

struct reader {
    const struct process *process;
    const struct cpython_layout *layout;
};

static bool is_entry_frame(const struct reader *reader, uint64_t frame)
{
    uint16_t owner = reader->layout->frame.owner;

    return owner && peek_number(reader->process, frame + owner, 1) == OWNED_BY_C_STACK;
}

uint64_t cpython_stack_anchor(const struct process *process, const struct cpython_layout *layout,
                              uint64_t thread_state)
{
    if (layout->thread.cframe) {
        uint64_t cframe = peek_word(process, thread_state + layout->thread.cframe);

        /* Outside the evaluation loop, it points to a member of the state itself. */
        return cframe - thread_state < THREAD_STATE_BYTES ? 0 : cframe;
    }

    uint64_t frame = peek_word(process, thread_state + layout->thread.frame);

    for (int depth = 0; frame && depth < MAX_FRAMES; depth++) {
        if (is_entry_frame(&(struct reader){process, layout}, frame))
            return frame;
        frame = peek_word(process, frame + layout->frame.previous);
    }
    return 0;
}

/* As UTF-8, or NULL if the object is no string. */
static char *read_string(const struct reader *reader, uint64_t string)
{
    uint64_t length = peek_word(reader->process, string + OBJECT_LENGTH);
    uint64_t state = peek_number(reader->process, string + STRING_STATE, 1);
    uint64_t start = string + (state & STRING_IS_ASCII ? reader->layout->characters.ascii
                                                       : reader->layout->characters.other);
    size_t width = state >> 2 & 7;
    char characters[MAX_CHARACTERS * sizeof(gunichar)];

    if (!(state & STRING_IS_COMPACT) || width == 0 || width > sizeof(gunichar) ||
        length > MAX_CHARACTERS ||
        !process_read(reader->process, start, characters, length * width))
        return NULL;

    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < length; i++) {
        gunichar character = 0;

        memcpy(&character, characters + i * width, width);
        g_string_append_unichar(text, g_unichar_validate(character) ? character : '?');
    }
    return g_string_free(text, false);
}

static uint32_t read_line(const struct reader *reader, uint64_t frame, uint64_t code)
{
    const struct process *process = reader->process;
    const struct cpython_layout *layout = reader->layout;
    uint64_t table = peek_word(process, code + layout->code.lines);
    uint64_t bytes = MIN(peek_word(process, table + OBJECT_LENGTH), MAX_LINE_BYTES);
    uint32_t first = peek_number(process, code + layout->code.first_line, sizeof first);
    uint64_t position = peek_word(process, frame + layout->frame.instruction);
    g_autofree uint8_t *lines = g_malloc(bytes);

    if (!process_read(process, table + BYTES_DATA, lines, bytes))
        return 0;
    if (!layout->code.instructions)
        return cpython_line_from_pairs(lines, bytes, first, (uint32_t)position);
    return cpython_line_from_locations(lines, bytes, first,
                                       (position - code - layout->code.instructions) / 2);
}

static void add_frame(const struct reader *reader, uint64_t address, GArray *frames)
{
    const struct cpython_layout *layout = reader->layout;
    uint64_t code = peek_word(reader->process, address + layout->frame.code);
    g_autofree char *name =
        read_string(reader, peek_word(reader->process, code + layout->code.name));
    g_autofree char *path =
        read_string(reader, peek_word(reader->process, code + layout->code.file));

    if (!name)
        return;

    g_autofree char *file = path ? g_path_get_basename(path) : NULL;
    struct frame frame = {
        .function = name_new(name),
        .file = name_new(file),
        .line = file ? read_line(reader, address, code) : 0,
    };

    g_array_append_val(frames, frame);
}

/* The frame of the evaluation loop whose part of the stack has the anchor, or NULL. */
static struct trace_frame *find_loop(struct trace *trace, const struct image *image,
                                     uint64_t anchor)
{
    for (size_t i = 0; i + 1 < trace->depth; i++) {
        struct trace_frame *frame = &trace->frames[i];

        /* In a stripped build, the parts of the loop that the compiler moved away have no name. */
        if (frame->sp <= anchor && anchor < frame[1].sp && frame->site &&
            frame->site->image == image &&
            (!frame->site->name || g_str_has_prefix(frame->site->name, "_PyEval_EvalFrame")))
            return frame;
    }
    return NULL;
}

/* Returns whether the trace has any of the state's frames now. */
static bool annotate_with(const struct reader *reader, const struct image *image,
                          uint64_t thread_state, struct trace *trace)
{
    const struct process *process = reader->process;
    const struct cpython_layout *layout = reader->layout;
    uint64_t cframe =
        layout->thread.cframe ? peek_word(process, thread_state + layout->thread.cframe) : 0;
    uint64_t frame = peek_word(process, layout->thread.frame ? thread_state + layout->thread.frame
                                                             : cframe + layout->cframe.frame);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct frame));
    bool placed = false;

    g_array_set_clear_func(frames, (GDestroyNotify)frame_clear);
    for (int depth = 0; frame && depth < MAX_FRAMES;
         depth++, frame = peek_word(process, frame + layout->frame.previous)) {
        bool is_entry = is_entry_frame(reader, frame);

        if (!is_entry)
            add_frame(reader, frame, frames);
        if (layout->frame.owner ? !is_entry
                                : layout->frame.is_entry &&
                                      !peek_number(process, frame + layout->frame.is_entry, 1))
            continue;

        struct trace_frame *loop = find_loop(trace, image, is_entry ? frame : cframe);

        if (loop && !loop->generated && frames->len > 0) {
            loop->generated = stack_create((struct frame *)frames->data, frames->len, false);
            placed = true;
        }
        g_array_set_size(frames, 0);
        cframe = peek_word(process, cframe + layout->cframe.previous);
    }
    return placed;
}

/* Once the program's own frames are there, the interpreter's are a library's like libc's. */
static void mark_interpreter(struct trace *trace, const struct image *image)
{
    if (!g_str_has_prefix(image_name(image), "python") &&
        !g_str_has_prefix(image_name(image), "libpython"))
        return; /* it is linked into the program */
    for (struct trace_frame *frame = trace->frames; frame < trace->frames + trace->depth; frame++) {
        if (frame->generated || !frame->site || frame->site->image != image)
            continue;

        const struct stack *source = site_frames(frame->site);
        g_autofree struct frame *marked = g_memdup2(source->frames, source->depth * sizeof *marked);

        for (size_t i = 0; i < source->depth; i++)
            marked[i].flags |= FRAME_SYSTEM | (frame->pc ? 0 : FRAME_TAIL_CALL);
        frame->generated = stack_create(marked, source->depth, false);
    }
}

void cpython_annotate(const struct thread *thread, struct trace *trace)
{
    const struct process *process = thread->process;
    const struct cpython *python = cpython_of(thread->process);
    const struct cpython_layout *layout = python ? python->layout : NULL;
    uint64_t interpreter =
        layout ? peek_word(process, python->runtime + layout->runtime.interpreters) : 0;
    int steps = 0;

    for (int i = 0; interpreter && i < CPYTHON_MAX_INTERPRETERS; i++) {
        uint64_t state = peek_word(process, interpreter + layout->interpreter.threads);

        /* One state for each interpreter, which bounds the work if the list is a loop. */
        while (state && steps++ < CPYTHON_MAX_THREAD_STATES &&
               peek_word(process, state + layout->thread.thread_id) != thread->state.pthread)
            state = peek_word(process, state + CPYTHON_THREAD_NEXT);
        if (state && steps <= CPYTHON_MAX_THREAD_STATES &&
            annotate_with(&(struct reader){process, layout}, python->image, state, trace))
            mark_interpreter(trace, python->image);
        interpreter = peek_word(process, interpreter + layout->interpreter.next);
    }
}
