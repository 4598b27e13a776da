/*
 * `lockbpf doctor`: what works on this host, and the fix for what does not. Each check calls the
 * test that tracing itself makes, so that the two cannot disagree.
 */
#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "commands/command.h"
#include "commands/terminal.h"
#include "output/pen.h"
#include "process/place.h"
#include "sources/bpf/capture.h"
#include "sources/bpf/host.h"
#include "sources/bpf/refusal.h"
#include "sources/bpf/uprobes.h"
#include "sources/procfs/access.h"
#include "sources/procfs/runner.h"
#include "util/procfs.h"

/* What came of loading and attaching the real programs, with no process as their target. */
struct trial {
    GError *refusal; /* NULL if they work */
    bool has_multi_links;
    bool can_look; /* the fewer programs of --once work */
};

static struct trial try_programs(void)
{
    struct capture_settings settings = {.target = TARGET_TREES, .profiling = true};
    struct trial trial = {0};
    struct capture *capture = capture_create(&settings, NULL, NULL, &trial.refusal);

    if (capture) {
        trial.has_multi_links = capture_has_multi_links(capture);
    } else {
        settings.profiling = false;
        capture = capture_create(&settings, NULL, NULL, NULL);
    }
    trial.can_look = capture != NULL;
    capture_destroy(capture);
    return trial;
}

static bool check_programs(const struct trial *trial, GError **error)
{
    return !trial->refusal || fail(error, "%s", trial->refusal->message);
}

static bool check_multi_uprobes(const struct trial *trial, GError **error)
{
    return trial->has_multi_links ||
           fail(error, "uprobes come off one by one, which is slow; Linux 6.12 has them");
}

static bool check_scheduler(GError **error)
{
    enum source_choice source = SOURCE_SCHED;

    return capture_choose_source(&source, NULL) ||
           fail(error, "only futex waits are measured, and every system call on the host is slower "
                       "meanwhile; Linux 6.16 and later can measure from the scheduler");
}

static bool check_other_users(GError **error)
{
    return host_grants(CAP_SYS_PTRACE) ||
           fail(error, "their stacks and lock owners cannot be read; that takes CAP_SYS_PTRACE");
}

static bool check_cpu_clock(GError **error)
{
    return runner_is_allowed() ||
           fail(error, "running threads will have no stacks; that takes perf_event_open, with "
                       "kernel.perf_event_paranoid at 2 or less, or as root");
}

/* libbpf reads this file to attach one. */
static bool check_uprobes(GError **error)
{
    return access("/sys/bus/event_source/devices/uprobe/type", F_OK) == 0 ||
           fail(error, "--deep, safepoints and CUDA calls need them; boot a kernel built with "
                       "CONFIG_UPROBE_EVENTS=y");
}

static bool check_cgroups(GError **error)
{
    struct cgroups *cgroups = cgroups_open();
    bool is_mounted = cgroups_have_version_2(cgroups);

    cgroups_close(cgroups);
    return is_mounted ||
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
    const char *success;
    bool (*run)(GError **error);
    bool (*judge)(const struct trial *trial, GError **error); /* in place of `run` */
    bool is_essential;                                        /* to BPF */
    bool needs_bpf; /* it is skipped once an essential one has failed */
} checks[] = {
    {"kernel", "Linux " OLDEST_KERNEL " or later", .run = refusal_check_kernel},
    {"BTF", "the kernel describes its types", host_check_btf, .is_essential = true},
    {"privileges", "has the capabilities for BPF", host_check_privileges, .is_essential = true},
    {"lockdown", "none seen that restricts BPF", refusal_check_lockdown, .is_essential = true},
    {"BPF programs", "they load and attach", .judge = check_programs, .is_essential = true,
     .needs_bpf = true},
    {"scheduler", "all blocked time can be measured from it", check_scheduler, .needs_bpf = true},
    {"uprobes", "the kernel has them", check_uprobes, .needs_bpf = true},
    {"multi-uprobes", "many uprobes can share one link", .judge = check_multi_uprobes,
     .needs_bpf = true},
    {"process memory", "stacks and lock owners can be read", .run = access_check_host},
    {"other users", "their processes can be read too", .run = check_other_users},
    {"CPU clock", "running threads can be sampled", .run = check_cpu_clock},
    {"cgroup v2", "mounted", .run = check_cgroups},
    {"PID namespace", "the host's, so every process is visible", .run = check_namespace},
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
} outcomes[] = {
    [OUTCOME_OK] = {"ok", STYLE_GOOD},
    [OUTCOME_SKIPPED] = {"skip", STYLE_FAINT},
    [OUTCOME_LIMITED] = {"warn", STYLE_WARNING},
    [OUTCOME_FAILED] = {"FAIL", STYLE_BAD},
};

