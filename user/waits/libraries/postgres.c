/*
 * An LWLock begins with the number of its "tranche", which GetLWLockIdentifier() turns into a name.
 * Up to version 16 that looks in two arrays: one for the single locks, and one for the groups whose
 * numbers follow theirs. Later versions have one array for both. The arrays have no symbols in a
 * stripped program, so they are found as the addresses in that function's code which lead to a
 * name that we know.
 */
#include "waits/libraries/postgres.h"

#include "code/values.h"
#include "elf/symbols/symbols.h"
#include "elf/unwind/code.h"
#include "process/peek.h"

#define NAMING_FUNCTION    "GetLWLockIdentifier"
#define MAX_FUNCTION_BYTES 1024
#define MAX_TRANCHES       256
#define ANY_SINGLE         "WALWrite"
#define FIRST_GROUP        "XactBuffer"
/* An array's end cannot be seen. This is the last group that every version since 13 has. */
#define LAST_GROUP "PerXactPredicateList"

const struct module *postgres_module(const struct process *process)
{
    const struct module *module = peek_module(process, "postgres");
    struct symbol function;

    return module && image_export(module->image, NAMING_FUNCTION, &function) ? module : NULL;
}

/*
 * Appends up to `count` names of the array. Returns whether it came to LAST_GROUP, and stops then.
 */
static bool read_names(const struct process *process, uint64_t array, size_t count,
                       GPtrArray *names)
{
    for (size_t i = 0; i < count && names->len < MAX_TRANCHES; i++) {
        uint64_t text = peek_word(process, array + i * sizeof(uint64_t));

        g_ptr_array_add(names, text ? (void *)name_new(peek_text(process, text).text) : NULL);
        if (g_strcmp0(names->pdata[names->len - 1], LAST_GROUP) == 0)
            return true;
    }
    return false;
}

/* `candidate` is the array of groups, or of both kinds, if this returns the names. */
static GPtrArray *try_array(const struct process *process, const struct module *module,
                            uint64_t candidate)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func((GDestroyNotify)name_unref);
    struct symbol singles;

    if (image_export(module->image, "IndividualLWLockNames", &singles)) {
        if (strcmp(peek_text(process, peek_word(process, candidate)).text, FIRST_GROUP) != 0)
            return NULL;
        read_names(process, module->bias + singles.start, singles.size / sizeof(uint64_t), names);
    }
    if (!read_names(process, candidate, MAX_TRANCHES, names))
        return NULL;
    each_item (const char, name, names) {
        if (g_strcmp0(name, ANY_SINGLE) == 0)
            return g_steal_pointer(&names);
    }
    return NULL;
}

/* By tranche; some may be NULL. NULL if they are not found. */
static GPtrArray *find_names(const struct process *process, const struct module *module)
{
    struct symbol function = {0};
    struct instruction step;
    struct values values;
    GPtrArray *names = NULL;

    image_export(module->image, NAMING_FUNCTION, &function);
    values_init(&values);
    for (uint64_t at = function.start;
         !names && at - function.start < MIN(function.size, MAX_FUNCTION_BYTES) &&
         code_decode(module->image, at, &step);
         at = step.next) {
        values_step(&values, &step);
        if (step.effect != EFFECT_SET || step.written == NO_REGISTER)
            continue;

        struct value value = values.registers[step.written];

        if (value.unknown == NO_UNKNOWN && image_contains(module->image, value.offset))
            names = try_array(process, module, module->bias + value.offset);
    }
    return names;
}

/* NULL if the process has just gone, in which case another will tell. */
static const GPtrArray *names_of(const struct process *process, const struct module *module,
                                 uint64_t lock)
{
    GData **attachments = image_attachments(module->image);
    GPtrArray *names = g_datalist_get_data(attachments, "tranches");
    char byte;

    if (names)
        return names;
    names = find_names(process, module) ?: g_ptr_array_new();
    if (!process_read(process, lock, &byte, 1)) {
        g_ptr_array_unref(names);
        return NULL;
    }
    g_datalist_set_data_full(attachments, "tranches", names, (GDestroyNotify)g_ptr_array_unref);
    return names;
}

/* The single locks last as long as the server. A group's may lie in memory that is used again. */
static bool is_single(const GPtrArray *names, uint16_t tranche)
{
    for (guint i = tranche + 1; i < names->len; i++) {
        if (g_strcmp0(names->pdata[i], FIRST_GROUP) == 0)
            return true;
    }
    return false;
}

name_t postgres_name_lwlock(struct process *process, uint64_t address)
{
    const struct module *module = postgres_module(process);
    GHashTable *singles =
        attached_table(&process->attachments, "single lwlocks", (GDestroyNotify)name_unref);
    name_t name = g_hash_table_lookup(singles, GSIZE_TO_POINTER(address));
    uint16_t tranche;

    if (name || !module || !process_read(process, address, &tranche, sizeof tranche))
        return name_ref(name);

    const GPtrArray *names = names_of(process, module, address);

    name = names && tranche < names->len ? names->pdata[tranche] : NULL;
    if (name && is_single(names, tranche) && g_hash_table_size(singles) < MAX_TRANCHES)
        g_hash_table_insert(singles, GSIZE_TO_POINTER(address), (void *)name_ref(name));
    return name_ref(name);
}
