#include "sources/procfs/task.h"

#include <stdlib.h>

#include "futex_ops.h"
#include "util/procfs.h"
#include "util/remote.h"

#define SYSCALL_ARGUMENTS 6

/* The kernel's flags of a task. */
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD    0x200000

/* As proc(5) numbers them. */
enum stat_field {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_STARTED = 22,
    STAT_STACK_START = 28,
    STAT_PROCESSOR = 39,
    STAT_EXIT_STATUS = 52,
};

/* A field of `status` that lists an id for each PID namespace has the innermost last. */
static uint64_t last_number(const char *text, const char *label, int base)
{
    const char *line = strstr(text, label);
    const char *tab = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;

    return tab ? strtoull(tab + 1, NULL, base) : 0;
}

/* The kernel escapes newlines and backslashes, so no name can pose as another field. */
static void read_name(const char *escaped, char name[TASK_NAME_BYTES])
{
    for (int length = 0; length < TASK_NAME_BYTES - 1 && !strchr("\n", *escaped); escaped++) {
        bool is_escape = escaped[0] == '\\' && !strchr("\n", escaped[1]);

        escaped += is_escape;
        name[length++] = (char)(is_escape && *escaped == 'n' ? '\n' : *escaped);
    }
}

static enum run_state run_state_of(char letter)
{
    switch (letter) {
    case 'R':
        return RUN_STATE_RUNNING;
    case 'T':
    case 't':
        return RUN_STATE_STOPPED;
    case 'X':
    case 'Z':
        return RUN_STATE_EXITED;
    default:
        return RUN_STATE_ASLEEP;
    }
}

bool task_parse_status(const char *text, struct task_status *status)
{
    static const char name_label[] = "Name:\t";
    static const char state_label[] = "\nState:\t";
    const char *state = text ? strstr(text, state_label) : NULL;

    if (!state || !g_str_has_prefix(text, name_label))
        return false;

    char letter = state[strlen(state_label)];
    uint64_t pending = last_number(text, "\nSigPnd:", 16) | last_number(text, "\nShdPnd:", 16);
    uint64_t sleeps = last_number(text, "\nvoluntary_ctxt_switches:", 10);

    *status = (struct task_status){
        /* A thread that is exiting lets go of its memory some time before it is a zombie. */
        .run = strstr(text, "\nVmSize:") ? run_state_of(letter) : RUN_STATE_EXITED,
        .is_uninterruptible = letter == 'D',
        .has_signal_pending = pending & ~last_number(text, "\nSigBlk:", 16),
        .inner_tid = last_number(text, "\nNSpid:", 10),
        .inner_pid = last_number(text, "\nNStgid:", 10),
        .sleeps = sleeps,
        .switches = sleeps + last_number(text, "\nnonvoluntary_ctxt_switches:", 10),
    };
    read_name(text + strlen(name_label), status->name);
    return true;
}

bool task_parse_stat(const char *text, struct task_stat *stat)
{
    /* The name comes second, in parentheses, and may have any character in it. */
    const char *space = text ? strrchr(text, ')') : NULL;
    uint64_t fields[STAT_EXIT_STATUS + 1];

    for (int field = STAT_STATE; field <= STAT_EXIT_STATUS; field++) {
        space = space ? strchr(space + 1, ' ') : NULL;
        if (!space)
            return false;
        fields[field] = strtoull(space, NULL, 10);
    }
    *stat = (struct task_stat){
        .parent = (int)fields[STAT_PARENT],
        .is_forked = fields[STAT_FLAGS] & PF_FORKNOEXEC,
        .is_kernel = fields[STAT_FLAGS] & PF_KTHREAD,
        .cpu_ticks = fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS],
        .started = fields[STAT_STARTED],
        .processor = (int)fields[STAT_PROCESSOR],
        .stack_start = fields[STAT_STACK_START],
        .exit_status = (int)fields[STAT_EXIT_STATUS],
    };
    return true;
}

/* The line is "running", or "NUMBER ARGUMENTS... SP PC", or outside a call "-1 SP PC". */
bool task_parse_call(const char *text, struct thread_state *state)
{
    __u64 *registers = state->registers.value;
    char *next;

    if (!text || !text[0])
        return false;
    if (g_str_has_prefix(text, "running")) {
        state->run = RUN_STATE_RUNNING;
        return true;
    }

    long number = strtol(text, &next, 10);

    state->syscall = number < 0 ? NO_SYSCALL : (int)number;
    for (int i = 0; number >= 0 && i < SYSCALL_ARGUMENTS; i++)
        registers[syscall_argument_register(i)] = strtoull(next, &next, 16);
    registers[REGISTER_SP] = strtoull(next, &next, 16);
    registers[REGISTER_PC] = strtoull(next, &next, 16);
    registers[REGISTER_FP] = UNKNOWN_FRAME_POINTER;
    return true;
}

bool task_read_status(int pid, int tid, struct task_status *status)
{
    g_autofree char *text = procfs_read("/proc/%d/task/%d/status", pid, tid);

    return task_parse_status(text, status);
}

/* The file waits for the end of an exec(). By then the thread that calls it is the first. */
static char *read_past_exec(int pid, int tid, const char *name)
{
    return tid == pid ? remote_read_task_file(pid, name)
                      : procfs_read("/proc/%d/task/%d/%s", pid, tid, name);
}

bool task_read_stat(int pid, int tid, struct task_stat *stat)
{
    g_autofree char *text = read_past_exec(pid, tid, "stat");

    return task_parse_stat(text, stat);
}

uint64_t task_read_bytes(int pid, int tid)
{
    g_autofree char *text = procfs_read("/proc/%d/task/%d/io", pid, tid);
    uint64_t read;
    uint64_t written;

    if (!text || sscanf(text, "rchar: %" SCNu64 " wchar: %" SCNu64, &read, &written) != 2)
        return 0;
    return read + written;
}

/* A timed wait goes on as restart_syscall() after a stop, with its arguments still in place. */
static bool restarts_futex(int pid, int tid)
{
    g_autofree char *function = procfs_read("/proc/%d/task/%d/wchan", pid, tid);

    return function && strstr(function, "futex");
}

bool task_read_call(int pid, int tid, struct thread_state *state)
{
    g_autofree char *text = read_past_exec(pid, tid, "syscall");
    const __u64 *registers = state->registers.value;

    if (!task_parse_call(text, state))
        return false;
    if (state->run != RUN_STATE_ASLEEP || state->flags & THREAD_32_BIT)
        state->syscall = NO_SYSCALL;
    if (state->syscall == SYSCALL_RESTART && restarts_futex(pid, tid))
        state->syscall = SYSCALL_FUTEX;
    if (state->syscall == SYSCALL_FUTEX && futex_op_waits(registers[syscall_argument_register(1)]))
        state->futex_word = registers[syscall_argument_register(0)];
    return true;
}
