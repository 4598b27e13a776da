#include "runtimes/cpython/asyncio/library.h"

#include "process/heap_walk.h"
#include "runtimes/cpython/containers.h"
#include "runtimes/cpython/threads.h"
#include "util/notes.h"

#define MAX_BASES        12
#define MAX_BUILT_IN     512
#define SEARCHED_WORDS   1024 /* of the interpreter's state, for sys.modules */
#define SEARCH_PERIOD_NS NS_PER_S
#define WORD             sizeof(uint64_t)

/* Offsets from the end of an object's header. */
#define MODULE_DICTIONARY 0
#define REFERENT          0
#define FUTURE_LOOP       0
#define FUTURE_CALLBACK   8

#define KIND_IS_KNOWN (1U << 31)

/* By minor version, as Modules/_asynciomodule.c and the headers have them. */
/* clang-format off */
static const struct asyncio_layout layouts[] = {
    [9] = {128, 64, 128, .frame_state = 116, .stack_top = 72, .running_loop = 152},
    [10] = {136, 72, 136, .frame_state = 108, .created = -2, .stack_top = 80, .running_loop = 152},
    [11] = {112, 72, 112, 152, .frame = 64, 59, -2, 0, 64, 128},
    [12] = {112, 72, 112, 152, .frame = 56, 51, -2, 0, 64, 112},
    [13] = {88, 80, 96, 88, .frame = 56, 51, -3, 0, 64, 312},
    [14] = {96, 88, 104, 96, 136, 56, 51, -3, 0, 64, 864},
    [15] = {96, 88, 104, 96, 136, 56, 51, 0, 4, 64, 1024},
};
/* clang-format on */

/* A class that is written in Python has no module in its name. */
static const struct {
    const char *pattern;
    uint32_t kind;
} type_names[] = {
    {"coroutine", IS_GENERATOR},
    {"generator", IS_GENERATOR},
    {"async_generator", IS_GENERATOR | IS_ASYNC_GENERATOR},
    {"async_generator_a*", IS_WRAPPER},
    {"coroutine_wrapper", IS_WRAPPER},
    {"anext_awaitable", IS_WRAPPER},
    {"method", IS_METHOD},
    {"function", IS_FUNCTION},
    {"builtin_*method", IS_BUILT_IN},
    {"NoneType", IS_NONE},
    {"_asyncio.Future", IS_NATIVE_FUTURE},
    {"Future", IS_PYTHON_FUTURE},
    {"_asyncio.Task", IS_TASK},
    {"Task", IS_TASK},
    {"_GatheringFuture", IS_GATHERING},
    {"Lock", IS_LOCK},
    {"Semaphore", IS_SEMAPHORE},
    {"Condition", IS_CONDITION},
    {"*[Tt]imeout*", IS_TIMEOUT},
    {"CancelScope", IS_TIMEOUT},  /* AnyIO */
    {"TimerContext", IS_TIMEOUT}, /* aiohttp */
    {"_GeneratorContextManagerBase", IS_GENERATOR_MANAGER},
    {"AbstractEventLoop", IS_LOOP},
    {"uvloop.loop.Loop", IS_LOOP | IS_UVLOOP},
};

/* What we keep for a process. */
struct search {
    struct asyncio asyncio;
    uint64_t runtime; /* of the interpreter that the rest is about */
    bool is_built_in;
    bool is_unknown;
    uint64_t modules; /* sys.modules */
    uint64_t module_count;
    uint64_t due_ns;
};

static void destroy_search(void *search)
{
    g_clear_pointer(&((struct search *)search)->asyncio.kinds, g_hash_table_unref);
    g_free(search);
}

static uint64_t export_of(const struct cpython *python, const char *name)
{
    const struct module *module = process_module_at(python->process, python->runtime);
    struct symbol symbol;

    return module && image_export(module->image, name, &symbol) ? module->bias + symbol.start : 0;
}

static bool is_built_in(const struct cpython *python)
{
    uint64_t entry = cpython_peek(python, export_of(python, "PyImport_Inittab"));

    for (int i = 0; i < MAX_BUILT_IN && cpython_peek(python, entry); i++, entry += 2 * WORD) {
        if (strcmp(peek_text(python->process, cpython_peek(python, entry)).text, "_asyncio") == 0)
            return true;
    }
    return false;
}

/*
 * The place of sys.modules moves between patch releases, but it is the dictionary that begins with
 * "sys".
 */
static uint64_t find_modules(const struct cpython *python)
{
    uint64_t state = cpython_main_state(python);
    uint64_t interpreter = cpython_peek(python, state + CPYTHON_THREAD_INTERPRETER);

    for (size_t i = 0; interpreter && i < SEARCHED_WORDS; i++) {
        uint64_t object = cpython_peek(python, interpreter + i * WORD);

        if (cpython_has_type(python, object, "dict") && cpython_first_key_is(python, object, "sys"))
            return object;
    }
    return 0;
}

