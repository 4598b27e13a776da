#include "process/trace.h"

#include "arch/arch.h"
#include "process/frame_pointer.h"
#include "process/jit.h"
#include "process/link_register.h"
#include "process/tail_calls.h"
#include "util/notes.h"

#define TRIAL_FRAMES 8   /* that must follow from a frame pointer before it is believed */
#define OUTER_FRAMES 256 /* that a stack keeps when it loses its middle */
/* Past MAX_STACK_DEPTH, in all the traces of one process at one look. Threads may share a stack. */
#define MAX_DEEP_FRAMES (1 << 20)

struct unwinder {
    struct process *process;
    struct stack_copy *copy;
    struct registers registers;
    GArray *frames;
    GArray *frame_registers;
    guint max_depth;
    bool starts_in_call; /* its first address is a return address */
};

static bool follow_recipe(struct unwinder *unwinder, const struct recipe *recipe, uint64_t cfa,
                          uint64_t *value)
{
    uint64_t base = recipe->base == RULE_BASE_CFA ? cfa : unwinder->registers.value[recipe->base];

    if (recipe->kind == RECIPE_VALUE)
        *value = base + recipe->offset;
    if (recipe->kind != RECIPE_SAVED)
        return true;
    if (!stack_copy_read(unwinder->copy, base + recipe->offset, value))
        return false;
    *value += recipe->addend;
    return true;
}

static bool step_to_caller(struct unwinder *unwinder, const struct rule *rule)
{
    struct registers caller = unwinder->registers;
    uint64_t cfa = 0;

    if (!follow_recipe(unwinder, &rule->cfa, 0, &cfa))
        return false;
    caller.value[REGISTER_SP] = cfa;
    for (int i = 0; i < REGISTER_COUNT; i++) {
        uint64_t value = caller.value[i];

        /* In an epilogue, a register that is restored already may be said to lie below the copy. */
        if (!follow_recipe(unwinder, &rule->registers[i], cfa, &value) &&
            i == REGISTER_RETURN_COLUMN)
            return false;
        caller.value[i] = value;
    }
    if (!rule->is_signal)
        caller.value[REGISTER_PC] = arch_code_address(caller.value[REGISTER_RETURN_COLUMN]);

    /* Only unwind information may lead to another stack. may_go_deeper() ends its loops. */
    bool progressed = rule->needs_check ? cfa > unwinder->registers.value[REGISTER_SP]
                                        : memcmp(&caller, &unwinder->registers, sizeof caller) != 0;

    unwinder->registers = caller;
    return progressed;
}

static void add_frame(struct unwinder *unwinder, struct trace_frame frame)
{
    if (frame.site)
        jit_adjust_site(unwinder->process, frame.site);
    frame.sp = unwinder->registers.value[REGISTER_SP];
    g_array_append_val(unwinder->frames, frame);
    if (unwinder->frame_registers)
        g_array_append_val(unwinder->frame_registers, unwinder->registers);
}

/* Lets a runtime name the latest frame by what it holds. */
static void rename_frame(struct unwinder *unwinder, enum site_kind kind)
{
    struct trace_frame *last =
        &g_array_index(unwinder->frames, struct trace_frame, unwinder->frames->len - 1);
    struct unwound_frame frame = {last->site, last->pc - (kind == SITE_RETURN), kind == SITE_EXACT,
                                  &unwinder->registers, unwinder->copy};

    if (last->site && !last->site->runs_any_function)
        return;

    const struct stack *named = jit_name_frame(unwinder->process, &frame);

    if (named) {
        stack_unref(last->generated);
        last->generated = named;
    }
}

static void add_tail_calls(struct unwinder *unwinder, const struct site *caller,
                           const struct site *callee)
{
    struct site *found[MAX_TAIL_CALLS];

    for (size_t count = find_tail_calls(unwinder->process, caller, callee, found); count > 0;)
        add_frame(unwinder, (struct trace_frame){.site = found[--count]});
}

static bool unwind(struct unwinder *unwinder);

/* Whether a trial finds only known code from these registers on, and does not soon break off. */
static bool leads_to_known_code(const struct unwinder *unwinder, const struct rule *rule)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct trace_frame));
    struct unwinder trial = {unwinder->process,         unwinder->copy,
                             unwinder->registers,       frames,
                             .max_depth = TRIAL_FRAMES, .starts_in_call = true};
    bool is_sound = step_to_caller(&trial, rule) && (unwind(&trial) || frames->len >= TRIAL_FRAMES);

    /* Native code enters generated code through one stub, where a thread is hardly ever found. */
    is_sound = is_sound && frames->len > 0 && !g_array_index(frames, struct trace_frame, 0).site;
    each_element (const struct trace_frame, found, frames) {
        is_sound &= found->site || found->generated;
        stack_unref(found->generated);
    }
    return is_sound;
}

