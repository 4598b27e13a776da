/* Tells what /proc does not about one descriptor of one thread: who else refers to its file. */
#include "records/descriptors.h"
#include "shared.h"

#define S_IFMT   0170000
#define S_IFIFO  0010000
#define S_IFSOCK 0140000

#define AF_UNIX         1
#define IPPROTO_TCP     6
#define TCP_ESTABLISHED 1 /* Unix sockets use it too */
#define NO_TIMEOUT      __LONG_MAX__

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

static __always_inline void describe_tcp(const struct sock *sock, struct socket_usage *usage)
{
    const struct inet_connection_sock *connection = (const void *)sock;
    const struct tcp_sock *tcp = (const void *)sock;

    usage->send_used = BPF_CORE_READ(sock, sk_wmem_queued);
    if (BPF_CORE_READ(connection, icsk_user_timeout))
        usage->flags |= SOCKET_USER_TIMEOUT;
    if (BPF_CORE_READ(tcp, rcv_nxt) != BPF_CORE_READ(tcp, copied_seq))
        usage->flags |= SOCKET_HAS_UNREAD;
    if (BPF_CORE_READ(tcp, write_seq) != BPF_CORE_READ(tcp, snd_una))
        usage->flags |= SOCKET_HAS_UNDELIVERED;
    if (BPF_CORE_READ(tcp, snd_wnd))
        usage->flags |= SOCKET_MAY_DELIVER;
}

/* What a Unix socket sends goes straight to its peer's queue, and counts against the sender. */
static __always_inline void describe_unix(const struct sock *sock, struct socket_usage *usage)
{
    usage->send_used = BPF_CORE_READ(sock, sk_wmem_alloc.refs.counter);
    if (BPF_CORE_READ(sock, sk_receive_queue.qlen))
        usage->flags |= SOCKET_HAS_UNREAD;
}

static __always_inline void describe_socket(const struct socket *socket, struct socket_usage *usage)
{
    const struct sock *sock = BPF_CORE_READ(socket, sk);

    if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX)
        describe_unix(sock, usage);
    else if (BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP)
        describe_tcp(sock, usage);
    else
        return;
    usage->send_room = BPF_CORE_READ(sock, sk_sndbuf);
    if (BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_ESTABLISHED &&
        !BPF_CORE_READ(sock, sk_shutdown) && !BPF_CORE_READ(sock, sk_err) &&
        !BPF_CORE_READ(sock, sk_user_data))
        usage->flags |= SOCKET_IS_INTACT;
    if (BPF_CORE_READ(sock, sk_rcvtimeo) != NO_TIMEOUT)
        usage->flags |= SOCKET_READ_TIMEOUT;
    if (BPF_CORE_READ(sock, sk_sndtimeo) != NO_TIMEOUT)
        usage->flags |= SOCKET_WRITE_TIMEOUT;
}

/* User space scopes this iterator to one thread. */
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
    record.table_users = BPF_CORE_READ(task, files, count.counter);
    record.inode = BPF_CORE_READ(file, f_inode, i_ino);
    record.links = BPF_CORE_READ(file, f_inode, i_nlink);

    __u32 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;

    if (type == S_IFIFO)
        describe_pipe(BPF_CORE_READ(file, private_data), &record);
    else if (type == S_IFSOCK)
        describe_socket(BPF_CORE_READ(file, private_data), &record.socket);
    bpf_seq_write(context->meta->seq, &record, sizeof record);
    return 0;
}
