#include "sources/bpf/host.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

bool host_grants(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    syscall(SYS_capget, &header, sets);

    return sets[CAP_TO_INDEX(capability)].effective & 1U << capability % 32;
}

bool host_check_privileges(GError **error)
{
    if (host_grants(CAP_SYS_ADMIN) || (host_grants(CAP_BPF) && host_grants(CAP_PERFMON)))
        return true;
    if (geteuid() == 0)
        return fail(error, "root lacks CAP_BPF and CAP_PERFMON here; run lockbpf on the host, or "
                           "in a privileged container");
    return fail(error, "BPF needs root; run lockbpf with sudo");
}

bool host_check_btf(GError **error)
{
    return access("/sys/kernel/btf/vmlinux", R_OK) == 0 ||
           fail(error, "this kernel has no BTF at /sys/kernel/btf/vmlinux; boot one built with "
                       "CONFIG_DEBUG_INFO_BTF=y, as those of the major distributions are");
}

int host_open_tracefs(GError **error)
{
    static const char *const usual_places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};

    for (size_t i = 0; i < G_N_ELEMENTS(usual_places); i++) {
        int root = open(usual_places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);

        if (root >= 0 && faccessat(root, "events", X_OK, AT_EACCESS) == 0)
            return root;
        close_fd(&root);
    }

    auto_close int context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    int root = -1;

    if (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    if (root < 0)
        fail_errno(error, "cannot reach tracefs; mount it on /sys/kernel/tracing");
    return root;
}

int host_open_tracepoint(int tracefs, const char *name, GError **error)
{
    g_autofree char *path = g_strdup_printf("events/%s/id", name);
    auto_close int file = openat(tracefs, path, O_RDONLY | O_CLOEXEC);
    char id[32] = "";

    if (file < 0 || read(file, id, sizeof id - 1) <= 0) {
        fail(error,
             "this kernel has no tracepoint %s; boot one built with CONFIG_FTRACE_SYSCALLS=y",
             name);
        return -1;
    }

    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT,
        .size = sizeof attributes,
        .config = strtoull(id, NULL, 10),
    };
    /* A program on one processor's event runs on all of them. */
    int event = syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);

    if (event < 0)
        fail_errno(error, "cannot open the tracepoint %s; try `lockbpf doctor`", name);
    return event;
}
