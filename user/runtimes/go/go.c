/*
 * A stripped Go program names its functions and none of its variables. So each variable of the
 * runtime is sought among the addresses that a known function uses, and is accepted only if it
 * holds what it should. The function that allocates goroutines uses the descriptor of their type,
 * whose fields lead to the other structs, so few offsets are taken on trust.
 */
#include "runtimes/go/go.h"

#include "arch/references.h"
#include "runtimes/go/types.h"
#include "util/notes.h"

#define MAX_FUNCTION_BYTES  16384
#define DEAD_STATUS         6
#define RETRY_NS            (100 * NS_PER_MS) /* doubled at each failure */
#define MAX_RETRY_DOUBLINGS 10

struct found {
    bool was_sought;
    unsigned modules_version;
    struct go go; /* it has an image if the process runs Go, and `allgs` once that can be read */
    const char *lack; /* what could not be made out, or NULL */
    unsigned failures;
    uint64_t retry_ns;
};

#define AT(member) offsetof(struct go_layout, member)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the names of members cannot have them */
#define FIELD(owner, name) AT(owner.type), #name, .offset = AT(owner.name)

static const struct wanted_field {
    size_t owner; /* where the layout has the type that has the field */
    const char *name;
    size_t offset; /* where it keeps the answer */
    size_t type;   /* where it keeps the field's type, or 0 */
    /* From Go 1.26 the field is a pair, since the collector hides the first word to find leaks. */
    bool may_be_pair;
} wanted_fields[] = {
    {FIELD(g, sched), .type = AT(gobuf.type)},
    {FIELD(g, waiting), .type = AT(sudog.type)},
    {FIELD(g, m), .type = AT(m.type)},
    {AT(g.type), "_defer", .offset = AT(g.defer)},
    {FIELD(g, stack)},
    {FIELD(g, syscallsp)},
    {FIELD(g, syscallpc)},
    {FIELD(g, atomicstatus)},
    {FIELD(g, goid)},
    {FIELD(g, trackingSeq)},
    {FIELD(g, lockedm)},
    {FIELD(g, gopc)},
    {FIELD(g, startpc)},
    {FIELD(gobuf, sp)},
    {FIELD(gobuf, pc)},
    {FIELD(gobuf, g)},
    {FIELD(gobuf, lr)},
    {FIELD(sudog, g)},
    {FIELD(sudog, next)},
    {FIELD(sudog, prev)},
    {FIELD(sudog, waitlink)},
    {FIELD(sudog, elem), .may_be_pair = true},
    {FIELD(sudog, c), .may_be_pair = true},
    {FIELD(m, g0)},
    {FIELD(m, procid)},
    {FIELD(m, curg)},
    {FIELD(m, lockedg)},
    {FIELD(m, alllink)},
    {FIELD(pollDesc, rd)},
    {FIELD(pollDesc, wd)},
};

GArray *go_references_of(const struct go *go, const char *function)
{
    GArray *addresses = g_array_new(false, false, sizeof(uint64_t));
    struct go_function found;
    uint8_t code[MAX_FUNCTION_BYTES];

    if (go_function_named(go->image, function, &found))
        arch_find_references(
            code,
            image_read(go->image, found.start, code, MIN(found.end - found.start, sizeof code)),
            found.start + go->bias, addresses);
    return addresses;
}

/* The function uses the type's descriptor, or a variable that points to it. */
static uint64_t find_type(const struct go *go, const char *function, const char *name)
{
    g_autoptr(GArray) addresses = go_references_of(go, function);

    each_element (const uint64_t, address, addresses) {
        uint64_t in_file = *address - go->bias;
        bool is_variable =
            go_range_has(go->module->data, in_file) || go_range_has(go->module->bss, in_file);
        uint64_t type =
            go_type_pointed_to(go, is_variable ? peek_word(go->process, *address) : *address);

        if (strcmp(go_type_name(go, type).text, name) == 0)
            return type;
    }
    return 0;
}

/* A struct's size follows its type in the layout. A copy has room for a word at any field. */
static bool read_field(struct go *go, const struct wanted_field *wanted)
{
    char *layout = (char *)&go->layout;
    uint64_t owner = go_word(layout, wanted->owner);
    uint32_t *bytes = (uint32_t *)(layout + wanted->owner + sizeof owner);
    struct go_field field;

    if (!owner && wanted->owner == AT(pollDesc.type))
        return true;
    if (!go_type_field(go, owner, wanted->name, &field) || field.offset >= GO_MAX_STRUCT_BYTES / 4)
        return false;
    if (wanted->may_be_pair && field.bytes == 2 * sizeof(uint64_t))
        field.offset += sizeof(uint64_t);
    *(uint32_t *)(layout + wanted->offset) = field.offset;
    *bytes = MAX(*bytes, field.offset + sizeof(uint64_t));
    if (wanted->type)
        memcpy(layout + wanted->type, &field.type, sizeof field.type);
    return true;
}