/*
 * A running thread may be in a prologue, in an epilogue, or in a stub that makes no frame. Its
 * return address is then on top of the stack, or under the saved frame pointer. False if nothing
 * fits.
 */
static bool choose_rule(const struct unwinder *unwinder, bool is_framed, struct rule *rule)
{
    struct rule framed = *rule;
    struct rule pushed = frame_pointer_rule;
    struct rule bare = frame_pointer_rule;

    if (is_framed && leads_to_known_code(unwinder, &framed))
        return true;
    pushed.cfa.base = bare.cfa.base = REGISTER_SP;
    bare.cfa.offset = CALL_PUSHED_BYTES;
    bare.registers[REGISTER_FP].kind = RECIPE_SAME;

    const struct rule *const candidates[] = {&bare, &pushed, &framed};

    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        *rule = *candidates[i];
        if (leads_to_known_code(unwinder, rule))
            return true;
    }
    return false;
}

/* Adds a frame outside every module. False if there is no rule to go on by. */
static bool add_generated_frame(struct unwinder *unwinder, enum site_kind kind, struct rule *rule)
{
    uint64_t pc = unwinder->registers.value[REGISTER_PC];
    const struct jit_code *code = jit_code_at(unwinder->process, pc - (kind == SITE_RETURN));
    bool has_rule = pc >= code->framed_from;
    bool is_open = kind == SITE_EXACT && code->may_lack_frame && unwinder->max_depth > TRIAL_FRAMES;
    /* A stub's frame pointer may be that of an outer frame, from which the rest unwinds well. */
    bool is_stub = code->rule.cfa.base == REGISTER_FP && !code->method_slot;

    *rule = code->rule;
    add_frame(unwinder, (struct trace_frame){
                            .pc = pc,
                            .generated = jit_frames(unwinder->process, code, &unwinder->registers,
                                                    unwinder->copy),
                        });
    return is_open ? choose_rule(unwinder, has_rule && !is_stub, rule) : has_rule;
}

static bool unwinds_well(const struct unanchored_frame *frame, const struct registers *registers)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct trace_frame));
    struct unwinder trial = {frame->process,
                             frame->copy,
                             *registers,
                             frames,
                             .max_depth = TRIAL_FRAMES,
                             .starts_in_call =
                                 frame->code_address != registers->value[REGISTER_PC]};
    bool is_complete = unwind(&trial);

    each_element (const struct trace_frame, found, frames)
        stack_unref(found->generated);
    return is_complete || frames->len >= TRIAL_FRAMES;
}

/* `site` is NULL in generated code. */
static void find_frame_pointer(struct unwinder *unwinder, const struct site *site, uint64_t address)
{
    __u64 *fp = &unwinder->registers.value[REGISTER_FP];

    if (*fp != UNKNOWN_FRAME_POINTER)
        return;

    const struct rule *rule = site ? &site->rule : &jit_code_at(unwinder->process, address)->rule;
    struct unanchored_frame frame = {unwinder->process, unwinder->copy, unwinder->registers, site,
                                     address};

    if (rule->cfa.base == REGISTER_FP && unwinder->max_depth > TRIAL_FRAMES)
        *fp = frame_pointer_recover(&frame, unwinds_well);
}

/* For the innermost frame. True if it is open which of its caller's calls that came from. */
static bool find_link_register(struct unwinder *unwinder, const struct site *site)
{
    __u64 *link = &unwinder->registers.value[REGISTER_RETURN_COLUMN];
    struct unanchored_frame frame = {unwinder->process, unwinder->copy, unwinder->registers, site,
                                     unwinder->registers.value[REGISTER_PC]};

    if (*link || !site || site->rule.registers[REGISTER_RETURN_COLUMN].kind != RECIPE_SAME)
        return false;

    struct recovered_link found = link_register_recover(&frame, unwinds_well);

    *link = found.return_address;
    return found.is_one_of_several;
}

struct deep_frames {
    uint64_t look_ns;
    guint count;
};

