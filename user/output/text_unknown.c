/*
 * A lock that a program builds from a condition variable, a semaphore or a bare futex looks like
 * waiting for work, and only the person can tell which it is. This offers the likeliest: functions
 * in which several threads at once keep waiting for a short time.
 */
#include "output/figure.h"
#include "output/label.h"
#include "output/text.h"
#include "util/duration.h"

#define MAX_OFFERS      3
#define FEWEST_WAITS    10
#define LONGEST_MEAN_NS (500 * NS_PER_MS)
#define SMALLEST_SHARE  10.0 /* per cent of the time that is ranked */

static const char *const unknown_types[] = {"condvar", "semaphore", "futex", "park", NULL};

struct offer {
    name_t function;
    uint64_t wait_ns;
    uint64_t waits;
};

static int compare_offers(const void *left, const void *right)
{
    const struct offer *a = *(struct offer *const *)left;
    const struct offer *b = *(struct offer *const *)right;

    return COMPARE(b->wait_ns, a->wait_ns);
}

/* The innermost frame outside the system's libraries, if a pattern can name it; or NULL. */
static const struct frame *waiting_frame(const struct stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        if (stack->frames[i].function && frame_is_own(&stack->frames[i], OWN_POSSIBLY))
            return &stack->frames[i];
    }
    return NULL;
}

/* A thread's own loop is no lock, and a pattern for it would match all that the thread does. */
static bool is_threads_loop(const struct stack *stack, const struct frame *frame)
{
    const struct frame *end = stack->frames + stack_useful_depth(stack);

    while (++frame < end) {
        if (frame_is_own(frame, OWN_POSSIBLY))
            return false;
    }
    return !stack->truncated;
}

static void add_waiters(GHashTable *by_function, const struct report_lock *idle)
{
    each_element (const struct blame, waiter, idle->waiters) {
        const struct frame *frame = waiting_frame(waiter->stack);

        if (!frame || is_threads_loop(waiter->stack, frame))
            continue;

        struct offer *offer = g_hash_table_lookup(by_function, frame->function);

        if (!offer) {
            offer = g_new0(struct offer, 1);
            offer->function = frame->function;
            g_hash_table_insert(by_function, (void *)offer->function, offer);
        }
        offer->wait_ns += waiter->wait_ns;
        offer->waits += waiter->waits;
    }
}

/* One thread that polls cannot wait for longer than the report lasts. */
static bool is_worth_offering(const struct offer *offer, const struct report *report)
{
    return offer->wait_ns > report->duration_ns && offer->waits >= FEWEST_WAITS &&
           offer->wait_ns / offer->waits <= LONGEST_MEAN_NS &&
           (double)offer->wait_ns >= (double)total_wait(report->locks) * SMALLEST_SHARE / 100;
}

/* Quoted for a shell, with * for a template's arguments. The caller frees it. */
static char *pattern_for(name_t function)
{
    const char *first = strchr(function, '<');
    const char *last = strrchr(function, '>');

    if (!first || first == function || last < first)
        return g_shell_quote(function);

    g_autofree char *pattern =
        g_strdup_printf("%.*s*%s", (int)(first + 1 - function), function, last);

    return g_shell_quote(pattern);
}

void text_unknown_waits(struct pen *pen, const struct report *report)
{
    g_autoptr(GHashTable) by_function = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) offers = g_ptr_array_new();

    each_item (const struct report_lock, idle, report->idle) {
        if (idle->type && g_strv_contains(unknown_types, idle->type))
            add_waiters(by_function, idle);
    }
    each_value (struct offer, offer, by_function) {
        if (is_worth_offering(offer, report))
            g_ptr_array_add(offers, offer);
    }
    if (offers->len == 0)
        return;
    g_ptr_array_sort(offers, compare_offers);
    pen_paragraph(pen);
    pen_line(pen, STYLE_STRONG, "Much time went to waits that no rule knows. They may be locks.");
    pen_line(pen, STYLE_FAINT, "%9s %9s  %s", "WAITS", "TOTAL", "TO RANK IT");
    for (guint i = 0; i < MIN(offers->len, MAX_OFFERS); i++) {
        const struct offer *offer = offers->pdata[i];
        g_autofree char *pattern = pattern_for(offer->function);
        g_autofree char *waits = g_strdup_printf("%" PRIu64, offer->waits);

        pen_print(pen, STYLE_PLAIN, "%9s %9s  ", figure_mark(TRUST_ESTIMATE, waits).text,
                  figure_mark(TRUST_ESTIMATE, duration_format(offer->wait_ns).text).text);
        pen_line(pen, STYLE_NAME, "--lock-frame %s", pattern);
    }
    if (offers->len > MAX_OFFERS)
        pen_line(pen, STYLE_FAINT, "... and %u more", offers->len - MAX_OFFERS);
}