/* Returns the name of what is missing, or NULL. */
static const char *read_layout(struct go *go)
{
    struct go_layout *layout = &go->layout;

    *layout = (struct go_layout){
        .g.type = find_type(go, "runtime.malg", "runtime.g"),
        .pollDesc.type = find_type(go, "internal/poll.runtime_pollSetDeadline", "runtime.pollDesc"),
    };
    if (!layout->g.type)
        return "runtime.g";
    for (size_t i = 0; i < G_N_ELEMENTS(wanted_fields); i++) {
        if (!read_field(go, &wanted_fields[i]))
            return wanted_fields[i].name;
    }
    layout->g.bytes = MAX(layout->g.bytes, MAX(layout->g.sched + layout->gobuf.bytes,
                                               layout->g.stack + 2 * sizeof(uint64_t)));
    return NULL;
}

bool go_is_goroutine(const struct go *go, uint64_t address)
{
    return address &&
           peek_word(go->process, address + go->layout.g.sched + go->layout.gobuf.g) == address;
}

bool go_has_main(const struct go *go)
{
    uint64_t first = peek_word(go->process, peek_word(go->process, go->allgs));

    return peek_word(go->process, first + go->layout.g.goid) == 1 &&
           peek_number(go->process, first + go->layout.g.atomicstatus, sizeof(uint32_t)) !=
               DEAD_STATUS;
}

static bool is_allgs(const struct go *go, uint64_t address)
{
    uint64_t slice[3];

    return process_read(go->process, address, slice, sizeof slice) && slice[1] > 0 &&
           slice[1] <= slice[2] && slice[2] <= INT32_MAX &&
           go_is_goroutine(go, peek_word(go->process, slice[0]));
}

static bool is_allm(const struct go *go, uint64_t address)
{
    uint64_t m = peek_word(go->process, address);
    uint64_t g0 = m ? peek_word(go->process, m + go->layout.m.g0) : 0;

    return g0 && peek_word(go->process, g0 + go->layout.g.m) == m;
}

/* `is_right` is NULL if the function uses no other variable with pointers. */
static uint64_t find_variable(const struct go *go, const char *function,
                              bool (*is_right)(const struct go *go, uint64_t address))
{
    g_autoptr(GArray) addresses = go_references_of(go, function);

    each_element (const uint64_t, address, addresses) {
        if (*address % sizeof *address == 0 && go_range_has(go->module->bss, *address - go->bias) &&
            (!is_right || is_right(go, *address)))
            return *address;
    }
    return 0;
}

static const char *read_runtime(struct go *go)
{
    const char *lack = go->module ? read_layout(go) : "its table of functions";

    if (lack)
        return lack;
    go->allgs = find_variable(go, "runtime.allgadd", is_allgs);
    go->allm = find_variable(go, "runtime.mcommoninit", is_allm);
    go->semtable = find_variable(go, "runtime.semacquire1", NULL);
    return go->allgs ? NULL : "allgs";
}

static void destroy_found(void *data)
{
    struct found *found = data;

    image_unref(found->go.image);
    g_free(found);
}

static struct found *find_image(struct process *process)
{
    struct found *found =
        attached_struct(&process->attachments, "go", sizeof *found, destroy_found);
    const struct module *own = NULL;

    if (found->was_sought && found->modules_version == process->modules_version)
        return found;
    if (found->go.image)
        own = process_module_of(process, found->go.image);
    each_element (const struct module, module, process->modules) {
        if (!own && go_image_is_marked(module->image))
            own = module;
    }
    if (!own || own->image != found->go.image || own->bias != found->go.bias) {
        image_unref(found->go.image);
        *found = (struct found){0};
        if (own)
            found->go = (struct go){process, image_ref(own->image), own->bias,
                                    .module = go_module_of(own->image)};
    }
    found->was_sought = true;
    found->modules_version = process->modules_version;
    return found;
}

bool go_runs_in(struct process *process)
{
    return find_image(process)->go.image;
}

static void note_version(const struct found *found, GPtrArray *notes)
{
    const struct go *go = &found->go;
    int minor = go->module ? go->module->minor : 0;
    const char *version = minor ? go->module->version : "a Go of unknown version";

    if (found->lack)
        notes_add(notes,
                  "The goroutines of %s (%s) were not read, since lockbpf could not find %s in it. "
                  "It knows Go 1.%d to 1.%d.",
                  image_name(go->image), version, found->lack, GO_OLDEST_MINOR, GO_NEWEST_MINOR);
    else if (minor < GO_OLDEST_MINOR || minor > GO_NEWEST_MINOR)
        notes_add(notes,
                  "%s was built with %s, and lockbpf knows Go 1.%d to 1.%d. Its goroutines were "
                  "read, but what they wait for may be missing or wrong.",
                  image_name(go->image), version, GO_OLDEST_MINOR, GO_NEWEST_MINOR);
}

/*
 * A program that has just begun has no goroutines yet, nor relocated types, so it is tried again.
 */
const struct go *go_of(struct process *process)
{
    struct found *found = find_image(process);

    if (!found->go.image)
        return NULL;
    if (!found->go.allgs && now_ns() >= found->retry_ns) {
        found->lack = read_runtime(&found->go);
        found->retry_ns = now_ns() + (RETRY_NS << MIN(found->failures, MAX_RETRY_DOUBLINGS));
        found->failures++;
    }
    return found->go.allgs ? &found->go : NULL;
}

void go_note_version(struct process *process)
{
    if (go_of(process) || (go_runs_in(process) && !process_is_held_up(process, false)))
        note_version(find_image(process), image_cache_notes(process->images));
}
