/*
 * The least that a tracer can cost: programs that do nothing.
 *   floor             on the entry and the exit of futex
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

static bool attach(int event, enum bpf_prog_type type)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    int program = bpf_prog_load(type, NULL, "GPL", nothing, G_N_ELEMENTS(nothing), NULL);

    return ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0;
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

int main(int argc, char **argv)
{
    static const char *const functions[] = {"pthread_mutex_lock", "pthread_mutex_unlock"};
    static const char *const tracepoints[] = {"syscalls/sys_enter_futex",
                                              "syscalls/sys_exit_futex"};
    int tracefs = host_open_tracefs(NULL);

    if (argc > 1 && strcmp(g_get_host_name(), "guest") != 0) {
        fputs("floor: single-stepped uprobes run only under tools/guest\n", stderr);
        return 1;
    }
    for (int i = 0; i < 2; i++) {
        if (argc > 1 ? !attach(open_uprobe(atoi(argv[1]), functions[i]), BPF_PROG_TYPE_KPROBE)
                     : !attach(host_open_tracepoint(tracefs, tracepoints[i], NULL),
                               BPF_PROG_TYPE_TRACEPOINT)) {
            perror("floor: cannot attach");
            return 1;
        }
    }
    puts("attached");
    fflush(stdout);
    pause();
    return 0;
}
