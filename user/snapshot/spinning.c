#include "snapshot/spinning.h"

#include "model/lead.h"
#include "waits/libraries/frame_rules.h"

#define MIN_SAMPLES 8
#define MIN_REPEATS 3
#define STACK_WORDS 32

struct machine_state {
    struct registers registers;
    uint64_t stack[STACK_WORDS];
};

struct spin {
    GArray *samples;         /* of struct machine_state */
    guint callers;           /* a hash of the program's own frames */
    guint repeats;           /* samples that equal an earlier one */
    bool has_changed;        /* a sample differs from an earlier one at the same instruction */
    bool is_in_waiting_loop; /* in every sample */
    uint64_t first_ns;
    uint64_t last_ns;
};

struct spin *spin_create(void)
{
    struct spin *spin = g_new0(struct spin, 1);

    spin->samples = g_array_new(false, false, sizeof(struct machine_state));
    spin->is_in_waiting_loop = true;
    return spin;
}

void spin_destroy(struct spin *spin)
{
    g_array_unref(spin->samples);
    g_free(spin);
}

/* The index of the outermost frame that is known to be a waiting loop, or the depth. */
static size_t find_waiting_loop(const struct process *process, const struct trace *trace)
{
    for (size_t i = trace->depth; i-- > 0;) {
        if (frame_rule_spins(frame_rule_at(process, trace, i)))
            return i;
    }
    return trace->depth;
}

/* Hashes the callers of frame `index`, which stay the same while it loops. */
static guint hash_callers(const struct trace *trace, size_t index)
{
    guint hash = 0;

    for (size_t i = index + 1; i < trace->depth; i++)
        hash = hash * 31 + g_int64_hash(&trace->frames[i].pc);
    return hash;
}

/* A copy loop makes the same system call each time round, and its progress is in the kernel. */
static bool is_in_libc(const struct trace *trace)
{
    return trace->frames[0].site && image_libc(trace->frames[0].site->image) != LIBC_NONE &&
           !image_is_static(trace->frames[0].site->image);
}

static void compare_with_earlier(struct spin *spin, const struct machine_state *sample)
{
    const uint64_t *now = (const uint64_t *)sample->registers.value;

    each_element (const struct machine_state, earlier, spin->samples) {
        if (earlier->registers.value[REGISTER_PC] != now[REGISTER_PC] ||
            earlier->registers.value[REGISTER_SP] != now[REGISTER_SP])
            continue;
        if (memcmp(earlier, sample, sizeof *sample) == 0)
            spin->repeats++;
        else
            spin->has_changed = true;
        return;
    }
}

bool spin_add_sample(struct spin *spin, const struct process *process, struct stack_copy *copy,
                     const struct trace *trace)
{
    struct machine_state sample = {.registers = copy->registers};
    size_t loop = find_waiting_loop(process, trace);
    bool is_first = spin->samples->len == 0;

    if (trace->depth == 0)
        return false;
    for (int i = 0; i < STACK_WORDS; i++)
        stack_copy_read(copy, sample.registers.value[REGISTER_SP] + i * sizeof(uint64_t),
                        &sample.stack[i]);
    compare_with_earlier(spin, &sample);
    g_array_append_val(spin->samples, sample);
    spin->last_ns = now_ns();
    if (is_first) {
        spin->first_ns = spin->last_ns;
        spin->callers = hash_callers(trace, loop);
    }
    spin->is_in_waiting_loop &= loop < trace->depth && hash_callers(trace, loop) == spin->callers;
    if (spin->is_in_waiting_loop)
        return true;
    if (spin->has_changed || (is_in_libc(trace) && loop == trace->depth))
        return false;
    return spin->samples->len < SPIN_QUICK_SAMPLES || spin->repeats > 0;
}

uint64_t spin_proven_ns(const struct spin *spin)
{
    uint64_t lasted_ns = spin->last_ns - spin->first_ns;
    bool is_proven = spin->samples->len >= MIN_SAMPLES && lasted_ns >= LONG_WAIT_NS &&
                     (spin->is_in_waiting_loop || spin->repeats >= MIN_REPEATS);

    return is_proven ? lasted_ns : 0;
}
