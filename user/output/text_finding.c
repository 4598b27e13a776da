/* The text of one finding: its heading, who waits for whom, and their stacks. */
#include "output/label.h"
#include "output/sites.h"
#include "output/text.h"
#include "output/text_parts.h"
#include "util/duration.h"

#define MAX_SINGLE_LINES 8 /* with more threads, those that wait for one thing share a line */
#define MAX_IDS_IN_LINE  4
#define MAX_GROUPS       12

static const struct heading {
    const char *title;
    enum style style;
    const char *lasting; /* what precedes the duration; NULL if it has no meaning */
} kinds[FINDING_KINDS] = {
    [FINDING_DEADLOCK] = {"DEADLOCK", STYLE_BAD, "stuck for at least"},
    [FINDING_ABANDONED] = {"ABANDONED LOCK", STYLE_BAD, "stuck for at least"},
    [FINDING_RUNTIME_ERROR] = {"RUNTIME ERROR", STYLE_BAD, NULL},
    [FINDING_HANG] = {"HANG", STYLE_BAD, "no progress for at least"},
    [FINDING_STALL] = {"STALL", STYLE_WARNING, "a wait of at least"},
    [FINDING_SAFEPOINT] = {"SLOW SAFEPOINT", STYLE_WARNING, "late by at least"},
    [FINDING_LOCK_ORDER] = {"LOCK ORDER", STYLE_WARNING, NULL},
};

/* A key by which threads are grouped, to be printed together. */
struct grouping {
    GHashFunc hash;
    GEqualFunc equal;
};

static guint hash_wait(const void *thread)
{
    return g_direct_hash(((const struct finding_thread *)thread)->waits_for.text);
}

static gboolean same_wait(const void *left, const void *right)
{
    const struct awaited *a = &((const struct finding_thread *)left)->waits_for;
    const struct awaited *b = &((const struct finding_thread *)right)->waits_for;

    return a->type == b->type && a->text == b->text && a->address == b->address;
}

static guint hash_stack(const void *data)
{
    const struct finding_thread *thread = data;

    return g_direct_hash(thread->doing) + (thread->stack ? stack_hash(thread->stack) : 0);
}

static bool shows_acquisitions(const struct finding_thread *thread)
{
    each_element (const struct holding, holding, thread->holds) {
        if (holding->acquired_at)
            return true;
    }
    return false;
}

static gboolean same_stack(const void *left, const void *right)
{
    const struct finding_thread *a = left;
    const struct finding_thread *b = right;

    return a->doing == b->doing && a->call == b->call && a->stack && b->stack &&
           stack_equal(a->stack, b->stack) && !shows_acquisitions(a) && !shows_acquisitions(b);
}

static const struct grouping by_identity = {g_direct_hash, g_direct_equal};
static const struct grouping by_wait = {hash_wait, same_wait};
static const struct grouping by_stack = {hash_stack, same_stack};

/* An array of arrays of threads, in the order of their first members. */
static GPtrArray *group_threads(const GPtrArray *threads, const struct grouping *grouping)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) known = g_hash_table_new(grouping->hash, grouping->equal);

    each_item (struct finding_thread, thread, threads) {
        GPtrArray *group = g_hash_table_lookup(known, thread);

        if (!group) {
            group = g_ptr_array_new();
            g_ptr_array_add(groups, group);
            g_hash_table_insert(known, thread, group);
        }
        g_ptr_array_add(group, thread);
    }
    return groups;
}

/* What a list's members are called: "thread" or "task". */
static const char *noun_for(const GPtrArray *members)
{
    const struct finding_thread *first = members->len > 0 ? members->pdata[0] : NULL;

    return actor_noun(first ? first->id : (struct actor_id){0});
}

/* "42 (payer)", or "42, 43, 44, 45 and 60 more (worker)" if they share that name. */
static void print_ids(struct pen *pen, const struct finding *finding, const GPtrArray *group)
{
    const struct finding_thread *first = group->pdata[0];
    name_t name = actor_own_name(first->id, first->name);
    int pid = first->pid;
    guint count = 0;

    each_item (const struct finding_thread, thread, group) {
        if (count < MAX_IDS_IN_LINE)
            pen_print(pen, STYLE_STRONG, "%s%s", count > 0 ? ", " : "",
                      actor_number(thread->id).text);
        count++;
        if (thread->name != name)
            name = NULL;
        if (thread->pid != pid)
            pid = finding->pid;
    }
    if (count > MAX_IDS_IN_LINE)
        pen_print(pen, STYLE_PLAIN, " and %u more", count - MAX_IDS_IN_LINE);
    if (pid != finding->pid && finding->pid)
        pen_print(pen, STYLE_PLAIN, " (%s%spid %d)", name ?: "", name ? ", " : "", pid);
    else if (name)
        pen_print(pen, STYLE_PLAIN, " (%s)", name);
}

