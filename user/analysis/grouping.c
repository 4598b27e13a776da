/*
 * Threads are alike if their states, kinds of wait and stacks are. The words for what they do may
 * differ, since each rank of a job has its own pids, addresses and shard. A group then says what
 * they have in common, as "in read of shard-*.tar", and each thread keeps its own words.
 */
#include "analysis/grouping.h"

#include "analysis/snapshot_parts.h"

struct grouper {
    GPtrArray *snapshot;
    guint first; /* of the groups that it has made */
    GHashTable *by_key;
    GHashTable *numbers;       /* by the key of a stack */
    GHashTable *still_numbers; /* the same by the stack itself, which a crowd of tasks shares */
    GString *key;
};

/* The length of the number at `text`, or of the * that stands for one; 0 if there is none. */
static size_t number_length(const char *text)
{
    if (g_str_has_prefix(text, "0x"))
        return 2 + strspn(text + 2, "0123456789abcdef");
    return strspn(text, "0123456789*");
}

static void key_add_words(GString *key, const char *text)
{
    while (text && *text) {
        size_t length = number_length(text);

        g_string_append_c(key, length > 0 ? '*' : *text);
        text += MAX(length, 1);
    }
    g_string_append_c(key, '\n');
}

/*
 * A running thread is caught at a different instruction each time, so only its way into a library
 * counts, or else its innermost function.
 */
static void key_add_stack(GString *key, const struct snapshot_group *group)
{
    const struct stack *stack = group->stack;
    const struct frame *programs = stack_own_frame(stack, OWN_SURELY);
    bool is_moving = snapshot_is_on_processor(group);
    size_t first = 0;

    if (is_moving && programs && programs > stack->frames)
        first = programs - stack->frames - 1;
    for (size_t i = first; stack && i < stack->depth; i++)
        key_add_frame(key, &stack->frames[i], !is_moving || i > first);
}

/* Like stacks get one number, which is never 0. */
static void *number_stack(struct grouper *grouper, const struct snapshot_group *group)
{
    bool is_still = group->stack && !snapshot_is_on_processor(group);
    void *number = is_still ? g_hash_table_lookup(grouper->still_numbers, group->stack) : NULL;

    if (number)
        return number;

    g_autoptr(GString) key = g_string_new(NULL);

    key_add_stack(key, group);
    number = g_hash_table_lookup(grouper->numbers, key->str);
    if (!number) {
        number = GUINT_TO_POINTER(g_hash_table_size(grouper->numbers) + 1);
        g_hash_table_insert(grouper->numbers, g_strdup(key->str), number);
    }
    if (is_still)
        g_hash_table_insert(grouper->still_numbers, (void *)stack_ref(group->stack), number);
    return number;
}

/* The key lasts until the next call. */
static const GString *key_of(struct grouper *grouper, const struct snapshot_group *group)
{
    const uint64_t facts[] = {group->state, (uint64_t)group->waits_for.type, group->waits_for.timed,
                              group->is_waiting_for_work, (uint64_t)number_stack(grouper, group)};
    GString *key = g_string_truncate(grouper->key, 0);

    g_string_append_len(key, (const char *)facts, sizeof facts);
    key_add_words(key, group->waits_for.name);
    if (!group->stack || group->stack->depth == 0)
        key_add_words(key, group->doing);
    return key;
}

/* Ends a text with "..." after its last whole word. */
static void cut_short(GString *text)
{
    const char *space = strrchr(text->str, ' ');

    g_string_truncate(text, space ? space + 1 - text->str : 0);
    g_string_append(text, "...");
}

/* Puts a * for each number in which two texts differ, and cuts at any other difference. */
static void generalize(name_t *common, name_t other)
{
    if (*common == other || !*common)
        return;

    g_autoptr(GString) text = g_string_new(NULL);

    for (const char *a = *common, *b = other ?: ""; *a || *b;) {
        size_t a_length = number_length(a);
        size_t b_length = number_length(b);

        if (a_length > 0 && b_length > 0) {
            if (a_length == b_length && memcmp(a, b, a_length) == 0)
                g_string_append_len(text, a, (gssize)a_length);
            else
                g_string_append_c(text, '*');
            a += a_length;
            b += b_length;
        } else if (*a == *b++) {
            g_string_append_c(text, *a++);
        } else {
            cut_short(text);
            break;
        }
    }
    name_set(common, text->str);
}