/* Only recursion makes a stack very deep, and that stays on one stack. A loop does not. */
static bool may_go_deeper(const struct unwinder *unwinder)
{
    const GArray *frames = unwinder->frames;
    struct process *process = unwinder->process;

    if (frames->len < MAX_STACK_DEPTH)
        return frames->len < unwinder->max_depth;

    struct deep_frames *spent =
        attached_struct(&process->attachments, "deep frames", sizeof *spent, g_free);

    if (spent->look_ns != process->seen_ns)
        *spent = (struct deep_frames){.look_ns = process->seen_ns};
    if (frames->len >= unwinder->max_depth || spent->count++ >= MAX_DEEP_FRAMES) {
        notes_add(image_cache_notes(process->images),
                  "Pid %u has over %d frames in one stack, or %d in its deep ones. The outer "
                  "frames were not read, nor the locks that only those show.",
                  process->id.pid, MAX_TRACE_DEPTH, MAX_DEEP_FRAMES);
        return false;
    }
    return unwinder->registers.value[REGISTER_SP] >
           g_array_index(frames, struct trace_frame, frames->len - 1).sp;
}

/* A sample has a copy of one stack only, so the other is read from the process, into `earlier`. */
static bool return_to_earlier_stack(struct unwinder *unwinder, const struct site *site,
                                    struct stack_copy *earlier)
{
    __u64 *sp = &unwinder->registers.value[REGISTER_SP];

    *sp = jit_find_earlier_stack(unwinder->process, site, unwinder->copy, *sp);
    unwinder->copy = earlier;
    return *sp != 0;
}

static bool add_frames(struct unwinder *unwinder, struct stack_copy *earlier)
{
    const struct rule *previous = NULL;
    const struct site *callee = NULL;
    struct rule generated_rule;
    bool is_vague = false;

    while (may_go_deeper(unwinder)) {
        uint64_t pc = unwinder->registers.value[REGISTER_PC];
        bool is_in_call = previous ? !previous->is_signal : unwinder->starts_in_call;
        enum site_kind kind = is_in_call ? SITE_RETURN : SITE_EXACT;
        const struct module *module =
            process_code_at(unwinder->process, pc - (kind == SITE_RETURN));
        struct site *site = module ? site_get(module->image, pc - module->bias, kind) : NULL;
        const struct rule *rule = site ? &site->rule : &generated_rule;

        if (kind == SITE_RETURN && pc < PAGE_BYTES)
            return false;
        if (previous && previous->needs_check && is_in_call && site &&
            image_has_file(site->image) && !site->follows_call && !rule->is_signal)
            return false;
        if (kind == SITE_RETURN && callee && !callee->omits_tail_calls)
            add_tail_calls(unwinder, site, callee);
        find_frame_pointer(unwinder, site, pc - is_in_call);
        if (site && is_vague)
            site = site_get(site->image, site->address, SITE_SOMEWHERE);
        is_vague = !previous && find_link_register(unwinder, site);
        if (site)
            add_frame(unwinder, (struct trace_frame){.site = site, .pc = pc});
        else if (!add_generated_frame(unwinder, kind, &generated_rule))
            return false;
        rename_frame(unwinder, kind);

        /* The ABI has a thread's first function clear the frame pointer. */
        if (rule->is_outermost || (rule->needs_check && rule->cfa.base == REGISTER_FP &&
                                   unwinder->registers.value[REGISTER_FP] == 0))
            return true;
        /* A function that has made a call no longer has its return address in the register. */
        if (kind == SITE_RETURN && rule->registers[REGISTER_RETURN_COLUMN].kind == RECIPE_SAME)
            return false;
        if (rule->left_stack && !return_to_earlier_stack(unwinder, site, earlier))
            return false;
        if (!step_to_caller(unwinder, rule))
            return false;
        previous = rule;
        callee = site;
    }
    return false;
}

/* Returns whether it reached the outermost frame. */
static bool unwind(struct unwinder *unwinder)
{
    struct stack_copy *first = unwinder->copy;
    struct stack_copy earlier = {.live = unwinder->process};
    bool is_complete = add_frames(unwinder, &earlier);

    unwinder->copy = first;
    stack_copy_clear(&earlier);
    return is_complete;
}

/*
 * A stack that changed as it was read ends in words that are no code. Returns whether it had any.
 */
static bool drop_junk(const struct unwinder *unwinder)
{
    GArray *frames = unwinder->frames;
    guint kept = frames->len;

    while (kept > 1 && !g_array_index(frames, struct trace_frame, kept - 1).site &&
           !g_array_index(frames, struct trace_frame, kept - 1).generated)
        kept--;
    if (kept == frames->len || !jit_names_all_code(unwinder->process))
        return false;
    g_array_set_size(frames, kept);
    if (unwinder->frame_registers)
        g_array_set_size(unwinder->frame_registers, kept);
    return true;
}

struct trace *trace_unwind(struct process *process, struct stack_copy *copy, GArray *registers)
{
    g_autoptr(GArray) frames = g_array_sized_new(false, false, sizeof(struct trace_frame), 64);
    struct unwinder unwinder = {process, copy,      copy->registers,
                                frames,  registers, .max_depth = MAX_TRACE_DEPTH};
    bool complete = unwind(&unwinder);

