/* What decides whether a call on a stream socket blocks, and for how long. */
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
