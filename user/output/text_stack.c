/* The text of one stack, with recursion and runs of nameless frames folded. */
#include "output/label.h"
#include "output/telling.h"
#include "output/text.h"

#define INNER_ROWS        14 /* of a long stack, these and OUTER_ROWS are shown */
#define OUTER_ROWS        6
#define LONGEST_RECURSION 8
#define FEWEST_REPEATS    2
#define FEWEST_NAMELESS   4 /* so many in a row fold */
#define NARROWEST_COLUMN  22
#define WIDEST_COLUMN     56

/* A frame, or a remark on the frames that were left out in its place. */
struct row {
    const struct frame *frame;
    size_t hidden;
    size_t period;      /* if not 0, the hidden frames repeat this many rows above them */
    name_t nameless_in; /* if set, the hidden frames are of this module, and have no names */
};

static GArray *choose_rows(const struct stack *stack, bool all, size_t detailed)
{
    GArray *rows = g_array_new(false, false, sizeof(struct row));
    g_autoptr(GPtrArray) telling = all ? NULL : telling_frames(stack, detailed);

    for (size_t i = 0; i < (all ? stack->depth : telling->len); i++) {
        struct row row = {.frame = all ? &stack->frames[i] : telling->pdata[i]};

        g_array_append_val(rows, row);
    }
    return rows;
}

static bool same_call(const struct frame *a, const struct frame *b)
{
    return a->function == b->function && a->line == b->line && a->module == b->module &&
           (a->function || a->offset == b->offset);
}

/* How often the `period` rows at `start` come again right after themselves. */
static size_t count_repeats(const GArray *rows, size_t start, size_t period)
{
    const struct row *row = (struct row *)rows->data;
    size_t end = start + period;

    while (end < rows->len && same_call(row[end].frame, row[end - period].frame))
        end++;
    return (end - start) / period - 1;
}

static void fold_recursion(GArray *rows)
{
    for (size_t start = 0; start < rows->len; start++) {
        for (size_t period = 1; period <= LONGEST_RECURSION; period++) {
            size_t repeats = count_repeats(rows, start, period);

            if (repeats >= FEWEST_REPEATS) {
                start += period;
                g_array_index(rows, struct row, start) =
                    (struct row){.hidden = repeats * period, .period = period};
                g_array_remove_range(rows, start + 1, repeats * period - 1);
                break;
            }
        }
    }
}

static bool is_nameless_in(const struct row *row, name_t module)
{
    return module && row->frame && !row->frame->function && row->frame->module == module;
}

/* Of a run of offsets in one module, the first stays. That may be the frame that gets the mark. */
static void fold_nameless(GArray *rows)
{
    for (size_t start = 0; start < rows->len; start++) {
        struct row *row = (struct row *)rows->data;
        name_t module = row[start].frame ? row[start].frame->module : NULL;
        size_t end = start;

        while (end < rows->len && is_nameless_in(&row[end], module))
            end++;
        /* A remark on recursion counts the rows above it. */
        if (end - start < FEWEST_NAMELESS || (end < rows->len && !row[end].frame))
            continue;
        row[start + 1] = (struct row){.hidden = end - start - 1, .nameless_in = module};
        g_array_remove_range(rows, start + 2, end - start - 2);
    }
}

/* Whether row `at` is, calls or is called by a frame that must be seen. */
static bool is_near_telling(const GArray *rows, size_t at)
{
    for (size_t i = at - 1; i <= at + 1; i++) {
        const struct frame *frame = g_array_index(rows, struct row, i).frame;

        if (frame && frame_is_telling(frame))
            return true;
    }
    return false;
}

static void elide_middle(GArray *rows)
{
    g_autoptr(GArray) all = g_array_copy(rows);
    struct row gap = {0};

    if (all->len <= INNER_ROWS + OUTER_ROWS + 2)
        return;
    g_array_set_size(rows, INNER_ROWS);
    for (size_t i = INNER_ROWS; i < all->len; i++) {
        const struct row *row = &g_array_index(all, struct row, i);

        if (i + OUTER_ROWS < all->len && !is_near_telling(all, i)) {
            gap.hidden += row->frame ? 1 : row->hidden;
            continue;
        }
        if (gap.hidden > 0)
            g_array_append_val(rows, gap);
        gap.hidden = 0;
        g_array_append_vals(rows, row, 1);
    }
}

