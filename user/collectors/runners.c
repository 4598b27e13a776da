#include "collectors/runners.h"

#include "collectors/samples.h"
#include "sources/bpf/running.h"

/* Samples of running threads each second, over the whole target. */
#define PROBING_RATE 8
#define KEEN_RATE    40
#define KEEN_NS      (2 * NS_PER_S)
/* Waits that the target's own threads end must cost this much in KEEN_NS to need explaining. */
#define KEEN_WAIT_NS (200 * NS_PER_MS)

struct runner {
    struct record_header header;
    char name[TASK_NAME_BYTES];
    uint64_t weight_ns;
    struct trace *trace;
};

static void clear_runner(void *runner)
{
    trace_destroy(((struct runner *)runner)->trace);
}

void runners_init(struct runners *runners, struct run *run)
{
    *runners =
        (struct runners){run, .unresolved = g_array_new(false, false, sizeof(struct runner))};
    g_array_set_clear_func(runners->unresolved, clear_runner);
}

void runners_deinit(struct runners *runners)
{
    g_array_unref(runners->unresolved);
}

void runners_add(struct runners *runners, const struct sample_record *sample)
{
    struct runner runner = {sample->header, .weight_ns = sample->weight_ns,
                            .trace = sample_trace(runners->run, sample)};

    memcpy(runner.name, sample->name, sizeof runner.name);
    g_array_append_val(runners->unresolved, runner);
}

void runners_resolve(struct runners *runners, struct members *members)
{
    each_element (const struct runner, runner, runners->unresolved) {
        struct member *member =
            members_see(members, runner->header.process, (int)runner->header.tid, runner->name);
        struct span like = {.stack = trace_resolve(runner->trace), .type = SPAN_RUNNING};
        struct span_tally *tally = members_tally(members, member, &like);

        if (stack_find_role(like.stack, ROLE_SPINS | ROLE_COLLECTIVE | ROLE_GPU_LIBRARY))
            runners_be_keen(runners);
        stack_unref(like.stack);
        if (!tally)
            continue;
        tally->span.time_ns += runner->weight_ns;
        tally->span.samples++;
        /* A thread that lives between two looks has only its samples to tell its processor time. */
        if (!member->looked_ns)
            member->unreported_cpu_ns += runner->weight_ns;
    }
    g_array_set_size(runners->unresolved, 0);
}

void runners_be_keen(struct runners *runners)
{
    runners->keen_until_ns = now_ns() + KEEN_NS;
}

void runners_set_rate(struct runners *runners)
{
    const struct settings *settings = runners->run->settings;
    uint64_t now = now_ns();

    if (runners->caused_ns >= KEEN_WAIT_NS)
        runners_be_keen(runners);
    if (runners->caused_ns >= KEEN_WAIT_NS || now - runners->period_ns >= KEEN_NS) {
        runners->caused_ns = 0;
        runners->period_ns = now;
    }

    bool is_keen = now < runners->keen_until_ns || settings->samples_running;

    /* The agent keeps to its budget, and a watch for hangs has no use for these samples. */
    if (!settings->spares_idle && run_is_for_contention(runners->run))
        running_sample(runners->run->capture, is_keen ? KEEN_RATE : PROBING_RATE);
}
