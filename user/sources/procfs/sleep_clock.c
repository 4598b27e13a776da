/*
 * /proc/TID/sched tells when a thread last ran, on the clock of the processor that it ran on. Each
 * of those clocks leaves out its own interrupts and stolen time, so they drift apart by minutes.
 * To read one, we move to that processor for a moment and look at our own file. The difference is
 * then a lower bound. We never move to a processor outside our own affinity.
 */
#include "sources/procfs/sleep_clock.h"

#include <sched.h>

#include "sources/procfs/task.h"
#include "util/procfs.h"

struct reading {
    uint64_t clock_ns; /* 0 if it could not be read */
    uint64_t taken_ns;
};

struct sleep_clock {
    struct reading readings[CPU_SETSIZE];
    bool has_failed;
    bool has_missed;
};

struct sleep_clock *sleep_clock_create(void)
{
    return g_new0(struct sleep_clock, 1);
}

void sleep_clock_destroy(struct sleep_clock *clock)
{
    g_free(clock);
}

/* 0 if unknown. The file's first line has the thread's name, which may pose as a field. */
static uint64_t last_ran_ns(const char *text)
{
    const char *field = text ? g_strrstr(text, "\nse.exec_start") : NULL;
    uint64_t ms;
    uint64_t ns;

    if (!field || sscanf(field, " se.exec_start : %" SCNu64 ".%" SCNu64, &ms, &ns) != 2)
        return 0;
    return ms * NS_PER_MS + ns;
}

static uint64_t read_clock_of(int processor)
{
    cpu_set_t allowed;
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || !CPU_ISSET(processor, &allowed) ||
        sched_setaffinity(0, sizeof only, &only) != 0)
        return 0;

    g_autofree char *text = procfs_read("/proc/thread-self/sched");

    sched_setaffinity(0, sizeof allowed, &allowed);
    return last_ran_ns(text);
}

uint64_t sleep_clock_since(struct sleep_clock *clock, int pid, int tid)
{
    g_autofree char *text = procfs_read("/proc/%d/task/%d/sched", pid, tid);
    uint64_t ran_ns = last_ran_ns(text);
    struct task_stat stat;

    if (!task_read_stat(pid, tid, &stat) || (unsigned)stat.processor >= CPU_SETSIZE)
        return now_ns();

    struct reading *reading = &clock->readings[stat.processor];

    if (!reading->taken_ns) {
        reading->clock_ns = read_clock_of(stat.processor);
        reading->taken_ns = now_ns();
    }
    clock->has_failed |= !reading->clock_ns;
    /* The kernel clears the time if it moves a sleeper that has yet to leave its run queue. */
    clock->has_missed |= !reading->clock_ns || !ran_ns;
    if (!ran_ns || reading->clock_ns <= ran_ns)
        return now_ns();
    return reading->taken_ns - MIN(reading->clock_ns - ran_ns, reading->taken_ns);
}

bool sleep_clock_has_failed(const struct sleep_clock *clock)
{
    return clock->has_failed;
}

bool sleep_clock_has_missed(const struct sleep_clock *clock)
{
    return clock->has_missed;
}
