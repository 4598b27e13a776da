/* Finds CPython in a process and tells its version, from what even a stripped build exports. */
#include "runtimes/cpython/cpython.h"

#define FINAL_RELEASE 0xf0 /* in the last byte of Py_Version */

static const struct cpython_layout layouts[] = {
    {
        .minor = 10,
        .runtime = {.interpreters = 32, .gil = 352},
        .interpreter = {.next = 0, .threads = 8},
        .thread = {.thread_id = 176, .cframe = 48, .frame = 24},
        .cframe = {.previous = 8},
        .frame = {.previous = 24, .code = 32, .instruction = 96},
        .code = {.name = 112, .file = 104, .first_line = 40, .lines = 120},
        .characters = {.ascii = 48, .other = 72},
    },
    {
        .minor = 11,
        .runtime = {.interpreters = 40, .gil = 360},
        .interpreter = {.next = 0, .threads = 16},
        .thread = {.thread_id = 152, .cframe = 56},
        .cframe = {.frame = 8, .previous = 16},
        .frame = {.previous = 48, .code = 32, .instruction = 56, .is_entry = 68},
        .code = {.name = 128, .file = 112, .first_line = 72, .lines = 136, .instructions = 184},
        .characters = {.ascii = 48, .other = 72},
    },
    {
        .minor = 12,
        .runtime = {.interpreters = 40},
        .interpreter = {.next = 0, .threads = 72, .gil = 384},
        .thread = {.thread_id = 136, .cframe = 56},
        .cframe = {.frame = 0, .previous = 8},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70},
        .code = {.name = 128, .file = 112, .first_line = 68, .lines = 136, .instructions = 192},
        .characters = {.ascii = 40, .other = 56},
    },
    {
        .minor = 13,
        .runtime = {.interpreters = 632},
        .interpreter = {.next = 7264, .threads = 7344, .gil = 16},
        .thread = {.thread_id = 152, .frame = 72},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70},
        .code = {.name = 128, .file = 112, .first_line = 68, .lines = 136, .instructions = 200},
        .characters = {.ascii = 40, .other = 56},
    },
};

/* What we keep for a process. */
struct search {
    unsigned modules_version;
    bool found;
    struct cpython python;
};

static bool exports(struct image *image, const char *name)
{
    return image_export(image, name, &(struct symbol){0});
}

/* As PY_VERSION_HEX has it, or 0 for anything before 3.10. */
static uint32_t version_of(struct image *image)
{
    struct symbol symbol;
    uint32_t version = 0;

    /* Py_Version came with 3.11, and Py_NewRef with 3.10. */
    if (image_export(image, "Py_Version", &symbol))
        image_read(image, symbol.start, &version, sizeof version);
    else if (exports(image, "Py_NewRef"))
        version = 3 << 24 | 10 << 16 | FINAL_RELEASE;
    return version;
}

static void recognise(const struct module *module, struct cpython *python)
{
    uint32_t version = version_of(module->image);
    uint8_t major = version >> 24;
    uint8_t minor = version >> 16;
    const char *oddity = (version & 0xff) != FINAL_RELEASE                      ? " (a pre-release)"
                         : exports(module->image, "_Py_MergeZeroLocalRefcount") ? " (free-threaded)"
                                                                                : "";
    struct symbol runtime;

    if (!version || !image_export(module->image, "_PyRuntime", &runtime)) {
        g_strlcpy(python->version, "a CPython from before 3.10", sizeof python->version);
        return;
    }
    snprintf(python->version, sizeof python->version, "CPython %u.%u%s", major, minor, oddity);
    python->image = module->image;
    python->runtime = module->bias + runtime.start;
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (major == 3 && minor == layouts[i].minor && !oddity[0])
            python->layout = &layouts[i];
    }
}

const struct cpython *cpython_of(struct process *process)
{
    struct search *search = g_datalist_get_data(&process->attachments, "cpython");

    if (!search) {
        search = g_new0(struct search, 1);
        g_datalist_set_data_full(&process->attachments, "cpython", search, g_free);
    }
    if (search->modules_version != process->modules_version) {
        *search = (struct search){.modules_version = process->modules_version};
        each_element (const struct module, module, process->modules) {
            search->found = exports(module->image, "PyEval_SaveThread");
            if (search->found) {
                recognise(module, &search->python);
                break;
            }
        }
    }
    return search->found ? &search->python : NULL;
}
