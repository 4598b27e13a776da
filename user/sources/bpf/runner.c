/* Catches a thread on a processor, with a perf event that fires once. */
#include "sources/bpf/internal.h"

#include <asm/perf_regs.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RUNNER_TIMEOUT_MS  20
#define RUNNER_PERIOD_NS   50000
#define RUNNER_STACK_BYTES 64000 /* a perf record's size has 16 bits */
#define RUNNER_RING_BYTES  (32 * PAGE_BYTES)

/* In the order in which perf writes them. */
static const struct {
    int in_perf;
    enum register_number number;
} runner_registers[] = {
    {PERF_REG_X86_AX, REGISTER_AX},   {PERF_REG_X86_BX, REGISTER_BX},
    {PERF_REG_X86_CX, REGISTER_CX},   {PERF_REG_X86_DX, REGISTER_DX},
    {PERF_REG_X86_SI, REGISTER_SI},   {PERF_REG_X86_DI, REGISTER_DI},
    {PERF_REG_X86_BP, REGISTER_FP},   {PERF_REG_X86_SP, REGISTER_SP},
    {PERF_REG_X86_IP, REGISTER_PC},   {PERF_REG_X86_R8, REGISTER_R8},
    {PERF_REG_X86_R9, REGISTER_R9},   {PERF_REG_X86_R10, REGISTER_R10},
    {PERF_REG_X86_R11, REGISTER_R11}, {PERF_REG_X86_R12, REGISTER_R12},
    {PERF_REG_X86_R13, REGISTER_R13}, {PERF_REG_X86_R14, REGISTER_R14},
    {PERF_REG_X86_R15, REGISTER_R15},
};

struct runner_sample {
    struct perf_event_header header;
    uint64_t abi;
    uint64_t registers[G_N_ELEMENTS(runner_registers)];
    uint64_t stack_bytes;
    char stack[RUNNER_STACK_BYTES];
    uint64_t stack_bytes_used;
};

static int open_runner_event(int tid)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = RUNNER_PERIOD_NS,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .disabled = true,
        .wakeup_events = 1,
        .sample_stack_user = RUNNER_STACK_BYTES,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(runner_registers); i++)
        attributes.sample_regs_user |= 1ULL << runner_registers[i].in_perf;
    return syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool take_runner_sample(struct stack_copy *copy, const struct runner_sample *sample)
{
    if (sample->header.type != PERF_RECORD_SAMPLE || sample->header.size != sizeof *sample ||
        sample->abi != PERF_SAMPLE_REGS_ABI_64 || sample->stack_bytes != sizeof sample->stack ||
        sample->stack_bytes_used > sizeof sample->stack)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(runner_registers); i++)
        copy->registers.value[runner_registers[i].number] = sample->registers[i];
    copy->parts[0].start = copy->registers.value[REGISTER_SP];
    copy->parts[0].bytes = sample->stack_bytes_used;
    copy->parts[0].data = copy->buffer = g_memdup2(sample->stack, sample->stack_bytes_used);
    return true;
}

bool runner_catch(struct source *source G_GNUC_UNUSED, int tid, struct stack_copy *copy)
{
    auto_close int event = open_runner_event(tid);
    size_t bytes = PAGE_BYTES + RUNNER_RING_BYTES;
    char *ring = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    struct pollfd ready = {.fd = event, .events = POLLIN};

    *copy = (struct stack_copy){0};
    if (ring == MAP_FAILED)
        return false;

    /* The event switches itself off after one sample. */
    bool taken = ioctl(event, PERF_EVENT_IOC_REFRESH, 1) == 0 &&
                 poll(&ready, 1, RUNNER_TIMEOUT_MS) == 1 &&
                 __atomic_load_n(&((struct perf_event_mmap_page *)ring)->data_head,
                                 __ATOMIC_ACQUIRE) >= sizeof(struct runner_sample) &&
                 take_runner_sample(copy, (const void *)(ring + PAGE_BYTES));

    munmap(ring, bytes);
    return taken;
}
