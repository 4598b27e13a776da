/* `lockbpf doctor`: what works on this host, found by trying it, and the fix for what does not. */
#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "commands/command.h"
#include "commands/terminal.h"
#include "output/pen.h"
#include "sources/bpf/capture.h"
#include "sources/bpf/host.h"
#include "util/procfs.h"

#define OLDEST_KERNEL  "6.1"
#define YAMA_NO_ATTACH 3

static bool check_kernel(GError **error)
{
    struct utsname host;

    uname(&host);
    return strverscmp(host.release, OLDEST_KERNEL) >= 0 ||
           fail(error, "this is Linux %s, which works only with backports; upgrade to %s or later",
                host.release, OLDEST_KERNEL);
}

static bool check_lockdown(GError **error)
{
    g_autofree char *modes = procfs_read("/sys/kernel/security/lockdown");

    return !modes || !strstr(modes, "[confidentiality]") ||
           fail(error, "lockdown=confidentiality stops BPF from reading kernel memory; boot with "
                       "lockdown=integrity");
}

static bool check_tracepoints(GError **error)
{
    auto_close int tracefs = host_open_tracefs(error);
    auto_close int event =
        tracefs < 0 ? -1 : host_open_tracepoint(tracefs, "syscalls/sys_enter_futex", error);

    return event >= 0;
}

/* Loads and attaches the real programs, with no process as their target. */
static bool check_programs(GError **error)
{
    struct capture_settings settings = {.target = TARGET_TREES, .profiling = true};
    struct capture *capture = capture_create(&settings, NULL, NULL, error);
    bool loaded = capture != NULL;

    capture_destroy(capture);
    return loaded;
}

static bool check_memory(GError **error)
{
    g_autofree char *scope = procfs_read("/proc/sys/kernel/yama/ptrace_scope");

    if (scope && strtol(scope, NULL, 10) >= YAMA_NO_ATTACH)
        return fail(error, "kernel.yama.ptrace_scope=3 hides all stacks and lock owners; set it "
                           "lower, which takes a reboot");
    return host_grants(CAP_SYS_PTRACE) ||
           fail(error, "other users' stacks and lock owners cannot be read; grant CAP_SYS_PTRACE");
}

static bool check_cpu_clock(GError **error)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .disabled = true,
    };
    auto_close int event =
        syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

    return event >= 0 ||
           fail(error,
                "running threads will have no stacks (%s); allow perf_event_open in the "
                "seccomp profile, and grant CAP_PERFMON",
                strerror(errno));
}

static bool check_uprobes(GError **error)
{
    return access("/sys/bus/event_source/devices/uprobe/type", F_OK) == 0 ||
           fail(error, "--deep, safepoints and CUDA calls need them; boot a kernel built with "
                       "CONFIG_UPROBE_EVENTS=y");
}

static bool check_multi_uprobes(GError **error)
{
    static const char symbol[] = "bpf_uprobe_multi_link";
    g_autofree char *btf = NULL;
    size_t size;

    return (g_file_get_contents("/sys/kernel/btf/vmlinux", &btf, &size, NULL) &&
            memmem(btf, size, symbol, sizeof symbol)) ||
           fail(error, "uprobes come off one by one, which is slow; Linux 6.6 and later have them");
}

static bool check_cgroups(GError **error)
{
    g_autofree char *mounts = procfs_read("/proc/self/mounts");

    return (mounts && strstr(mounts, " cgroup2 ")) ||
           fail(error, "--cgroup needs it; boot with systemd.unified_cgroup_hierarchy=1");
}

static bool check_namespace(GError **error)
{
    return procfs_is_host() ||
           fail(error, "only this container's processes can be traced; for the others, run on the "
                       "host or with --pid=host");
}