static enum outcome run_check(struct pen *pen, const struct check *check, const struct trial *trial,
                              bool has_bpf)
{
    g_autoptr(GError) error = NULL;
    enum outcome outcome = OUTCOME_OK;
    const char *detail = check->success;

    if (check->needs_bpf && !has_bpf) {
        outcome = OUTCOME_SKIPPED;
        detail = "needs what failed above";
    } else if (!(check->run ? check->run(&error) : check->judge(trial, &error))) {
        outcome = check->is_essential ? OUTCOME_FAILED : OUTCOME_LIMITED;
        detail = error->message;
    }
    pen_print(pen, outcomes[outcome].style, "%-4s", outcomes[outcome].word);
    pen_line(pen, STYLE_PLAIN, "  %-15s %s", check->name, detail);
    return outcome;
}

static void print_verdict(struct pen *pen, const struct trial *trial, enum outcome worst)
{
    enum source_choice source = SOURCE_AUTO;

    if (!trial->refusal && capture_choose_source(&source, NULL)) {
        pen_line(pen, STYLE_STRONG, "Source: %s. lockbpf can trace on this host%s.",
                 source == SOURCE_SCHED ? "sched" : "futex",
                 worst == OUTCOME_OK ? "" : ", with the limits above");
        return;
    }
    pen_line(pen, STYLE_STRONG, "Source: procfs%s. lockbpf will read /proc.",
             trial->can_look ? ", except for --once" : "");
    pen_line(pen, STYLE_PLAIN, "It finds hangs in %s, and estimates contention.",
             access_check_host(NULL) ? "the processes that you may read"
                                     : "what \"process memory\" above allows");
    pen_line(pen, STYLE_PLAIN, "Exact totals, --deep and the agent need BPF.");
}

static int run_doctor(void *arguments G_GNUC_UNUSED, const struct operands *operands,
                      GError **error)
{
    struct render_options options = {.colour = terminal_wants_colour(STDOUT_FILENO)};
    g_autoptr(GString) text = g_string_new(NULL);
    struct pen pen = pen_on(text, &options);
    enum outcome worst = OUTCOME_OK;
    struct utsname host;

    if (operands->words->len > 0 || operands->rest) {
        fail_usage(error, "doctor takes no arguments");
        return STATUS_USAGE;
    }

    struct trial trial = try_programs();

    uname(&host);
    pen_line(&pen, STYLE_STRONG, "lockbpf %s on Linux %s, %s", LOCKBPF_VERSION, host.release,
             host.machine);
    pen_paragraph(&pen);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        enum outcome outcome = run_check(&pen, &checks[i], &trial, worst != OUTCOME_FAILED);

        worst = MAX(worst, outcome);
    }
    pen_paragraph(&pen);
    print_verdict(&pen, &trial, worst);
    g_clear_error(&trial.refusal);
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
                "Exit status 1 means that lockbpf cannot use BPF here. It may still read /proc.\n",
    .options = (const struct option_use[]){{0}},
    .run = run_doctor,
};
