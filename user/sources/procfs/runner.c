#include "sources/procfs/runner.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"
#include "util/remote.h"

#define RUNNER_TIMEOUT_MS  20
#define RUNNER_PERIOD_NS   50000
#define RUNNER_STACK_BYTES 64000 /* a perf record's size has 16 bits */
#define RUNNER_RING_BYTES  (128 << 10)

struct runner_sample {
    struct perf_event_header header;
    uint64_t abi;
    uint64_t registers[REGISTER_COUNT];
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

    for (size_t i = 0; i < REGISTER_COUNT; i++)
        attributes.sample_regs_user |= 1ULL << arch.perf_registers[i].in_perf;

    int event = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (event >= 0 || errno != EACCES)
        return event;
    /* An ordinary user may catch a thread only while it runs its own code. */
    attributes.exclude_kernel = true;
    return syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool runner_is_allowed(void)
{
    auto_close int event = open_runner_event(0);

    return event >= 0;
}

static bool take_runner_sample(struct stack_copy *copy, const struct runner_sample *sample)
{
    if (sample->header.type != PERF_RECORD_SAMPLE || sample->header.size != sizeof *sample ||
        sample->abi != PERF_SAMPLE_REGS_ABI_64 || sample->stack_bytes != sizeof sample->stack ||
        sample->stack_bytes_used > sizeof sample->stack)
        return false;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        copy->registers.value[arch.perf_registers[i].number] = sample->registers[i];
    copy->parts[0].start = copy->registers.value[REGISTER_SP];
    copy->parts[0].bytes = sample->stack_bytes_used;
    copy->parts[0].data = copy->buffer = g_memdup2(sample->stack, sample->stack_bytes_used);
    return true;
}

bool runner_catch(struct source *source G_GNUC_UNUSED, int tid, struct stack_copy *copy)
{
    auto_close int event = remote_stays_in_exec(tid) ? -1 : open_runner_event(tid);
    size_t page_bytes = getpagesize();
    size_t bytes = page_bytes + RUNNER_RING_BYTES;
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
                 take_runner_sample(copy, (const void *)(ring + page_bytes));

    munmap(ring, bytes);
    return taken;
}
