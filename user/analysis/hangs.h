/*
 * Tells a hang from an idle or a slow program. A hang needs demand, actors that have stood for the
 * limit, and no progress by anybody who could end their waits.
 */
#pragma once

#include "report/report.h"

/* The clients that have waited for one server for at least the limit. */
struct backlog {
    int pid;            /* of the server, or of its forked workers' parent */
    GHashTable *owners; /* the pids that have those clients' sockets, or their listener */
    name_t listener;    /* the address of a listener that has a queue; or NULL */
    guint unaccepted;
    bool has_listener_stood; /* it has accepted nobody for the limit */
    GArray *waits_ns;        /* of uint64_t: for each accepted request with no answer, its age */
    guint unread;            /* how many of those the server has not even read */
};

struct backlog *backlog_create(int pid);
void backlog_destroy(struct backlog *backlog);

/* A reason to look for a hang. */
struct hang_sign {
    enum {
        SIGN_BACKLOG,
        SIGN_COLLECTIVE, /* the main thread of `pid` stands in a collective call */
        SIGN_COMMAND,    /* no thread of the COMMAND `pid` has worked */
    } kind;
    int pid;
    const struct backlog *backlog;
    uint64_t limit_ns;
};

struct hang {
    struct finding *finding;
    GArray *stuck;         /* of int: the hang is over when one of these threads gets further */
    GArray *enders;        /* of int: the threads that could end it */
    GHashTable *outsiders; /* the pids that could end it too, and that the snapshot lacks */
    /* `stuck` only stands for a server, and may stay where it is when the clients are served. */
    bool ends_with_demand;
};

/* Returns NULL unless the report's snapshot, whose threads have their `past`, shows a hang. */
struct hang *hang_judge(const struct report *report, const struct hang_sign *sign);
/* Whether a later sign of the same server still has the demand that the hang was found for. */
bool hang_is_demanded(const struct hang *hang, const struct hang_sign *sign);
void hang_destroy(struct hang *hang);
