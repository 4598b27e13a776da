/*
 * Blame goes to the stack that releases a monitor, but the compilers record no scope for that call,
 * as a thread cannot stop in it. It also lies out of line, so the entries beside it are of other
 * code.
 *
 * The call is given the monitor's slot in the frame, and each scope lists the slots of the monitors
 * that its method holds. Blocks that follow each other share a slot. Of those we take the last that
 * comes before the place where the call's path joins the main one again. A compiler may rotate a
 * loop so that the release comes first, and then we name a method only if no other uses the slot.
 */
#include "runtimes/hotspot/unlocks.h"

#include "arch/arch.h"
#include "arch/decoder.h"

#define MAX_ARGUMENT_BYTES 48 /* from the instruction that names the slot to the return address */
#define MAX_STEPS_TO_JUMP  6
#define MAX_ENTRIES        8192
#define MAX_SCOPES         128
#define MAX_MONITORS       16
#define MAX_REMEMBERED     1024
#define NO_SLOT            (-1)

/* A Location has flags, and above them an offset from the stack pointer in units of four bytes. */
#define LOCATION_SHIFT 5
#define LOCATION_UNIT  4
/* The kinds of value that are followed by just one number. */
#define VALUE_IN_LOCATION  0
#define VALUE_CONSTANT_OOP 2

struct search {
    const struct hotspot *jvm;
    const struct compiled_method *method;
    struct decoder *decoder;
    int64_t slot;
};

static bool decode(const struct search *search, uint64_t address, struct instruction *step)
{
    struct code_window window = {.address = address, .count = DECODER_WINDOW_BYTES};

    return process_read(search->jvm->process, address, window.bytes, window.count) &&
           decoder_read(search->decoder, &window, step);
}

static bool leads_to_call(const struct search *search, uint64_t from, uint64_t return_address)
{
    struct instruction step = {.next = from};

    while (step.flow == FLOW_NEXT && step.next < return_address) {
        if (!decode(search, step.next, &step))
            return false;
    }
    return step.flow == FLOW_CALL && step.next == return_address;
}

static int64_t find_slot(const struct search *search, uint64_t return_address)
{
    for (uint64_t back = arch.instruction_alignment; back <= MAX_ARGUMENT_BYTES;
         back += arch.instruction_alignment) {
        struct instruction step;

        if (decode(search, return_address - back, &step) && step.effect == EFFECT_SET &&
            step.read == REGISTER_SP && step.written != REGISTER_SP && step.constant >= 0 &&
            leads_to_call(search, step.next, return_address))
            return step.constant;
    }
    return NO_SLOT;
}

/* Where code that is out of line jumps back to. Other code is on the main path already. */
static uint64_t place_on_main_path(const struct search *search, uint64_t address)
{
    struct instruction step = {.next = address};

    for (int i = 0; i < MAX_STEPS_TO_JUMP && step.flow == FLOW_NEXT; i++) {
        if (!decode(search, step.next, &step))
            return address;
    }
    return step.flow == FLOW_JUMP && step.target && step.target < address ? step.target : address;
}

static bool has_slot(const struct search *search, uint64_t monitors)
{
    struct hotspot_stream stream = {search->jvm, .address = search->method->scopes + monitors};
    uint32_t count = hotspot_stream_number(&stream);

    for (uint32_t i = 0; i < MIN(count, MAX_MONITORS); i++) {
        int64_t slot = (int64_t)(hotspot_stream_number(&stream) >> LOCATION_SHIFT) * LOCATION_UNIT;
        uint32_t owner_kind = hotspot_stream_number(&stream);

        if (owner_kind != VALUE_IN_LOCATION && owner_kind != VALUE_CONSTANT_OOP)
            return false;
        hotspot_stream_number(&stream);

        bool is_eliminated = peek_number(search->jvm->process, stream.address++, 1);

        if (slot == search->slot && !is_eliminated)
            return true;
    }
    return false;
}

struct holding_scope {
    uint64_t scope; /* 0 if there is none */
    uint32_t method;
};

/* The scope in this chain whose method holds the slot's monitor. */
static struct holding_scope find_holder(const struct search *search, uint64_t scope)
{
    enum {
        CALLER,
        METHOD,
        BYTECODE,
        LOCALS,
        EXPRESSIONS,
        MONITORS,
        NUMBERS
    };
    struct hotspot_stream stream = {.jvm = search->jvm};
    uint32_t numbers[NUMBERS];

    for (int depth = 0; scope && depth < MAX_SCOPES; depth++) {
        stream.address = search->method->scopes + scope;
        for (int i = 0; i < NUMBERS; i++)
            numbers[i] = hotspot_stream_number(&stream);
        if (numbers[MONITORS] && has_slot(search, numbers[MONITORS]))
            return (struct holding_scope){scope, numbers[METHOD]};
        scope = numbers[CALLER];
    }
    return (struct holding_scope){0};
}

static uint64_t find_last_holder(const struct search *search, uint64_t before)
{
    const struct compiled_method *method = search->method;
    uint64_t best_place = 0;
    uint64_t best = 0;
    struct holding_scope any = {0};
    bool is_shared = false;

    for (uint64_t i = 0; method->entries <= MAX_ENTRIES && i < method->entries; i++) {
        uint64_t entry = method->first_entry + i * method->entry_bytes;
        struct holding_scope holder =
            find_holder(search, hotspot_number(search->jvm, entry, HOTSPOT_PC_SCOPE, 4));

        if (!holder.scope)
            continue;
        any = any.scope ? any : holder;
        is_shared |= holder.method != any.method;

        uint64_t place = place_on_main_path(
            search, method->code + hotspot_number(search->jvm, entry, HOTSPOT_PC_OFFSET, 4));

        if (place <= before && place > best_place) {
            best_place = place;
            best = holder.scope;
        }
    }
    return best || is_shared ? best : any.scope;
}

/* A search reads all of a method's scopes, so its answer is kept for as long as the method is. */
struct answer {
    struct compiled_method method;
    bool is_unlock;
    uint64_t scope;
};

static struct answer *answer_for(struct process *process, uint64_t return_address)
{
    GHashTable *answers = attached_table(&process->attachments, "hotspot unlocks", g_free);

    if (g_hash_table_size(answers) >= MAX_REMEMBERED)
        g_hash_table_remove_all(answers);
    if (!g_hash_table_contains(answers, (void *)return_address))
        g_hash_table_insert(answers, (void *)return_address, g_new0(struct answer, 1));
    return g_hash_table_lookup(answers, (void *)return_address);
}

bool unlock_find_scope(const struct hotspot *jvm, const struct compiled_method *method,
                       uint64_t return_address, uint64_t *scope)
{
    struct answer *answer = answer_for(jvm->process, return_address);

    if (memcmp(&answer->method, method, sizeof *method) != 0) {
        struct search search = {jvm, method, .decoder = decoder_create()};

        search.slot = find_slot(&search, return_address);
        *answer = (struct answer){*method, .is_unlock = search.slot != NO_SLOT};
        if (answer->is_unlock)
            answer->scope = find_last_holder(&search, place_on_main_path(&search, return_address));
        decoder_destroy(search.decoder);
    }
    *scope = answer->scope;
    return answer->is_unlock;
}
