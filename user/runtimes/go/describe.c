#include "runtimes/go/describe.h"

#include "runtimes/go/types.h"

#define RECENT_WORDINGS 509

static const struct wait_type mutex_type = {"sync.Mutex", WAIT_LOCK};
static const struct wait_type rwmutex_type = {"sync.RWMutex", WAIT_LOCK};
static const struct wait_type once_type = {"sync.Once", WAIT_LOCK};
static const struct wait_type group_type = {"sync.WaitGroup", WAIT_DEPENDENCY};
static const struct wait_type cond_type = {"sync.Cond", WAIT_DEPENDENCY};
static const struct wait_type channel_type = {"channel", WAIT_DEPENDENCY};
static const struct wait_type select_type = {"select", WAIT_DEPENDENCY};
static const struct wait_type turn_type = {"descriptor lock", WAIT_DEPENDENCY};
static const struct wait_type descriptor_type = {"descriptor", WAIT_IDLE};
static const struct wait_type timer_type = {"timer", WAIT_IDLE};
static const struct wait_type runtime_type = {"Go runtime", WAIT_IDLE};

/* Most goroutines that wait to be told something wait for work. The main one awaits a result. */
static const struct {
    const struct wait_type *type;
    const char *words; /* the whole text, or if it begins with a space, what follows the object */
    bool is_told;
} kinds[GO_WAIT_KINDS] = {
    [GO_WAIT_NONE] = {&runtime_type, .words = "its turn on a processor"},
    [GO_WAIT_MUTEX] = {.type = &mutex_type},
    [GO_WAIT_WRITERS] = {&rwmutex_type, .words = " (write, behind another writer)"},
    [GO_WAIT_READERS] = {&rwmutex_type, .words = " (write)"},
    [GO_WAIT_RLOCK] = {&rwmutex_type, .words = " (read)"},
    [GO_WAIT_GROUP] = {.type = &group_type},
    [GO_WAIT_COND] = {&cond_type, .is_told = true},
    [GO_WAIT_ONCE] = {.type = &once_type},
    [GO_WAIT_FILE_TURN] = {&turn_type, .words = "another goroutine that uses the same descriptor"},
    [GO_WAIT_RECEIVE] = {&channel_type, .is_told = true},
    [GO_WAIT_SEND] = {.type = &channel_type},
    [GO_WAIT_SELECT] = {&select_type, .is_told = true},
    [GO_WAIT_FOREVER] = {&runtime_type, .words = "nothing, in an empty select"},
    [GO_WAIT_SLEEP] = {&timer_type, .words = "the end of a sleep"},
    [GO_WAIT_DESCRIPTOR] = {.type = &descriptor_type},
    [GO_WAIT_RUNTIME] = {&runtime_type, .words = "the Go runtime"},
};

struct wording {
    struct go_wait wait;
    name_t name;
    name_t text; /* NULL in a free slot */
};

struct go_describer {
    const struct go *go;
    GHashTable *type_names;
    struct wording recent[RECENT_WORDINGS]; /* crowds have the same wait */
};

struct go_describer *go_describer_create(const struct go *go)
{
    struct go_describer *describer = g_new0(struct go_describer, 1);

    describer->go = go;
    describer->type_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return describer;
}

void go_describer_destroy(struct go_describer *describer)
{
    g_hash_table_unref(describer->type_names);
    for (size_t i = 0; i < RECENT_WORDINGS; i++) {
        name_unref(describer->recent[i].name);
        name_unref(describer->recent[i].text);
    }
    g_free(describer);
}

static const char *element_of(struct go_describer *describer, const struct go_wait *wait)
{
    char *name = g_hash_table_lookup(describer->type_names, (void *)wait->element);

    if (!name) {
        name = g_strdup(go_type_name(describer->go, wait->element).text);
        g_hash_table_insert(describer->type_names, (void *)wait->element, name);
    }
    return *name ? name : "?";
}

static name_t word_channel(struct go_describer *describer, const struct goroutine *goroutine)
{
    const struct go_wait *wait = &goroutine->wait;
    const char *noun = wait->kind == GO_WAIT_SEND ? "room in" : "a value from";

    if (wait->kind == GO_WAIT_SELECT && wait->channels != 1)
        return name_printf("any of %u channels in a select", wait->channels);
    if (wait->kind == GO_WAIT_SELECT)
        noun = "the only live case of a select, on";
    if (!wait->object)
        return name_printf("%s %s channel", noun, goroutine->waiting ? "a" : "a nil");
    return name_printf("%s channel 0x%" PRIx64 " (chan %s)", noun, wait->object,
                       element_of(describer, wait));
}

static name_t word_wait(struct go_describer *describer, const struct goroutine *goroutine,
                        const struct wait *wait)
{
    const struct go_wait *own = &goroutine->wait;
    const char *words = kinds[own->kind].words ?: "";

    if (*words && *words != ' ')
        return name_new(words);
    if (wait->type == &channel_type || wait->type == &select_type)
        return word_channel(describer, goroutine);
    if (!own->object)
        return name_printf("a %s%s", wait->type->name, words);
    if (own->kind == GO_WAIT_DESCRIPTOR)
        return name_printf("descriptor %d to be %s", own->fd,
                           own->is_writing ? "writable" : "readable");

    g_autofree char *label = wait_label(wait);

    return name_printf("%s%s", label, words);
}

/* Only a variable can have a name, and only in a file with symbols. */
static name_t name_object(const struct go *go, uint64_t object)
{
    const struct go_module *module = go->module;
    struct go_range variables = {module->text.end, module->plain_bss.end};

    return go_range_has(variables, object - go->bias) ? process_name_at(go->process, object) : NULL;
}

static void word(struct go_describer *describer, const struct goroutine *goroutine,
                 struct wait *wait)
{
    struct go_wait own = goroutine->wait;

    /* A select's words have only the number of its channels. */
    own.object = own.channels > 1 ? 0 : own.object;

    struct wording *known =
        &describer
             ->recent[(own.object / 8 + own.kind + own.channels * GO_WAIT_KINDS) % RECENT_WORDINGS];

    if (!known->text || known->wait.kind != own.kind || known->wait.object != own.object ||
        known->wait.channels != own.channels || known->wait.is_writing != own.is_writing) {
        name_unref(known->name);
        name_unref(known->text);
        wait->name = name_object(describer->go, own.object);
        *known = (struct wording){own, wait->name, word_wait(describer, goroutine, wait)};
    }
    wait->name = name_ref(known->name);
    wait->text = name_ref(known->text);
}

/*
 * A signal and a timer come from outside the program's own work. Nothing comes from a nil channel.
 */
static bool awaits_result(const struct goroutine *goroutine)
{
    const struct go_wait *wait = &goroutine->wait;

    if (wait->kind == GO_WAIT_RECEIVE && !goroutine->waiting)
        return true;
    return goroutine_is_main(goroutine) && !wait->is_timed && !wait->awaits_signal;
}

void go_describe_wait(struct go_describer *describer, const struct goroutine *goroutine,
                      struct wait *wait)
{
    const struct go_wait *own = &goroutine->wait;
    struct process *process = describer->go->process;

    wait_begin(wait, kinds[own->kind].type, (uint64_t)process_key(process->id), own->object);
    word(describer, goroutine, wait);
    wait->timed = own->is_timed;
    wait->is_idle =
        goroutine->path->is_of_runtime || (kinds[own->kind].is_told && !awaits_result(goroutine));
}