    complete &= !drop_junk(&unwinder);

    struct trace *trace = g_malloc(sizeof *trace + frames->len * sizeof *trace->frames);

    *trace = (struct trace){.truncated = !complete};
    each_element (const struct trace_frame, frame, frames) {
        trace->frames[trace->depth++] = *frame;
        image_ref(frame->site ? frame->site->image : NULL);
    }
    return trace;
}

struct trace *trace_of_sleeper(struct process *process, const struct registers *start,
                               GArray *registers)
{
    struct stack_copy copy;

    process->is_current = true;
    stack_copy_of_sleeper(&copy, process, start);

    struct trace *trace = trace_unwind(process, &copy, registers);

    stack_copy_clear(&copy);
    return trace;
}

struct trace *trace_create_empty(void)
{
    struct trace empty = {.truncated = true};

    return g_memdup2(&empty, sizeof empty);
}

void trace_destroy(struct trace *trace)
{
    if (!trace)
        return;
    stack_unref(trace->beyond);
    for (size_t i = 0; i < trace->depth; i++) {
        image_unref(trace->frames[i].site ? trace->frames[i].site->image : NULL);
        stack_unref(trace->frames[i].generated);
    }
    g_free(trace);
}

const char *trace_function(const struct trace *trace, size_t index)
{
    const struct site *site = index < trace->depth ? trace->frames[index].site : NULL;

    return site && site->name ? site->name : "";
}

bool trace_is_signal(const struct trace *trace, size_t index)
{
    const struct site *site = index < trace->depth ? trace->frames[index].site : NULL;

    return site && site->rule.is_signal;
}

bool trace_missed_module(const struct trace *trace, const struct process *process)
{
    for (size_t i = 0; i < trace->depth; i++) {
        const struct trace_frame *frame = &trace->frames[i];

        if (!frame->site && !frame->generated && process_code_at(process, frame->pc))
            return true;
    }
    return false;
}

bool trace_expects_symbols(const struct trace *trace)
{
    for (size_t i = 0; i < trace->depth; i++) {
        if (trace->frames[i].site && image_expects_symbols(trace->frames[i].site->image))
            return true;
    }
    return false;
}

/* The frames borrow their names. */
static void append_frames(GArray *frames, const struct trace_frame *from, name_t signal_name)
{
    struct frame frame = {.offset = from->pc};

    if (from->generated) {
        g_array_append_vals(frames, from->generated->frames, from->generated->depth);
    } else if (!from->site) {
        g_array_append_val(frames, frame);
    } else if (from->site->rule.is_signal) {
        frame = (struct frame){signal_name, image_name(from->site->image),
                               .flags = FRAME_SIGNAL | FRAME_SYSTEM, .offset = from->site->address};
        g_array_append_val(frames, frame);
    } else {
        const struct stack *source = site_frames(from->site);

        for (size_t i = 0; i < source->depth; i++) {
            frame = source->frames[i];
            frame.flags |= from->pc ? 0 : FRAME_TAIL_CALL;
            g_array_append_val(frames, frame);
        }
    }
}

static const struct stack *create_bounded(GArray *frames, bool truncated)
{
    struct frame gap = {0};

    if (frames->len > MAX_STACK_DEPTH) {
        guint inner = MAX_STACK_DEPTH - OUTER_FRAMES - 1;
        guint cut = frames->len - inner - OUTER_FRAMES;

        gap = frame_gap("%u frames left out", cut);
        g_array_remove_range(frames, inner, cut);
        g_array_insert_val(frames, inner, gap);
    }

    const struct stack *stack = stack_create((struct frame *)frames->data, frames->len, truncated);

    frame_clear(&gap);
    return stack;
}

const struct stack *trace_resolve(const struct trace *trace)
{
    g_autoptr(GArray) frames = g_array_sized_new(false, false, sizeof(struct frame), 64);
    name_t signal_name = name_new("<signal handler>");

    for (size_t i = 0; i < trace->depth; i++) {
        append_frames(frames, &trace->frames[i], signal_name);
        for (guint j = 0; i + 1 == trace->wrappers && j < frames->len; j++)
            g_array_index(frames, struct frame, j).flags |= FRAME_SYSTEM;
    }
    if (trace->beyond)
        g_array_append_vals(frames, trace->beyond->frames, trace->beyond->depth);
    jit_fade_runtime((struct frame *)frames->data, frames->len);

    const struct stack *stack =
        create_bounded(frames, trace->beyond ? trace->beyond->truncated : trace->truncated);

    name_unref(signal_name);
    return stack;
}
