/* The table of detectors is at the end. Before it are their sentences. */
#include "analysis/leads.h"

#include "util/duration.h"

static const struct party *party_at(const struct lead *lead, guint index)
{
    return &g_array_index(lead->parties, struct party, index);
}

/* A few words, returned by value, which live to the end of the statement. */
struct phrase {
    char text[320];
};

/* "thread 42 (loader)", or "thread 42 (loader), like 3 more,". */
static struct phrase who(const struct party *party)
{
    struct phrase phrase;

    snprintf(phrase.text, sizeof phrase.text, party->count > 1 ? "%s, like %u more," : "%s",
             actor_label(party->id, party->name).text, party->count - 1);
    return phrase;
}

/* " in read_shard", or nothing if the party has no named frame. */
static struct phrase in_site(const struct party *party)
{
    struct phrase phrase = {""};

    if (party->site)
        snprintf(phrase.text, sizeof phrase.text, " in %s", party->site);
    return phrase;
}

static struct duration_text how_long(const struct party *party)
{
    return party->lasted_ns ? duration_format(party->lasted_ns)
                            : (struct duration_text){"an unknown time"};
}

static name_t say_failed_task(const struct lead *lead)
{
    const struct party *task = party_at(lead, 0);

    return name_printf("%s has failed with \"%s\". %s", who(task).text, task->reason, lead->hint);
}

static name_t say_zombie(const struct lead *lead)
{
    const struct party *zombie = party_at(lead, 0);
    const struct party *parent = party_at(lead, 1);

    return name_printf("%s (pid %d) is a zombie: it %s, %s ago. Its parent, pid %d, has not "
                       "noticed, and may be waiting for it%s.",
                       zombie->process, zombie->pid, zombie->reason, how_long(zombie).text,
                       parent->tid, in_site(parent).text);
}

/* What peers are called: one of them, several by their numbers, and all but the odd ones. */
struct peer_nouns {
    bool is_of_process; /* a peer is a part of its process */
    const char *several;
    const char *rest;
};

/* "rank 41 (pid 9041) is", "ranks 3,7 are", "thread 43 of bank (pid 41) is". */
static char *name_peers(const struct party *peers, const struct peer_nouns *nouns)
{
    if (peers->count == 1 && nouns->is_of_process)
        return g_strdup_printf("%s of %s is", actor_label(peers->id, NULL).text, peers->process);
    if (peers->count == 1)
        return g_strdup_printf("%s is", peers->process);
    if (nouns->is_of_process)
        return g_strdup_printf("%s %s of %s are", nouns->several, peers->numbers, peers->process);
    return g_strdup_printf("%s %s are", nouns->several, peers->numbers);
}

static name_t say_odd(const struct lead *lead, const struct peer_nouns *nouns)
{
    const struct party *odd = party_at(lead, 0);
    const struct party *most = party_at(lead, 1);
    guint others = lead->total - odd->count;
    g_autofree char *subject = name_peers(odd, nouns);
    g_autofree char *rest = NULL;

    if (most->count == 1)
        rest = name_peers(most, nouns);
    else if (most->count == others)
        rest = g_strdup_printf("the other %u %s are", others, nouns->rest);
    else
        rest = g_strdup_printf("%u of the other %u %s are", most->count, others, nouns->rest);
    return name_printf("%s %s, while %s %s.", subject, odd->doing, rest, most->doing);
}

static name_t say_odd_process(const struct lead *lead)
{
    return say_odd(lead, lead->is_of_ranks
                             ? &(struct peer_nouns){false, "ranks", "ranks"}
                             : &(struct peer_nouns){false, "pids", "processes of its kind"});
}

static name_t say_odd_thread(const struct lead *lead)
{
    return say_odd(lead, &(struct peer_nouns){true, "threads", "threads of its kind"});
}

static name_t say_stuck_loader(const struct lead *lead)
{
    const struct party *busy = party_at(lead, 0);

    return name_printf("%s is blocked %s, while %s waits for a batch, and its loader has %u of %u "
                       "workers idle.",
                       busy->process, busy->doing, party_at(lead, 1)->process,
                       lead->total - busy->count, lead->total);
}

/* The subject is the actor whose wait is in doubt, and its `doing` lists the cycle's waits. */
static name_t say_doubted_cycle(const struct lead *lead)
{
    const struct party *doubted = party_at(lead, 0);

    return name_printf("%s. This is a deadlock unless the wait of %s ends %s%s.%s%s",
                       doubted->doing, actor_mention(doubted->id, NULL).text,
                       doubted->reason ?: "whenever it wakes, as it keeps doing",
                       lead->needs_bpf ? ", which lockbpf can rule out only with BPF" : "",
                       lead->hint ? " If it is one: " : "", lead->hint ?: "");
}