static const struct check {
    const char *name;
    bool (*run)(GError **error);
    const char *success;
    bool essential;
    bool privileged; /* without privileges it would fail for that reason alone */
} checks[] = {
    {"kernel", check_kernel, .success = "Linux " OLDEST_KERNEL " or later"},
    {"BTF", host_check_btf, "the kernel describes its types", .essential = true},
    {"privileges", host_check_privileges, "may load BPF programs", .essential = true},
    {"lockdown", check_lockdown, "none seen that restricts BPF", .essential = true},
    {"tracepoints", check_tracepoints, "futex calls can be traced", .essential = true,
     .privileged = true},
    {"BPF programs", check_programs, "they load and attach", .essential = true, .privileged = true},
    {"process memory", check_memory, "stacks and lock owners can be read", .privileged = true},
    {"CPU clock", check_cpu_clock, "running threads can be sampled", .privileged = true},
    {"uprobes", check_uprobes, .success = "the kernel has them"},
    {"multi-uprobes", check_multi_uprobes, .success = "many uprobes can share one link"},
    {"cgroup v2", check_cgroups, .success = "mounted"},
    {"PID namespace", check_namespace, .success = "the host's, so every process is visible"},
};

enum outcome {
    OUTCOME_OK,
    OUTCOME_SKIPPED,
    OUTCOME_LIMITED,
    OUTCOME_FAILED,
};

static const struct {
    const char *word;
    enum style style;
    const char *verdict; /* if it is the worst */
} outcomes[] = {
    [OUTCOME_OK] = {"ok", STYLE_GOOD, "lockbpf can trace on this host."},
    [OUTCOME_SKIPPED] = {"skip", STYLE_FAINT, "Some checks need privileges."},
    [OUTCOME_LIMITED] = {"warn", STYLE_WARNING,
                         "lockbpf can trace on this host, with the limits above."},
    [OUTCOME_FAILED] = {"FAIL", STYLE_BAD, "lockbpf cannot trace until what failed is fixed."},
};

static enum outcome run_check(struct pen *pen, const struct check *check, bool privileged)
{
    g_autoptr(GError) error = NULL;
    enum outcome outcome = OUTCOME_OK;
    const char *detail = check->success;

    if (check->privileged && !privileged) {
        outcome = OUTCOME_SKIPPED;
        detail = "cannot be tried without privileges";
    } else if (!check->run(&error)) {
        outcome = check->essential ? OUTCOME_FAILED : OUTCOME_LIMITED;
        detail = error->message;
    }
    pen_print(pen, outcomes[outcome].style, "%-4s", outcomes[outcome].word);
    pen_line(pen, STYLE_PLAIN, "  %-15s %s", check->name, detail);
    return outcome;
}

static int run_doctor(void *arguments G_GNUC_UNUSED, const struct operands *operands,
                      GError **error)
{
    struct render_options options = {.colour = terminal_wants_colour(STDOUT_FILENO)};
    g_autoptr(GString) text = g_string_new(NULL);
    struct pen pen = pen_on(text, &options);
    bool privileged = host_check_privileges(NULL);
    enum outcome worst = OUTCOME_OK;
    struct utsname host;

    if (operands->words->len > 0 || operands->rest) {
        fail_usage(error, "doctor takes no arguments");
        return STATUS_USAGE;
    }
    uname(&host);
    pen_line(&pen, STYLE_STRONG, "lockbpf %s on Linux %s, %s", LOCKBPF_VERSION, host.release,
             host.machine);
    pen_paragraph(&pen);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        enum outcome outcome = run_check(&pen, &checks[i], privileged);

        worst = MAX(worst, outcome);
    }
    pen_paragraph(&pen);
    pen_line(&pen, STYLE_STRONG, "%s", outcomes[worst].verdict);
    fputs(text->str, stdout);
    return worst == OUTCOME_FAILED ? STATUS_ERROR : STATUS_FINE;
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "",
    .summary = "what works on this host, and the fixes",
    .epilogue = "Example:\n"
                "  sudo lockbpf doctor\n"
                "\n"
                "Exit status 1 means that lockbpf cannot trace here.\n",
    .options = (const struct option_use[]){{0}},
    .run = run_doctor,
};
