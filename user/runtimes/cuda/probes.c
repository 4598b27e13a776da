/* The uprobes on CUDA's entry points, in sets that the budget can take off one at a time. */
#include "elf/code.h"
#include "elf/probe_points.h"
#include "elf/return_points.h"
#include "runtimes/cuda/cuda.h"

#define MAX_RETURNS        1024 /* of one set in one image */
#define MAX_FRUGAL_RETURNS 24

struct entry_point {
    int function;
    struct symbol symbol;
};

static void add_if_listed(const struct symbol *export, void *entry_points)
{
    struct entry_point point = {cuda_function_named(export->name), *export};

    if (point.function != CUDA_NO_FUNCTION && export->size > 0)
        g_array_append_val(entry_points, point);
}

static int compare_functions(const void *left, const void *right)
{
    return COMPARE(((const struct entry_point *)left)->function,
                   ((const struct entry_point *)right)->function);
}

/* In the table's order, so that of several names for one address the first is used. */
static const GArray *entry_points_of(struct image *image)
{
    GArray *points = g_datalist_get_data(image_attachments(image), "cuda");

    if (!points) {
        points = g_array_new(false, false, sizeof(struct entry_point));
        image_each_export(image, add_if_listed, points);
        g_array_sort(points, compare_functions);
        g_datalist_set_data_full(image_attachments(image), "cuda", points,
                                 (GDestroyNotify)g_array_unref);
    }
    return points;
}

bool cuda_is_library(struct image *image)
{
    return entry_points_of(image)->len > 0;
}

static void add_probe(GArray *probes, struct image *image, uint64_t address,
                      union call_cookie cookie)
{
    struct instruction instruction;

    if (!code_decode(image, address, &instruction))
        return;
    cookie.flags |= instruction.is_emulated ? 0 : CALL_STEPPED;
    instrument_add(probes, image, address, cookie.value);
}

static void add_function(struct image *image, const struct entry_point *point, GArray *entries,
                         GArray *returns)
{
    const struct symbol *symbol = &point->symbol;
    g_autoptr(GArray) ends = g_array_new(false, false, sizeof(struct return_point));
    union call_cookie end = {.account = cuda_function_account(point->function),
                             .flags = CALL_RETURNS};
    union call_cookie entry = {.function = point->function,
                               .account = end.account,
                               .flags = cuda_function_blocks(point->function) ? CALL_BLOCKS : 0};
    uint32_t pushed;
    uint64_t start = probe_point_of_entry(image, symbol, 0, &pushed);

    entry.place.pushed = pushed;
    /* A way out that is not found leaves its calls counted but not timed, and a note says so. */
    if (returns->len <= MAX_RETURNS)
        return_points_find(image, symbol, false, ends);
    each_element (const struct return_point, at, ends) {
        entry.flags |= at->ret - symbol->start >= symbol->size ? CALL_JUMPS_ON : 0;
        end.place = at->place;
        if (at->address != start && returns->len <= MAX_RETURNS)
            add_probe(returns, image, at->address, end);
    }
    add_probe(entries, image, start, entry);
}

static void choose(struct image *image, enum probe_account account, bool frugal, GArray *probes)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct uprobe));
    const GArray *points = entry_points_of(image);

    if (frugal && account != ACCOUNT_CUDA_SYNCHRONIZE)
        return;
    each_element (const struct entry_point, point, points) {
        if (cuda_function_account(point->function) == account)
            add_function(image, point, entries, probes);
    }
    if (frugal && probes->len > MAX_FRUGAL_RETURNS)
        g_array_set_size(probes, 0);
    /* The returns go on first, so that a call whose entry is seen has its end seen too. */
    g_array_append_vals(probes, entries->data, entries->len);
}

static void choose_synchronize(struct image *image, bool frugal, GArray *probes)
{
    choose(image, ACCOUNT_CUDA_SYNCHRONIZE, frugal, probes);
}

static void choose_memory(struct image *image, bool frugal, GArray *probes)
{
    choose(image, ACCOUNT_CUDA_MEMORY, frugal, probes);
}

static void choose_launch(struct image *image, bool frugal, GArray *probes)
{
    choose(image, ACCOUNT_CUDA_LAUNCH, frugal, probes);
}

static void choose_setup(struct image *image, bool frugal, GArray *probes)
{
    choose(image, ACCOUNT_CUDA_SETUP, frugal, probes);
}

static const struct instrument synchronize_calls = {
    .title = "CUDA",
    .program = "call_probe",
    .choose = choose_synchronize,
    .account = ACCOUNT_CUDA_SYNCHRONIZE,
    .covers = "CUDA's synchronize calls",
    .comes_back = true, /* without them, one long spin looks like many short ones */
    .frugal_note = "of CUDA's calls only the synchronizing ones are counted and timed",
};

static const struct instrument memory_calls = {
    .title = "CUDA",
    .program = "call_probe",
    .choose = choose_memory,
    .account = ACCOUNT_CUDA_MEMORY,
    .covers = "CUDA's allocations and blocking copies",
    .comes_back = true,
};

static const struct instrument launch_calls = {
    .title = "CUDA",
    .program = "call_probe",
    .choose = choose_launch,
    .account = ACCOUNT_CUDA_LAUNCH,
    .covers = "CUDA's launches and other queued work",
};

static const struct instrument setup_calls = {
    .title = "CUDA",
    .program = "call_probe",
    .choose = choose_setup,
    .account = ACCOUNT_CUDA_SETUP,
    .covers = "CUDA's contexts, modules and plans",
};

const struct instrument *const cuda_instruments[] = {&synchronize_calls, &memory_calls,
                                                     &launch_calls, &setup_calls, NULL};
