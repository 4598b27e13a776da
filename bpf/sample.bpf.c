/* Copies the current thread's stack to the ring buffer. */
#include "sample.h"

#define MAX_THREAD_STACK_BYTES (64ULL << 20)
#define BACKLOG_PAGES          64 /* what a sample costs on top once the ring is filling */
#define UNKNOWN_STACK_PAGES    16
#define MAX_SIGNAL_FRAME_BYTES 16384

static __always_inline struct stack_segment segment_between(__u64 sp, __u64 top)
{
    __u64 start = sp & ~(PAGE_BYTES - 1);
    __u64 pages = (top - start + PAGE_BYTES - 1) / PAGE_BYTES;

    return (struct stack_segment){start, pages < MAX_STACK_PAGES ? pages : MAX_STACK_PAGES};
}

/* A libc thread's stack ends at its `struct pthread`. A coroutine's end is not known. */
static __always_inline struct stack_segment segment_from(struct task_struct *task, __u64 sp)
{
    __u64 top = thread_pointer_of(task);

    if (top - sp > MAX_THREAD_STACK_BYTES)
        top = task->mm->start_stack;
    if (top - sp > MAX_THREAD_STACK_BYTES)
        top = sp + UNKNOWN_STACK_PAGES * PAGE_BYTES;
    return segment_between(sp, top);
}

struct signal_frame_search {
    __u64 stack_start;
    __u64 stack_bytes;
    __u64 interrupted_sp;
};

/* The kernel's frame is near the top of an alternate stack, and names that stack. */
static long find_signal_frame(__u32 step, struct signal_frame_search *search)
{
    __u64 top = (search->stack_start + search->stack_bytes) & -UCONTEXT_ALIGNMENT;
    void *context = (void *)(top - step * UCONTEXT_ALIGNMENT);
    struct {
        __u64 start, flags, bytes;
    } named;

    bpf_probe_read_user(&named, sizeof named, context + UCONTEXT_STACK);
    if (named.start != search->stack_start || named.bytes != search->stack_bytes)
        return 0;
    bpf_probe_read_user(&search->interrupted_sp, sizeof(__u64), context + UCONTEXT_SP);
    return 1;
}

static __always_inline void find_segments(struct task_struct *task, __u64 sp,
                                          struct stack_segment *segments)
{
    struct signal_frame_search search = {task->sas_ss_sp, task->sas_ss_size, 0};

    if (sp - search.stack_start >= search.stack_bytes) {
        segments[0] = segment_from(task, sp);
        return;
    }
    segments[0] = segment_between(sp, search.stack_start + search.stack_bytes);
    bpf_loop(MAX_SIGNAL_FRAME_BYTES / UCONTEXT_ALIGNMENT, find_signal_frame, &search, 0);
    if (search.interrupted_sp)
        segments[1] = segment_from(task, search.interrupted_sp);
}

/* Global, so that the verifier walks the loop below once and not for every way to reach it. */
__noinline __u32 sample_copy(struct sample_record *sample)
{
    if (!sample)
        return 0;

    __u64 first = sample->segments[0].pages;
    __u64 pages = first + sample->segments[1].pages;
    __u64 chain_offset = SAMPLE_HEAD_BYTES + pages * PAGE_BYTES;
    __u64 bytes = chain_offset + sample->chain_bytes;
    struct bpf_dynptr record;

    /* The last quarter is kept for process records, without which no stack has names. */
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + bytes > ring_bytes / 4 * 3) {
        count_loss(KERNEL_LOSS_SAMPLES);
        return pages;
    }
    if (bpf_ringbuf_reserve_dynptr(&ring, bytes, 0, &record)) {
        bpf_ringbuf_discard_dynptr(&record, 0);
        count_loss(KERNEL_LOSS_SAMPLES);
        return pages;
    }
    bpf_dynptr_write(&record, 0, sample, sizeof *sample, 0);

    struct registers *registers = bpf_dynptr_data(&record, sizeof *sample, sizeof *registers);

    if (registers)
        copy_registers(registers, task_registers(bpf_get_current_task_btf()));

    struct frame_chain *chain = bpf_dynptr_data(&record, chain_offset, sizeof *chain);
    __u32 cost = pages + (chain ? chain_copy(&sample->header.process, chain) : 0);

    /* One large read would fail whole at a page that is not present. */
    for (__u64 i = 0; i < STACK_SEGMENTS * MAX_STACK_PAGES; i++) {
        void *page = bpf_dynptr_data(&record, SAMPLE_HEAD_BYTES + i * PAGE_BYTES, PAGE_BYTES);
        __u64 from = i < sample->segments[0].pages
                         ? sample->segments[0].start + i * PAGE_BYTES
                         : sample->segments[1].start + (i - first) * PAGE_BYTES;

        if (!page || i >= pages)
            break;
        bpf_probe_read_user(page, PAGE_BYTES, (void *)from);
    }

    /* User space polls the ring on a timer. Waking it would cost the target an interrupt. */
    __u64 backlog = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

    bpf_ringbuf_submit_dynptr(&record,
                              backlog > ring_bytes / 4 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    /*
     * While user space is busy, as with a large file's symbols, sample less rather than lose any.
     */
    return backlog > ring_bytes / 2 ? cost + BACKLOG_PAGES : cost;
}

__noinline __u32 sample_send(struct sample_record *sample)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = task_registers(task);

    if (!sample)
        return 0;
    bpf_get_current_comm(sample->name, sizeof sample->name);
    find_segments(task, user_sp(regs), sample->segments);
    if (chain_has_recipe(&sample->header.process))
        sample->chain_bytes = sizeof(struct frame_chain);
    return sample_copy(sample);
}
