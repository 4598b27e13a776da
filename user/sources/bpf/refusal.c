/*
 * A refused load gives only an errno, and EPERM or EINVAL may each come from several guards. So we
 * ask for the smallest program there is. If that is refused too, the host forbids BPF, and its
 * settings tell which guard did. If not, the trouble is with something that our programs use.
 */
#include "sources/bpf/refusal.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "util/procfs.h"

#define FIRST_USER_NAMESPACE 0xeffffffdU /* the kernel's PROC_USER_INIT_INO */

bool refusal_check_kernel(GError **error)
{
    struct utsname host;

    uname(&host);
    return strverscmp(host.release, OLDEST_KERNEL) >= 0 ||
           fail(error,
                "Linux %s is too old for the BPF programs; they need " OLDEST_KERNEL
                " or later, or its backports",
                host.release);
}

bool refusal_check_lockdown(GError **error)
{
    g_autofree char *modes = procfs_read("/sys/kernel/security/lockdown");

    return !modes || !strstr(modes, "[confidentiality]") ||
           fail(error, "lockdown=confidentiality stops BPF from reading kernel memory; boot with "
                       "lockdown=integrity");
}

/* Returns an errno, or 0. */
static int load_smallest_program(void)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    auto_close int program =
        bpf_prog_load(BPF_PROG_TYPE_TRACEPOINT, NULL, "GPL", nothing, G_N_ELEMENTS(nothing), NULL);

    return program < 0 ? errno : 0;
}

static bool is_in_user_namespace(void)
{
    struct stat namespace;

    return stat("/proc/self/ns/user", &namespace) == 0 && namespace.st_ino != FIRST_USER_NAMESPACE;
}

static bool is_filtered(void)
{
    g_autofree char *status = procfs_read("/proc/self/status");
    g_autofree char *mode = procfs_field(status, "Seccomp");

    return g_strcmp0(mode, "2") == 0;
}

static bool explain_ban(int cause, GError **error)
{
    bool is_denial = cause == EPERM || cause == EACCES;

    if (is_denial && is_in_user_namespace())
        return fail(error, "the root of a user namespace, as in a rootless container, may not use "
                           "BPF; run lockbpf as the host's root");
    if ((is_denial || cause == ENOSYS) && is_filtered())
        return fail(error,
                    "bpf() is forbidden, most likely by the seccomp filter that lockbpf runs "
                    "under; allow it there, or use a privileged container");
    if (is_denial)
        return fail(error, "a security module such as SELinux forbids BPF; see the audit log");
    if (cause == ENOSYS || cause == EINVAL)
        return fail(error, "this kernel cannot trace with BPF; boot one built with "
                           "CONFIG_BPF_SYSCALL=y and CONFIG_BPF_EVENTS=y");
    return fail(error, "the kernel loads no BPF program (%s); see dmesg", strerror(cause));
}

bool refusal_explain(int cause, GError **error)
{
    if (cause == ENOMEM)
        return fail(error, "there is no memory for the BPF maps; raise the cgroup's limit");
    if (cause == EMFILE)
        return fail(error, "there are too few descriptors for the BPF programs; raise ulimit -n");

    int ban = load_smallest_program();

    if (ban)
        return explain_ban(ban, error);
    if (!refusal_check_lockdown(error) || !refusal_check_kernel(error))
        return false;
    return fail(error,
                "the kernel takes other BPF programs, but refused lockbpf's (%s); "
                "LOCKBPF_DEBUG=1 shows which, and why",
                strerror(cause));
}