static void join_waits(struct awaited *into, const struct awaited *wait)
{
    generalize(&into->name, wait->name);
    generalize(&into->text, wait->text);
    if (into->address != wait->address)
        into->address = 0;
    into->evidence = MAX(into->evidence, wait->evidence);
    into->is_lock &= wait->is_lock;
    into->is_by_design |= wait->is_by_design;
    into->waited_ns = MIN(into->waited_ns, wait->waited_ns);
    g_array_append_vals(into->held_by, wait->held_by->data, wait->held_by->len);
}

/* Once others have joined, the group's words may no longer be these threads'. */
static void give_own_words(struct snapshot_group *group)
{
    each_element (struct snapshot_thread, thread, group->threads) {
        if (!thread->doing)
            thread->doing = name_ref(group->doing ?: group->waits_for.text);
        if (!thread->held_by && group->waits_for.type)
            thread->held_by = g_array_ref(group->waits_for.held_by);
        thread->blocked_ns = MAX(thread->blocked_ns, group->blocked_ns);
    }
}

/* Takes the threads out of `group`. */
static void move_threads(struct snapshot_group *into, struct snapshot_group *group)
{
    if (into->threads->len == 0) {
        GArray *empty = into->threads;

        into->threads = group->threads;
        group->threads = empty;
        return;
    }

    gsize count;
    g_autofree void *threads = g_array_steal(group->threads, &count);

    g_array_append_vals(into->threads, threads, count);
}

static int compare_threads(const void *left, const void *right)
{
    const struct snapshot_thread *a = left;
    const struct snapshot_thread *b = right;

    if (a->host != b->host)
        return g_strcmp0(a->host, b->host);
    if (a->pid != b->pid)
        return COMPARE(a->pid, b->pid);
    return actor_id_compare(&a->id, &b->id);
}

static void remove_repeats(GArray *ids)
{
    struct actor_id *id = (struct actor_id *)ids->data;
    guint kept = 0;

    g_array_sort(ids, actor_id_compare);
    for (guint i = 0; i < ids->len; i++) {
        if (kept == 0 || !actor_id_equal(&id[i], &id[kept - 1]))
            id[kept++] = id[i];
    }
    g_array_set_size(ids, kept);
}

static void finish_group(struct snapshot_group *group)
{
    g_array_sort(group->threads, compare_threads);
    remove_repeats(group->waits_for.held_by);
    group->blocked_ns = UINT64_MAX;
    each_element (struct snapshot_thread, thread, group->threads) {
        group->blocked_ns = MIN(group->blocked_ns, thread->blocked_ns);
        if (thread->doing == (group->doing ?: group->waits_for.text))
            name_set(&thread->doing, NULL);
        if (thread->held_by && thread->held_by->len >= group->waits_for.held_by->len)
            g_clear_pointer(&thread->held_by, g_array_unref);
    }
}

static void destroy_key(void *key)
{
    g_string_free(key, true);
}

struct grouper *grouper_create(GPtrArray *snapshot)
{
    struct grouper grouper = {
        snapshot,
        snapshot->len,
        g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, destroy_key,
                              NULL),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new_full(NULL, NULL, (GDestroyNotify)stack_unref, NULL),
        .key = g_string_new(NULL),
    };

    return g_memdup2(&grouper, sizeof grouper);
}

void grouper_take(struct grouper *grouper, GPtrArray *groups)
{
    each_item (struct snapshot_group, group, groups) {
        if (group->threads->len == 0)
            continue;

        const GString *key = key_of(grouper, group);
        struct snapshot_group *into = g_hash_table_lookup(grouper->by_key, key);

        if (into) {
            generalize(&into->doing, group->doing);
            join_waits(&into->waits_for, &group->waits_for);
        } else {
            into = snapshot_add_like(grouper->snapshot, group);
            g_hash_table_insert(grouper->by_key, g_string_new_len(key->str, (gssize)key->len),
                                into);
        }
        give_own_words(group);
        move_threads(into, group);
    }
    g_ptr_array_set_size(groups, 0);
}

void grouper_finish(struct grouper *grouper)
{
    for (guint i = grouper->first; i < grouper->snapshot->len; i++)
        finish_group(grouper->snapshot->pdata[i]);
    g_hash_table_unref(grouper->by_key);
    g_hash_table_unref(grouper->numbers);
    g_hash_table_unref(grouper->still_numbers);
    destroy_key(grouper->key);
    g_free(grouper);
}
