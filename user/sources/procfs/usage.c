#include "sources/procfs/usage.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "sources/procfs/task.h"
#include "util/procfs.h"

static uint64_t ticks_to_ns(uint64_t ticks)
{
    return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

bool usage_read(struct source *source G_GNUC_UNUSED, int pid, int tid, struct thread_usage *usage)
{
    struct task_stat stat;
    struct task_status status;
    struct timespec now;

    if (!task_read_stat(pid, tid, &stat) || !task_read_status(pid, tid, &status))
        return false;
    clock_gettime(CLOCK_BOOTTIME, &now);

    g_autofree char *schedule = procfs_read("/proc/%d/task/%d/schedstat", pid, tid);
    uint64_t uptime_ns = now.tv_sec * NS_PER_S + now.tv_nsec;
    uint64_t exact_cpu_ns = schedule ? strtoull(schedule, NULL, 10) : 0;

    *usage = (struct thread_usage){
        .age_ns = uptime_ns - MIN(ticks_to_ns(stat.started), uptime_ns),
        .cpu_ns = exact_cpu_ns ?: ticks_to_ns(stat.cpu_ticks),
        .sleeps = status.sleeps,
        .bytes = task_read_bytes(pid, tid),
    };
    g_strlcpy(usage->name, status.name, sizeof usage->name);
    return true;
}
