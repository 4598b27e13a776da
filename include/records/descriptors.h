/* What the kernel knows of a descriptor, beyond what /proc shows. */
#pragma once

#include "socket_usage.h"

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