static uint64_t global_of(const struct cpython *python, uint64_t module, const char *name)
{
    return cpython_item(python, cpython_field(python, module, MODULE_DICTIONARY), name);
}

static bool has_usual_layout(const struct asyncio *asyncio, uint64_t task_type)
{
    const struct cpython *python = asyncio->python;
    const struct asyncio_layout *layout = asyncio->layout;
    uint64_t after_name = layout->awaited + 3 * WORD;

    return cpython_size_of(python, cpython_base_of(python, task_type)) == layout->future_size &&
           cpython_size_of(python, task_type) - after_name <= 4 * WORD;
}

static void search_modules(struct search *search)
{
    struct asyncio *asyncio = &search->asyncio;
    const struct cpython *python = asyncio->python;

    search->modules = search->modules ?: find_modules(python);

    uint64_t count = cpython_length(python, search->modules);

    if (count == search->module_count)
        return;

    uint64_t module = cpython_item(python, search->modules, "asyncio.tasks");
    uint64_t task_type = global_of(python, module, "_CTask");

    /* A module that is still being imported is asked again. */
    if (!module)
        search->module_count = count;
    if (!task_type)
        return;
    asyncio->layout = &layouts[MIN(python->layout.minor, G_N_ELEMENTS(layouts) - 1)];
    search->is_unknown =
        python->layout.minor >= G_N_ELEMENTS(layouts) || !has_usual_layout(asyncio, task_type);
    if (!search->is_unknown)
        asyncio->module = module;
}

static void note_unknown(const struct cpython *python)
{
    notes_add(image_cache_notes(python->process->images),
              "%s runs %s, whose asyncio is unknown to lockbpf. Its tasks were not read.",
              python->process->command, python->version);
}

struct asyncio *asyncio_of(struct process *process)
{
    struct cpython *python = cpython_of(process);

    if (python && !python->is_readable && peek_module(process, "_asyncio."))
        note_unknown(python);
    if (!python || !python->is_readable)
        return NULL;

    struct search *search =
        attached_struct(&process->attachments, "asyncio library", sizeof *search, destroy_search);

    if (search->runtime != python->runtime) {
        *search =
            (struct search){.asyncio.kinds = search->asyncio.kinds ?: g_hash_table_new(NULL, NULL),
                            .runtime = python->runtime,
                            .is_built_in = is_built_in(python)};
    }
    search->asyncio.python = python;
    if (!search->asyncio.module && !search->is_unknown && now_ns() >= search->due_ns &&
        (search->is_built_in || peek_module(process, "_asyncio."))) {
        g_autoptr(HeapWalk) walk G_GNUC_UNUSED = heap_walk_begin(process);

        search_modules(search);
        search->due_ns = now_ns() + SEARCH_PERIOD_NS;
    }
    if (search->is_unknown)
        note_unknown(python);
    return search->asyncio.module ? &search->asyncio : NULL;
}

void asyncio_forget_types(struct asyncio *asyncio)
{
    g_hash_table_remove_all(asyncio->kinds);
    asyncio->last_slot.name = NULL;
}

static uint32_t kind_of_type(const struct cpython *python, uint64_t type)
{
    uint32_t kind = 0;

    for (int i = 0; type && i < MAX_BASES; i++, type = cpython_base_of(python, type)) {
        struct peeked_text name = cpython_name_of_type(python, type);

        for (size_t j = 0; j < G_N_ELEMENTS(type_names); j++)
            kind |= pattern_matches(type_names[j].pattern, name.text) ? type_names[j].kind : 0;
    }
    return kind;
}

uint32_t asyncio_kind_of(struct asyncio *asyncio, uint64_t object)
{
    void *type = (void *)cpython_type_of(asyncio->python, object);
    uint32_t kind = GPOINTER_TO_UINT(g_hash_table_lookup(asyncio->kinds, type));

    if (!kind) {
        kind = kind_of_type(asyncio->python, (uint64_t)type) | KIND_IS_KNOWN;
        g_hash_table_insert(asyncio->kinds, type, GUINT_TO_POINTER(kind));
    }
    return kind & ~KIND_IS_KNOWN;
}

uint64_t asyncio_attribute(struct asyncio *asyncio, uint64_t instance, const char *name)
{
    uint64_t value = instance ? cpython_attribute(asyncio->python, instance, name) : 0;

    return asyncio_kind_of(asyncio, value) & IS_NONE ? 0 : value;
}

uint64_t asyncio_slot(struct asyncio *asyncio, uint64_t instance, const char *name)
{
    const struct cpython *python = asyncio->python;
    uint64_t type = cpython_type_of(python, instance);

    if (asyncio->last_slot.type != type || asyncio->last_slot.name != name) {
        asyncio->last_slot.type = type;
        asyncio->last_slot.name = name;
        asyncio->last_slot.offset = cpython_slot_offset(python, type, name);
    }
    return asyncio->last_slot.offset ? cpython_peek(python, instance + asyncio->last_slot.offset)
                                     : 0;
}

