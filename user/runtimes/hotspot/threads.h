/* A JVM's threads from look to look: their names, what blocks them, and for how long. */
#pragma once

#include "runtimes/hotspot/labels.h"

/* A Java thread, as one look read it. */
struct java_thread {
    uint64_t address; /* of its JavaThread */
    int tid;
    uint64_t switches;
    bool was_asleep;
    bool had_timeout;
    uint64_t read_ns;
    name_t name;
    bool is_carrier; /* of virtual threads, so its name changes with the one that it runs */
    bool is_daemon;  /* known if the name is */
    uint64_t named_ns;

    struct blocker blocker;
    struct lock_label label;
    int holder;        /* a tid, or 0 */
    uint64_t progress; /* these two are of the wait's first sleep */
    uint64_t since_ns;
    bool is_settled; /* an earlier look saw the same wait, and it was long by then */
};

struct java {
    struct heap heap;
    GHashTable *threads; /* of struct java_thread, by JavaThread */
    GHashTable *labels;  /* of struct lock_label, by object; emptied at each collection */
    uint64_t labelled_collections;
    uint64_t looks;
    bool was_read; /* at any of them */
    bool has_stale_colours;
    bool has_unknown_objects; /* it has threads, and none has an object that makes sense */
};

/*
 * Reads the look's threads anew, unless a collection gets in the way. The process owns the result.
 */
const struct java *java_follow_look(const struct hotspot *jvm, struct look *look);
/* As the last look left it. */
const struct java *java_as_read(const struct hotspot *jvm);
/* Whether the thread is still in the wait that was read, at this look or an earlier one. */
bool java_still_waits(const struct java *java, const struct java_thread *read,
                      const struct thread *thread);