static name_t say_unread_cycle(const struct lead *lead)
{
    g_autoptr(GString) waits = g_string_new(NULL);

    each_element (const struct party, queue, lead->parties)
        g_string_append_printf(waits, "%s%s waits for %s%s", waits->len > 0 ? "; " : "",
                               who(queue).text, queue->awaited, in_site(queue).text);
    return name_printf("%u locks whose holders cannot be read have long waits, as they would in a "
                       "deadlock: %s. See whether each of these threads holds the other's lock.",
                       lead->total, waits->str);
}

static name_t say_starved_pool(const struct lead *lead)
{
    const struct party *workers = party_at(lead, 0);

    return name_printf("every worker of a pool of %u in %s waits for a result, the first in %s. If "
                       "that work is queued on the same pool, no worker is left to run it.",
                       workers->count, workers->process, workers->site);
}

/* The parties after the subject are workers that replaced others. */
static name_t say_lost_task(const struct lead *lead)
{
    const struct party *caller = party_at(lead, 0);
    struct phrase evidence = {""};

    if (lead->parties->len > 1)
        snprintf(evidence.text, sizeof evidence.text,
                 " Pid %d was started in place of one that had ended.",
                 party_at(lead, lead->parties->len - 1)->pid);
    return name_printf("%s waits for a result of its pool %s, but no worker has a task. A %s loses "
                       "the task of a worker that crashes or is killed, as for lack of memory.%s",
                       caller->process, caller->doing, caller->awaited, evidence.text);
}

static name_t say_held_lock(const struct lead *lead)
{
    const struct party *holder = party_at(lead, 0);
    const struct party *waiters = party_at(lead, 1);
    const char *noun = actor_noun(waiters->id);
    g_autofree char *subject = waiters->count == 1
                                   ? g_strdup_printf("a %s waits", noun)
                                   : g_strdup_printf("%u %ss wait", waiters->count, noun);

    return name_printf("%s for %s. The holder is %s%s%s%s. A second core would show whether this "
                       "lasts.",
                       subject, waiters->awaited, holder->doing ? "" : "waiting for ",
                       holder->doing ?: holder->awaited, holder->site ? "," : "",
                       in_site(holder).text);
}

static name_t say_all_waiting(const struct lead *lead)
{
    const struct party *first = party_at(lead, 0);

    return name_printf("every thread of %s (pid %d) waits for another with no timeout, so only a "
                       "signal could wake it. Thread %d has waited %s%s; a wake-up may have been "
                       "lost.",
                       first->process, first->pid, first->tid, how_long(first).text,
                       in_site(first).text);
}

/* Leads of one kind are shown in the order of their rows. */
static const struct row {
    enum lead_kind kind;
    enum scene_part needs;
    detector *detect;
    name_t (*say)(const struct lead *lead);
} rows[] = {
    {LEAD_FAILED_TASK, SCENE_FAILURE, detect_failed_task, say_failed_task},
    {LEAD_SUSPENDED, SCENE_THREADS, detect_zombies, say_zombie},
    {LEAD_ODD_ONE_OUT, SCENE_REPORT, detect_odd_processes, say_odd_process},
    {LEAD_ODD_ONE_OUT, SCENE_REPORT, detect_odd_threads, say_odd_thread},
    {LEAD_ODD_ONE_OUT, SCENE_REPORT, detect_stuck_loaders, say_stuck_loader},
    {LEAD_POSSIBLE_CYCLE, SCENE_LOOK, detect_doubted_cycles, say_doubted_cycle},
    {LEAD_POSSIBLE_CYCLE, SCENE_THREADS, detect_unread_cycles, say_unread_cycle},
    {LEAD_STARVED_POOL, SCENE_REPORT, detect_starved_pools, say_starved_pool},
    {LEAD_LOST_TASK, SCENE_REPORT, detect_lost_tasks, say_lost_task},
    {LEAD_HELD_LOCK, SCENE_STALLS, detect_held_locks, say_held_lock},
    {LEAD_ALL_WAITING, SCENE_THREADS, detect_all_waiting, say_all_waiting},
};

static void complete(struct lead *lead, const struct row *row)
{
    const struct party *subject = party_at(lead, 0);

    lead->kind = row->kind;
    lead->text = row->say(lead);
    lead->names_host = lead->host && subject->process;
    if (!lead->identity)
        lead->identity = name_printf("%td %s %d %s", row - rows, lead->host ?: "", subject->pid,
                                     actor_number(subject->id).text);
}

void leads_detect(const struct scene *scene)
{
    for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        if (row->needs & scene->parts & SCENE_REPORT)
            leads_remove_kind(scene->leads, row->kind);
    }
    for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        guint first = scene->leads->len;

        if (row->needs & scene->parts)
            row->detect(scene);
        for (guint i = first; i < scene->leads->len; i++)
            complete(scene->leads->pdata[i], row);
    }
}
