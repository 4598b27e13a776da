/* What the kernel says of the pipes, sockets, terminals and mounts that a thread waits on. */
#pragma once

#include "model/foreign.h"

enum channel_kind {
    CHANNEL_PIPE,
    CHANNEL_FIFO,
    CHANNEL_TERMINAL,
    CHANNEL_SOCKET,
    CHANNEL_MOUNT,
    CHANNEL_LISTENER, /* of its process, whatever the thread waits on */
    CHANNEL_KINDS
};

enum connection_side {
    SIDE_UNKNOWN,
    SIDE_CONNECTED, /* this end called connect() */
    SIDE_ACCEPTED,
    SIDE_KINDS
};

enum connection_trouble {
    TROUBLE_NONE,
    TROUBLE_CONNECTING,     /* the handshake has had no answer */
    TROUBLE_UNACCEPTED,     /* the other end is still in its listener's queue */
    TROUBLE_UNACKNOWLEDGED, /* the kernel has had to try again to send `undelivered` */
    TROUBLE_WINDOW_CLOSED,  /* the peer has no room for `undelivered` */
    TROUBLE_KINDS
};

/* The words that reports use. */
extern const char *const channel_kind_names[CHANNEL_KINDS];
extern const char *const side_names[SIDE_KINDS];
extern const char *const trouble_names[TROUBLE_KINDS];

/* One end of a stream. Times and totals are known only of TCP. */
struct connection_facts {
    enum connection_side side;
    enum connection_trouble trouble;
    bool has_history;     /* the totals and times are known */
    uint64_t unread;      /* bytes that have arrived and wait for the program */
    uint64_t undelivered; /* bytes that the program wrote and the peer has not acknowledged */
    uint64_t peer_unread; /* `unread` of the other end, if that is on this host */
    uint64_t received;
    uint64_t since_received_ns; /* these two count from the handshake if there was no data */
    uint64_t since_sent_ns;
    uint64_t since_acknowledged_ns;
};

/* A process that has the other end, or serves the mount. */
struct channel_peer {
    int pid;
    int fd; /* its lowest descriptor for that end */
    name_t name;
    foreign_t foreign;
};

struct channel {
    enum channel_kind kind;
    name_t name;     /* "pipe 123", "FIFO /run/jobs", "TCP to 10.0.0.2:5432", or a path */
    int fd;          /* not set for a mount, or for a FIFO that is being opened */
    bool writes;     /* the thread waits for room, and otherwise for data */
    bool is_opening; /* a FIFO whose other end nobody has opened */
    bool is_polled;  /* the thread is in poll, select or epoll, so its wait names no holder */
    bool is_watched; /* by epoll, where it may stay though nothing is expected of it */
    bool is_prompt;  /* a terminal whose reader leads a process group, as a shell or its job does */
    GArray *peers;   /* of struct channel_peer; other processes come before the thread's own */
    struct connection_facts connection;
    name_t mount_type; /* "nfs4" */
    name_t mount_source;
    uint64_t unaccepted; /* the connections in a listener's queue */
    uint64_t oldest_ns;  /* how long the first of those has waited; known only of TCP */
    foreign_t foreign;
};

/* An empty array of struct channel, which owns what they have. */
GArray *channels_create(void);
/* Returns an empty list of struct channel_peer. */
GArray *channel_peers_create(void);
/* Appends a channel that has no peers yet. The pointer lasts until the next is added. */
struct channel *channels_add(GArray *channels, enum channel_kind kind, int fd, const char *name);
/* "standard input", "standard output", "standard error", or NULL. */
const char *standard_stream_name(int fd);
