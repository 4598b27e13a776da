/* Tells what /proc does not about one descriptor of one thread: who else refers to its file. */
#include "records/look.h"
#include "shared.h"

#define S_IFMT  0170000
#define S_IFIFO 0010000

__u32 asked_descriptor;

static __always_inline __u32 references_to(const struct file *file)
{
    const struct file___before_6_13 *older = (const void *)file;

    if (bpf_core_field_exists(older->f_count))
        return BPF_CORE_READ(older, f_count.counter);
    return BPF_CORE_READ(file, f_ref.refcnt.counter) + 1; /* it counts from zero */
}

static __always_inline void describe_pipe(const struct pipe_inode_info *pipe,
                                          struct descriptor_record *record)
{
    record->pipe_readers = BPF_CORE_READ(pipe, readers);
    record->pipe_writers = BPF_CORE_READ(pipe, writers);
    record->pipe_used = BPF_CORE_READ(pipe, head) - BPF_CORE_READ(pipe, tail);
    record->pipe_room = BPF_CORE_READ(pipe, max_usage);
}

/* Its iterator is scoped to the one thread. */
SEC("iter/task")
int look_at_descriptor(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct descriptor_record record = {};
    const struct file *file = NULL;

    if (!task || asked_descriptor >= BPF_CORE_READ(task, files, fdt, max_fds))
        return 0;
    bpf_probe_read_kernel(&file, sizeof(void *),
                          BPF_CORE_READ(task, files, fdt, fd) + asked_descriptor);
    if (!file)
        return 0;
    record.file = (__u64)file;
    record.references = references_to(file);
    if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFIFO)
        describe_pipe(BPF_CORE_READ(file, private_data), &record);
    bpf_seq_write(context->meta->seq, &record, sizeof record);
    return 0;
}
