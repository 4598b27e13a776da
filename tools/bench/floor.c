/*
 * The least that a tracer can cost: programs that do nothing.
 *   floor futex       on the entry and the exit of futex
 *   floor sched       on sched_switch, sched_waking and sched_exit_tp
 *   floor PID         on the first instructions of pthread_mutex_lock and unlock, in one process.
 *                     The kernel single-steps those, so this runs only in a guest.
 */
#include <bpf/bpf.h>
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sources/bpf/host.h"

static int load_nothing(enum bpf_prog_type type)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};

    return bpf_prog_load(type, NULL, "GPL", nothing, G_N_ELEMENTS(nothing), NULL);
}

static bool attach(int event, enum bpf_prog_type type)
{
    return ioctl(event, PERF_EVENT_IOC_SET_BPF, load_nothing(type)) == 0;
}

static bool attach_to_syscall(const char *name)
{
    auto_close int tracefs = host_open_tracefs(NULL);

    return attach(host_open_tracepoint(tracefs, name, NULL), BPF_PROG_TYPE_TRACEPOINT);
}

static bool attach_to_scheduler(const char *name)
{
    return bpf_raw_tracepoint_open(name, load_nothing(BPF_PROG_TYPE_RAW_TRACEPOINT)) >= 0;
}

/* The target has the libc that we have, whose code is at the same offset in file and memory. */
static int open_uprobe(int pid, const char *function)
{
    void *address = dlsym(RTLD_NEXT, function);
    g_autofree char *type = NULL;
    Dl_info libc;

    if (pid <= 0 || !dladdr(address, &libc) ||
        !g_file_get_contents("/sys/bus/event_source/devices/uprobe/type", &type, NULL, NULL))
        return -1;

    struct perf_event_attr attributes = {
        .type = atoi(type),
        .size = sizeof attributes,
        .uprobe_path = (uintptr_t)libc.dli_fname,
        .probe_offset = (char *)address - (char *)libc.dli_fbase,
    };

    return syscall(SYS_perf_event_open, &attributes, pid, -1, -1, 0);
}

static bool attach_all(const char *where)
{
    if (strcmp(where, "futex") == 0)
        return attach_to_syscall("syscalls/sys_enter_futex") &&
               attach_to_syscall("syscalls/sys_exit_futex");
    if (strcmp(where, "sched") == 0)
        return attach_to_scheduler("sched_switch") && attach_to_scheduler("sched_waking") &&
               attach_to_scheduler("sched_exit_tp");
    if (strcmp(g_get_host_name(), "guest") != 0) {
        fputs("floor: single-stepped uprobes run only under tools/guest\n", stderr);
        exit(1);
    }
    return attach(open_uprobe(atoi(where), "pthread_mutex_lock"), BPF_PROG_TYPE_KPROBE) &&
           attach(open_uprobe(atoi(where), "pthread_mutex_unlock"), BPF_PROG_TYPE_KPROBE);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: floor futex|sched|PID\n", stderr);
        return 2;
    }
    if (!attach_all(argv[1])) {
        perror("floor: cannot attach");
        return 1;
    }
    puts("attached");
    fflush(stdout);
    pause();
    return 0;
}