static void print_wait(struct pen *pen, const struct finding *finding, const GPtrArray *group)
{
    const struct finding_thread *first = group->pdata[0];
    g_autofree char *awaited = label_awaited(&first->waits_for);
    const char *verb = group->len == 1 ? "waits for" : "wait for";

    /* A lock-order finding is a deadlock that could happen: its threads got their locks. */
    if (finding->kind == FINDING_LOCK_ORDER)
        verb = "took";
    pen_tab(pen, 2);
    print_ids(pen, finding, group);
    pen_print(pen, STYLE_PLAIN, " %s %s", verb, awaited);
    if (first->waits_for.timed)
        pen_print(pen, STYLE_FAINT, " (with a timeout)");
}

static void print_omission(struct pen *pen, const GPtrArray *groups)
{
    guint omitted = 0;

    for (guint i = MAX_GROUPS; i < groups->len; i++)
        omitted += ((GPtrArray *)groups->pdata[i])->len;
    if (omitted > 0 && !pen->options->full_stacks)
        pen_line(pen, STYLE_FAINT, "  ... and %u more %s%s; --full-stacks shows all", omitted,
                 noun_for(groups->pdata[0]), plural(omitted));
}

static guint groups_shown(const struct pen *pen, const GPtrArray *groups)
{
    return pen->options->full_stacks ? groups->len : MIN(groups->len, MAX_GROUPS);
}

static void print_waits(struct pen *pen, const struct finding *finding)
{
    g_autoptr(GPtrArray) waiters = g_ptr_array_new();

    each_item (struct finding_thread, thread, finding->threads) {
        if (thread->waits_for.type)
            g_ptr_array_add(waiters, thread);
    }

    g_autoptr(GPtrArray) groups =
        group_threads(waiters, waiters->len > MAX_SINGLE_LINES ? &by_wait : &by_identity);

    for (guint i = 0; i < groups_shown(pen, groups); i++) {
        print_wait(pen, finding, groups->pdata[i]);
        pen_newline(pen);
    }
    print_omission(pen, groups);
}

static void print_thread(struct pen *pen, const struct finding *finding, const GPtrArray *group)
{
    const struct finding_thread *thread = group->pdata[0];

    pen_print(pen, STYLE_PLAIN, "%s%s ", noun_for(group), plural(group->len));
    print_ids(pen, finding, group);
    pen_print(pen, STYLE_PLAIN, ": %s", thread->doing ?: "");
    if (thread->call && !thread->doing_names_call)
        pen_print(pen, STYLE_PLAIN, "%sin %s", thread->doing ? ", " : "", thread->call);
    pen_newline(pen);
    text_stack(pen, thread->stack, 2);
    each_element (const struct holding, holding, thread->holds) {
        g_autofree char *lock = label_lock(holding->type, holding->name, holding->address);

        if (holding->acquired_at) {
            pen_line(pen, STYLE_PLAIN, "  it took %s %s at:", holding->type, lock);
            text_stack(pen, holding->acquired_at, 4);
        }
    }
}

static bool waits_for_nothing(const GPtrArray *group)
{
    return !((const struct finding_thread *)group->pdata[0])->waits_for.type;
}

static void print_threads(struct pen *pen, const struct finding *finding)
{
    g_autoptr(GPtrArray) groups = group_threads(finding->threads, &by_stack);

    /* Only the first groups are printed, so put a stall's holder ahead of its many waiters. */
    for (guint i = MAX_GROUPS, holders = 0; i < groups->len; i++) {
        if (waits_for_nothing(groups->pdata[i]))
            g_ptr_array_insert(groups, (int)holders++, g_ptr_array_steal_index(groups, i));
    }
    for (guint i = 0; i < groups_shown(pen, groups); i++)
        print_thread(pen, finding, groups->pdata[i]);
    print_omission(pen, groups);
}

/* Where a group waits, if that is one place. */
static void print_common_site(struct pen *pen, const GPtrArray *group)
{
    g_autofree char *common = NULL;

    each_item (const struct finding_thread, thread, group) {
        if (!thread->stack || thread->stack->depth == 0)
            return;

        g_autofree char *site = sites_label(thread->stack);

        if (common && strcmp(common, site) != 0)
            return;
        if (!common)
            common = g_steal_pointer(&site);
    }
    pen_line(pen, STYLE_FAINT, "      in %s", common);
}

static void print_blocked_behind(struct pen *pen, const struct finding *finding)
{
    guint count = finding->blocked_behind->len;
    g_autoptr(GPtrArray) groups = group_threads(finding->blocked_behind, &by_wait);

    if (count == 0)
        return;
    pen_line(pen, STYLE_PLAIN, "%s: %u %s%s",
             finding->kind == FINDING_HANG ? "Also stuck" : "Blocked behind this", count,
             noun_for(finding->blocked_behind), plural(count));
    for (guint i = 0; i < groups_shown(pen, groups); i++) {
        const GPtrArray *group = groups->pdata[i];

        if (waits_for_nothing(group)) {
            pen_tab(pen, 2);
            print_ids(pen, finding, group);
        } else {
            print_wait(pen, finding, group);
        }
        pen_newline(pen);
        print_common_site(pen, group);
    }
    print_omission(pen, groups);
}

