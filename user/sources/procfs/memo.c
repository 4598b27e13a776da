#include "sources/procfs/memo.h"

#define MIN_KEEP_NS (500 * NS_PER_MS)
#define KEEP_FACTOR 200 /* all readings together take at most half a percent of a processor */

struct answer {
    void *value;
    GDestroyNotify destroy;
    uint64_t expires_ns;
};

struct memo {
    GHashTable *answers; /* by question */
    uint64_t next_sweep_ns;
    uint64_t paid_at_ns; /* by when the readings so far will have been within that share */
};

static void destroy_answer(void *data)
{
    struct answer *answer = data;

    if (answer->value)
        answer->destroy(answer->value);
    g_free(answer);
}

struct memo *memo_create(void)
{
    struct memo *memo = g_new0(struct memo, 1);

    memo->answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy_answer);
    return memo;
}

void memo_destroy(struct memo *memo)
{
    g_hash_table_unref(memo->answers);
    g_free(memo);
}

static gboolean has_expired(void *question G_GNUC_UNUSED, void *answer, void *time_ns)
{
    return *(uint64_t *)time_ns >= ((struct answer *)answer)->expires_ns;
}

void *memo_get(struct memo *memo, const char *question, void *(*read)(void *context), void *context,
               GDestroyNotify destroy)
{
    uint64_t start_ns = now_ns();

    if (start_ns >= memo->next_sweep_ns) {
        g_hash_table_foreach_remove(memo->answers, has_expired, &start_ns);
        memo->next_sweep_ns = start_ns + MIN_KEEP_NS;
    }

    struct answer *answer = g_hash_table_lookup(memo->answers, question);

    if (answer && start_ns < answer->expires_ns)
        return answer->value;

    uint64_t start_cpu_ns = thread_cpu_ns();

    answer = g_new(struct answer, 1);
    answer->value = read(context);
    answer->destroy = destroy;
    memo->paid_at_ns =
        MAX(memo->paid_at_ns, start_ns) + (thread_cpu_ns() - start_cpu_ns) * KEEP_FACTOR;
    answer->expires_ns = MAX(memo->paid_at_ns, now_ns() + MIN_KEEP_NS);
    g_hash_table_insert(memo->answers, g_strdup(question), answer);
    return answer->value;
}

void memo_forget(struct memo *memo)
{
    g_hash_table_remove_all(memo->answers);
    memo->paid_at_ns = 0;
}
