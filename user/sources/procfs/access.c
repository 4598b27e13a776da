/*
 * The kernel shows a process's calls and memory to whoever could attach a debugger to it, although
 * we never do. A refusal is only ever EPERM or EACCES, so its cause is worked out here.
 */
#include "sources/procfs/access.h"

#include <errno.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/procfs.h"
#include "util/remote.h"

enum yama_scope {
    YAMA_CLASSIC,
    YAMA_DESCENDANTS,
    YAMA_ADMIN_ONLY,
    YAMA_NOBODY,
};

bool access_is_unlimited(void)
{
    g_autofree char *effective = procfs_status(getpid(), "CapEff");

    return effective && strtoull(effective, NULL, 16) >> CAP_SYS_PTRACE & 1;
}

static enum yama_scope yama_scope(void)
{
    g_autofree char *text = procfs_read("/proc/sys/kernel/yama/ptrace_scope");

    return text ? atoi(text) : YAMA_CLASSIC;
}

bool access_is_for_ancestors(void)
{
    return yama_scope() == YAMA_DESCENDANTS && !access_is_unlimited();
}

static bool check_yama(GError **error)
{
    enum yama_scope scope = yama_scope();

    if (scope >= YAMA_NOBODY)
        return fail(error, "kernel.yama.ptrace_scope=3 lets nobody read another process until the "
                           "next boot; take a core file and use --core");
    if (scope == YAMA_CLASSIC || access_is_unlimited())
        return true;
    if (scope == YAMA_ADMIN_ONLY)
        return fail(error, "kernel.yama.ptrace_scope=2 lets only root read another process; use "
                           "sudo, or take a core file and use --core");
    return fail(error, "kernel.yama.ptrace_scope=1 lets you read only what lockbpf has started; "
                       "run the program as `lockbpf -- COMMAND`, have it call "
                       "prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY), use sudo, or have the setting "
                       "changed to 0");
}

/* Nothing is mapped at 0, and the kernel gets as far as saying so only if we may ask. */
static bool may_read_memory(int tid)
{
    char byte;

    return remote_read(tid, 0, &byte, 1) || errno == EFAULT || errno == ESRCH || errno == ETIMEDOUT;
}

static bool check_seccomp(GError **error)
{
    return remote_reads_are_allowed() ||
           fail(error, "this container's seccomp filter forbids process_vm_readv(); start it with "
                       "--cap-add SYS_PTRACE, or run lockbpf on the host");
}

static bool check_own_proc(GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);

    if (!self || atoi(self) != getpid())
        return fail(error, "/proc does not show this process; mount its PID namespace's /proc");
    if (access("/proc/thread-self/children", F_OK) != 0)
        return fail(error, "this kernel lacks CONFIG_PROC_CHILDREN, so /proc does not list a "
                           "process's children; take a core file and use --core");
    return true;
}

bool access_host_shows_calls(void)
{
    return access("/proc/self/syscall", F_OK) == 0;
}

bool access_check_host(GError **error)
{
    return check_own_proc(error) && check_seccomp(error) && check_yama(error);
}

bool access_check_listed(int pid, GError **error)
{
    g_autofree char *status = procfs_read("/proc/%d/status", pid);

    if (status || (kill(pid, 0) != 0 && errno == ESRCH))
        return true;
    return fail(error,
                "/proc is mounted with hidepid, and hides process %d, which is another user's or "
                "not dumpable; use sudo, or run the program as `lockbpf -- COMMAND`",
                pid);
}

/* The same as access_check_process(), for where the cause does not matter. */
static bool access_is_granted(int pid)
{
    int tid = procfs_living_thread(pid);
    g_autofree char *call = remote_read_task_file(tid, "syscall");

    return tid && (call || !access_host_shows_calls()) && may_read_memory(tid);
}

/* The line has the real, effective, saved and file system ids, and the first three must be ours. */
static bool check_ids(int pid, const char *field, unsigned own, unsigned *other)
{
    g_autofree char *ids = procfs_status(pid, field);
    char *next = ids;

    for (int i = 0; ids && i < 3; i++) {
        *other = strtoul(next, &next, 10);
        if (*other != own)
            return false;
    }
    return true;
}

static bool check_owner(int pid, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", procfs_living_thread(pid));
    struct stat file;
    unsigned id;

    if (!check_ids(pid, "Uid", getuid(), &id)) {
        const struct passwd *user = getpwuid(id);
        g_autofree char *name = user ? g_strdup(user->pw_name) : g_strdup_printf("%u", id);

        return fail(error, "process %d belongs to the user %s; run lockbpf as that user, or %s",
                    pid, name, getuid() == 0 ? "grant it CAP_SYS_PTRACE" : "with sudo");
    }
    if (!check_ids(pid, "Gid", getgid(), &id))
        return fail(error, "process %d runs in the group %u; run lockbpf under `sg`, or with sudo",
                    pid, id);
    /* The process's files in /proc then belong to root. */
    if (stat(path, &file) == 0 && file.st_uid != geteuid())
        return fail(error,
                    "process %d is not dumpable, as after setuid() or prctl(PR_SET_DUMPABLE, 0), "
                    "so only root may read it; use sudo, or have it set PR_SET_DUMPABLE to 1",
                    pid);
    return true;
}

bool access_check_process(int pid, GError **error)
{
    if (!check_own_proc(error))
        return false;
    if (access_is_granted(pid) || !procfs_living_thread(pid))
        return true;
    if ((!access_is_unlimited() && !check_owner(pid, error)) || !access_check_host(error))
        return false;
    return fail(error,
                "the kernel does not let you read process %d: it has capabilities that you lack, "
                "is outside this container's user namespace, or is shielded by AppArmor or "
                "SELinux; run lockbpf where it runs, with sudo, or as `lockbpf -- COMMAND`",
                pid);
}
