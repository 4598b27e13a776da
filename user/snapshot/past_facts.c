#include "snapshot/past_facts.h"

#include <signal.h>
#include <sys/wait.h>

#include "waits/idle/progress.h"

#define MAX_WAKING_SITES 1024 /* of one process */

struct waking_site {
    name_t function; /* may be NULL */
    bool is_programs;
};

struct death {
    int pid;
    name_t name;
    uint32_t status;
    uint64_t at_ns;
};

static void destroy_site(void *site)
{
    name_unref(((struct waking_site *)site)->function);
    g_free(site);
}

static GHashTable *sites_of(struct process *process)
{
    return attached_table(&process->attachments, "waking sites", destroy_site);
}

static void *site_key(int tid, uint64_t sp)
{
    return (void *)(sp ^ (uint64_t)tid << 42);
}

void past_note_waking(struct process *process, int tid, uint64_t sp, const struct stack *stack)
{
    GHashTable *sites = sites_of(process);
    const struct frame *own =
        stack_own_frame(stack, OWN_SURELY) ?: stack_own_frame(stack, OWN_POSSIBLY);
    struct waking_site site = {own ? name_ref(own->function) : NULL,
                               own && !(own->roles & ROLE_ENGINE)};

    if (!site.is_programs)
        g_clear_pointer(&site.function, name_unref);
    if (g_hash_table_size(sites) >= MAX_WAKING_SITES)
        g_hash_table_remove_all(sites);
    g_hash_table_insert(sites, site_key(tid, sp), g_memdup2(&site, sizeof site));
}

static void destroy_death(void *death)
{
    name_unref(((struct death *)death)->name);
    g_free(death);
}

static struct death *last_death_of(struct process *parent)
{
    return attached_struct(&parent->attachments, "dead child", sizeof(struct death), destroy_death);
}

/* SIGPIPE is how the first command of many a healthy pipeline ends. */
void past_note_exit(struct process *parent, int pid, const char *name, uint32_t status)
{
    if (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE))
        return;

    struct death *death = last_death_of(parent);

    name_unref(death->name);
    *death = (struct death){pid, name_new(name), status, now_ns()};
}

static uint64_t time_since(uint64_t then_ns, uint64_t time_ns)
{
    return time_ns - MIN(then_ns, time_ns);
}

/*
 * A runtime wakes a thread for its own ends, as when another has started, and that tells nothing.
 */
static void add_waker(const struct look *look, const struct thread *thread,
                      struct last_waker *waker)
{
    const struct last_wake *wake = &thread->state.last_wake;
    const struct thread *living = look_thread(look, (int)wake->tid);
    struct process *process = living ? living->process : thread->process;
    const struct waking_site *site =
        g_hash_table_lookup(sites_of(process), site_key((int)wake->tid, wake->waker_sp));
    g_autofree char *name = g_strndup(wake->name, sizeof wake->name);

    if (site && !site->is_programs)
        return;
    *waker = (struct last_waker){
        .pid = (int)wake->pid,
        .tid = (int)wake->tid,
        .name = living ? name_ref(living->actor.name) : name_new(name),
        .site = site ? name_ref(site->function) : NULL,
        .ago_ns = time_since(wake->at_ns, look->now_ns),
        .has_exited =
            wake->tid && !living && !look->system->status_of(look->system, (int)wake->tid).is_alive,
    };
}

/* A parent may notice a killed child, and only then begin the wait that the child was to end. */
static void add_dead_child(const struct look *look, const struct thread *thread,
                           struct snapshot_thread *entry)
{
    const struct death *death = last_death_of(thread->process);
    uint64_t ago_ns = time_since(death->at_ns, look->now_ns);
    uint64_t stood_ns =
        MAX(entry->blocked_ns, time_since(progress_last_ns(thread) ?: look->now_ns, look->now_ns));

    if (death->pid && stood_ns >= LONG_WAIT_NS &&
        ago_ns <= stood_ns + (WIFSIGNALED(death->status) ? LONG_WAIT_NS : 0))
        entry->past.child =
            (struct dead_child){death->pid, name_ref(death->name), death->status, ago_ns};
}

void past_facts_add(const struct look *look, struct report *report)
{
    each_item (const struct snapshot_group, group, report->snapshot) {
        each_element (struct snapshot_thread, entry, group->threads) {
            const struct thread *thread = look_thread_of(look, entry->id);

            if (!thread)
                continue;
            entry->past.since_worked_ns = time_since(thread->headway.worked_ns, look->now_ns);
            entry->past.since_served_ns = time_since(thread->headway.served_ns, look->now_ns);
            if (thread->headway.spin_site)
                entry->past.spun_ns = time_since(thread->headway.spin_since_ns, look->now_ns);
            entry->past.has_rested = progress_has_rested(thread);
            if (thread->state.last_wake.at_ns && !group->waits_for.is_lock)
                add_waker(look, thread, &entry->past.waker);
            add_dead_child(look, thread, entry);
        }
    }
}