static char *function_of(const struct pen *pen, const struct frame *frame)
{
    return pen->options->full_stacks ? frame_label(frame) : label_function(frame);
}

static size_t function_column(const struct pen *pen, const GArray *rows)
{
    size_t widest = NARROWEST_COLUMN;

    each_element (const struct row, row, rows) {
        g_autofree char *function = row->frame ? function_of(pen, row->frame) : g_strdup("");
        size_t width = pen_measure(function);

        if (width <= WIDEST_COLUMN)
            widest = MAX(widest, width);
    }
    return widest;
}

static void print_remark(struct pen *pen, const struct row *row)
{
    if (row->nameless_in)
        pen_line(pen, STYLE_FAINT, "  ... %zu more frames without names in %s", row->hidden,
                 row->nameless_in);
    else if (row->period == 0)
        pen_line(pen, STYLE_FAINT, "  ... %zu more frame%s", row->hidden, plural(row->hidden));
    else if (row->period == 1)
        pen_line(pen, STYLE_FAINT, "  ... the frame above, %zu more times", row->hidden);
    else
        pen_line(pen, STYLE_FAINT, "  ... the %zu frames above, %zu more times", row->period,
                 row->hidden / row->period);
}

static void print_frame(struct pen *pen, const struct frame *frame, bool marked, size_t width)
{
    g_autofree char *function = function_of(pen, frame);
    g_autofree char *place = label_place(frame);
    size_t place_column = pen->column + strlen("> ") + width + 1;

    pen_print(pen, marked ? STYLE_STRONG : STYLE_PLAIN, "%c %s", marked ? '>' : ' ', function);
    if (*place && !(frame->flags & FRAME_SIGNAL)) {
        pen_tab(pen, MAX(place_column, pen->column));
        pen_print(pen, STYLE_FAINT, "  %s", place);
    }
    pen_newline(pen);
}

static bool print_if_missing(struct pen *pen, const struct stack *stack, size_t indent)
{
    if (stack && stack->depth > 0)
        return false;
    pen_line(pen, STYLE_FAINT, "%*s  (no stack)", (int)indent, "");
    return true;
}

static void print_rows(struct pen *pen, const struct stack *stack, const GArray *rows,
                       const struct frame *marked, size_t indent)
{
    size_t width = function_column(pen, rows);

    pen_begin(pen, "stack");
    each_element (const struct row, row, rows) {
        pen_tab(pen, indent);
        if (row->frame)
            print_frame(pen, row->frame, row->frame == marked, width);
        else
            print_remark(pen, row);
    }
    if (stack->truncated)
        pen_line(pen, STYLE_FAINT, "%*s  ... the outer frames could not be read", (int)indent, "");
    pen_end(pen);
}

void text_stack(struct pen *pen, const struct stack *stack, size_t indent)
{
    if (print_if_missing(pen, stack, indent))
        return;

    g_autoptr(GArray) rows =
        choose_rows(stack, pen->options->full_stacks, telling_depth_inside_program(stack));

    if (!pen->options->full_stacks) {
        fold_recursion(rows);
        fold_nameless(rows);
        elide_middle(rows);
    }
    print_rows(pen, stack, rows, stack_own_frame(stack, OWN_POSSIBLY), indent);
}

void text_whole_stack(struct pen *pen, const struct stack *stack, size_t indent)
{
    if (print_if_missing(pen, stack, indent))
        return;

    const struct frame *programs = stack_own_frame(stack, OWN_SURELY);
    size_t detailed = pen->options->threads ? stack->depth : telling_depth_inside_program(stack);
    g_autoptr(GArray) rows = choose_rows(stack, pen->options->full_stacks, detailed);

    if (!pen->options->full_stacks) {
        fold_recursion(rows);
        fold_nameless(rows);
    }
    print_rows(pen, stack, rows, programs ?: stack_own_frame(stack, OWN_POSSIBLY), indent);
}