static void note_bound(const struct asyncio *asyncio)
{
    cpython_note_bound(asyncio->python, ASYNCIO_MAX_TASKS, "asyncio tasks",
                       "the rest were not read");
}

void asyncio_list_registered(struct asyncio *asyncio, GArray *tasks)
{
    const struct cpython *python = asyncio->python;
    const char *name = python->layout.minor < 12 ? "_all_tasks" : "_scheduled_tasks";
    uint64_t weak_set = global_of(python, asyncio->module, name);

    if (!cpython_elements(python, asyncio_attribute(asyncio, weak_set, "data"), ASYNCIO_MAX_TASKS,
                          tasks))
        note_bound(asyncio);
    /* A set's order is random, and memory is read fastest in its own. */
    g_array_sort(tasks, compare_starts);
    each_element (uint64_t, task, tasks)
        *task = cpython_field(python, *task, REFERENT);
}

static bool is_linked_task(struct asyncio *asyncio, uint64_t node, uint64_t previous)
{
    const struct cpython *python = asyncio->python;

    return cpython_peek(python, node + WORD) == previous &&
           asyncio_kind_of(asyncio, node - asyncio->layout->node - python->layout.header) & IS_TASK;
}

void asyncio_list_of_thread(struct asyncio *asyncio, uint64_t loop_slot, GArray *tasks)
{
    const struct cpython *python = asyncio->python;
    uint64_t head = loop_slot + 2 * WORD;

    if (!asyncio->layout->node)
        return;
    /* The list is a ring, and each node points to the next and then to the previous. */
    if (!is_linked_task(asyncio, cpython_peek(python, head), head))
        head += WORD;
    for (uint64_t previous = head, node = cpython_peek(python, head);
         node != head && is_linked_task(asyncio, node, previous);
         previous = node, node = cpython_peek(python, node)) {
        uint64_t task = node - asyncio->layout->node - python->layout.header;

        if (tasks->len >= ASYNCIO_MAX_TASKS) {
            note_bound(asyncio);
            return;
        }
        g_array_append_val(tasks, task);
    }
}

bool asyncio_is_pending(struct asyncio *asyncio, uint64_t future)
{
    const struct cpython *python = asyncio->python;
    uint32_t kind = asyncio_kind_of(asyncio, future);

    if (kind & IS_NATIVE_FUTURE)
        return (uint32_t)cpython_field(python, future, asyncio->layout->future_state) == 0;
    /* A future that is written in Python has its state in its class until that changes. */
    return kind & IS_PYTHON_FUTURE && !asyncio_attribute(asyncio, future, "_state");
}

uint64_t asyncio_first_callback(struct asyncio *asyncio, uint64_t future)
{
    return asyncio_kind_of(asyncio, future) & IS_NATIVE_FUTURE
               ? cpython_field(asyncio->python, future, FUTURE_CALLBACK)
               : 0;
}

bool asyncio_read_task(struct asyncio *asyncio, uint64_t address, struct asyncio_task *task)
{
    const struct cpython *python = asyncio->python;
    const struct asyncio_layout *layout = asyncio->layout;
    uint32_t kind = asyncio_kind_of(asyncio, address);

    if (!(kind & IS_TASK) || !asyncio_is_pending(asyncio, address))
        return false;
    if (kind & IS_NATIVE_FUTURE) {
        *task = (struct asyncio_task){
            .loop = cpython_field(python, address, FUTURE_LOOP),
            .awaited = cpython_field(python, address, layout->awaited),
            .coroutine = cpython_field(python, address, layout->awaited + WORD),
            .name = cpython_field(python, address, layout->awaited + 2 * WORD),
            .is_being_cancelled =
                layout->cancellations &&
                (uint32_t)cpython_field(python, address, layout->cancellations) > 0,
        };
    } else {
        *task = (struct asyncio_task){
            .loop = asyncio_attribute(asyncio, address, "_loop"),
            .awaited = asyncio_attribute(asyncio, address, "_fut_waiter"),
            .coroutine = asyncio_attribute(asyncio, address, "_coro"),
            .name = asyncio_attribute(asyncio, address, "_name"),
            .is_being_cancelled =
                cpython_unsigned(python,
                                 asyncio_attribute(asyncio, address, "_num_cancels_requested")) > 0,
        };
    }
    return task->loop && task->coroutine;
}

/* From 3.12, a task keeps only its number until somebody asks for its name. */
name_t asyncio_task_name(struct asyncio *asyncio, const struct asyncio_task *task)
{
    uint64_t number = cpython_unsigned(asyncio->python, task->name);
    g_autofree char *text = number ? NULL : cpython_string(asyncio->python, task->name);

    return number ? name_printf("Task-%" PRIu64, number) : name_new(text);
}
