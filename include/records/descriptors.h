/* What the kernel knows of a descriptor, beyond what /proc shows. */
#pragma once

#include <linux/types.h>

enum socket_flag {
    SOCKET_IS_INTACT = 1 << 0,       /* connected, with no shutdown, error or BPF redirection */
    SOCKET_READ_TIMEOUT = 1 << 1,    /* SO_RCVTIMEO */
    SOCKET_WRITE_TIMEOUT = 1 << 2,   /* SO_SNDTIMEO */
    SOCKET_USER_TIMEOUT = 1 << 3,    /* TCP_USER_TIMEOUT */
    SOCKET_HAS_UNREAD = 1 << 4,      /* it has received what nobody has read */
    SOCKET_HAS_UNDELIVERED = 1 << 5, /* TCP: the peer has not acknowledged all that was written */
    SOCKET_MAY_DELIVER = 1 << 6,     /* TCP: the peer's window is open */
};

struct socket_usage {
    __u32 flags;     /* of enum socket_flag */
    __u32 send_used; /* bytes of the send buffer */
    __u32 send_room;
};

/* The open file behind one descriptor. */
struct descriptor_record {
    __u64 file; /* equal for descriptors from the same open() */
    __u64 inode;
    __u32 references;  /* by descriptors, mappings, calls under way and messages in sockets */
    __u32 table_users; /* the threads that share this thread's descriptors, itself included */
    __u32 links;       /* its names in the file system */
    /* For a pipe: its open files for each end, and its buffers in use and in all. */
    __u32 pipe_readers;
    __u32 pipe_writers;
    __u32 pipe_used;
    __u32 pipe_room;
    struct socket_usage socket;
};