/* Reports from the first release call a stall proven even if it names no holder. */
static bool has_evidence(const struct finding *finding)
{
    if (finding->kind != FINDING_STALL || finding->evidence != EVIDENCE_PROVEN)
        return finding->evidence != EVIDENCE_NONE;
    each_item (const struct finding_thread, thread, finding->threads) {
        if (thread->waits_for.held_by->len > 0)
            return true;
    }
    return false;
}

static void print_conclusion(struct pen *pen, const struct finding *finding)
{
    bool is_known = finding->kind < FINDING_KINDS;

    pen_print(pen, STYLE_STRONG,
              has_evidence(finding) || !is_known ? "Evidence" : "No holder found");
    if (!has_evidence(finding))
        pen_line(pen, STYLE_PLAIN, ": %s",
                 finding->reason
                     ?: is_known ? "this kind of wait names none."
                                 : "none.");
    else if (finding->reason)
        pen_line(pen, STYLE_PLAIN, " (%s): %s", WORD_NAME(evidence_names, finding->evidence),
                 finding->reason);
    else
        pen_line(pen, STYLE_PLAIN, ": %s.", WORD_NAME(evidence_names, finding->evidence));
    if (finding->hint) {
        pen_print(pen, STYLE_STRONG, "Hint");
        pen_line(pen, STYLE_PLAIN, ": %s", finding->hint);
    }
}

void text_headline(struct pen *pen, const struct finding *finding)
{
    g_autofree char *process = label_process(finding->command, finding->pid, finding->host);
    bool is_known = finding->kind < FINDING_KINDS;
    struct heading unknown = {WORD_NAME(finding_kind_names, finding->kind), STYLE_WARNING,
                              "for at least"};
    const struct heading *heading = is_known ? &kinds[finding->kind] : &unknown;
    const char *lasting = finding->duration_ns > 0 || is_known ? heading->lasting : NULL;
    guint threads = finding->threads->len;

    pen_print(pen, heading->style, "%s", heading->title);
    if (finding->kind == FINDING_HANG)
        pen_print(pen, STYLE_STRONG, " in %s", process);
    else if (threads > 0)
        pen_print(pen, STYLE_STRONG, " in %s: %u %s%s", process, threads,
                  noun_for(finding->threads), plural(threads));
    else
        pen_print(pen, STYLE_STRONG, " in %s%s", process,
                  is_known ? ": its threads were not caught" : "");
    if (lasting && finding->duration_ns > 0)
        pen_print(pen, STYLE_STRONG, ", %s %s", lasting,
                  duration_format(finding->duration_ns).text);
    if (finding->occurrences > 1)
        pen_print(pen, STYLE_PLAIN, ", seen %" PRIu64 " times", finding->occurrences);
    if (lasting && !finding->active)
        pen_print(pen, STYLE_PLAIN, " (now over)");
    pen_newline(pen);
}

void text_recap(struct pen *pen, const struct finding *finding)
{
    text_headline(pen, finding);
    if (finding->summary)
        pen_line(pen, STYLE_PLAIN, "  %s", finding->summary);
}

/* False if the summary only names the awaited lock, which the wait lines already show. */
static bool summary_adds_something(const struct finding *finding)
{
    const struct finding_thread *first =
        finding->threads->len > 0 ? finding->threads->pdata[0] : NULL;
    bool is_about_waits = finding_is_fatal(finding) || finding->kind == FINDING_STALL;

    return finding->summary && !(is_about_waits && first && first->waits_for.text);
}

static void print_place(struct pen *pen, const struct finding *finding)
{
    if (finding->container && finding->pod)
        pen_line(pen, STYLE_PLAIN, "In container %s of pod %s.", finding->container, finding->pod);
    else if (finding->container)
        pen_line(pen, STYLE_PLAIN, "In container %s.", finding->container);
}

void text_finding_opening(struct pen *pen, const struct finding *finding)
{
    text_headline(pen, finding);
    print_place(pen, finding);
    if (summary_adds_something(finding))
        pen_line(pen, STYLE_PLAIN, "%s", finding->summary);
}

void text_finding_body(struct pen *pen, const struct finding *finding, GHashTable *roster)
{
    if (finding->kind == FINDING_HANG && finding->chain->len > 1) {
        g_autoptr(GHashTable) none = g_hash_table_new(NULL, NULL);

        text_chain(pen, roster ?: none, finding->chain);
    }
    pen_paragraph(pen);
    print_waits(pen, finding);
    pen_paragraph(pen);
    if (roster && finding->chain->len > 0 && finding->kind != FINDING_HANG) {
        pen_line(pen, STYLE_PLAIN, "The chain of waits:");
        text_chain(pen, roster, finding->chain);
        pen_paragraph(pen);
    }
    print_threads(pen, finding);
    pen_paragraph(pen);
    print_blocked_behind(pen, finding);
    pen_paragraph(pen);
    print_conclusion(pen, finding);
    text_foreign(pen, "", finding->foreign);
}

void text_finding(struct pen *pen, const struct finding *finding, GHashTable *roster)
{
    pen_paragraph(pen);
    text_finding_opening(pen, finding);
    text_finding_body(pen, finding, roster);
}
